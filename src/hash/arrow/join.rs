//! A join of two tables.

use super::join_task::JoinTask;
use super::joined::{Home, Joined};
use super::spill::{self, Limit};
use super::{find_keys, keys, unique};
use crate::device::Boxed;
use crate::hash::JoinKind;
use crate::{Device, Error, Result, Rows};

/// Joins two tables on equal keys. It is fastest with the smaller table on the right.
///
/// Keys are those of a [`GroupBy`](crate::GroupBy), except that null matches nothing. A key's two
/// columns must have one type, though text may be stored in any way, and either may be a dictionary.
/// Integers of any widths match by value, and so do timestamps and durations in any units.
/// An extension type, such as a pandas period, is a type of its own.
/// Where one table is a text file, integers also match floats and text, and dates
/// match timestamps.
///
/// ```
/// use tilewise::hash::JoinKind;
/// use tilewise::{TableFile, Device, GroupBy, Join};
///
/// let (device, penguins) = (Device::auto()?, TableFile::open("examples/data/penguins.csv")?);
/// let counts = GroupBy::new(["island"]).value_counts(&device, &penguins)?;
/// let joined = Join::on(["island"]).kind(JoinKind::Left).run(&device, &penguins, &counts)?;
/// assert_eq!(joined.len(), 344);
/// for batch in joined.batches(100) {
///     assert!(batch?.column_by_name("count").is_some());
/// }
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Join {
    keys: Vec<String>,
    right_keys: Option<Vec<String>>,
    kind: JoinKind,
    host_memory: Option<u64>,
}

/// What the engine takes for a row of either table, beside its key.
const ROW_BYTES: u64 = 32;

impl Join {
    /// An inner join on the columns with these names.
    pub fn on(keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { keys: unique(keys), right_keys: None, kind: JoinKind::Inner, host_memory: None }
    }

    /// The names that the keys have in the right table, if they differ.
    pub fn right_on(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { right_keys: Some(keys.into_iter().map(Into::into).collect()), ..self }
    }

    /// Which rows the join gives.
    pub fn kind(self, kind: JoinKind) -> Self {
        Self { kind, ..self }
    }

    /// The host memory to work in, as for [`GroupBy::host_memory`](crate::GroupBy::host_memory).
    pub fn host_memory(self, bytes: u64) -> Self {
        Self { host_memory: Some(bytes), ..self }
    }

    /// Finds and counts the matches.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn run<'l, 'r>(
        &self,
        device: &Device,
        left: impl Into<Rows<'l>>,
        right: impl Into<Rows<'r>>,
    ) -> Result<Joined> {
        crate::device::block_on(self.run_async(device, left, right))
    }

    /// The async twin of [`Self::run`].
    pub async fn run_async<'l, 'r>(
        &self,
        device: &Device,
        left: impl Into<Rows<'l>>,
        right: impl Into<Rows<'r>>,
    ) -> Result<Joined> {
        let (left, right) = (Rows::reborrow(left.into()), Rows::reborrow(right.into()));
        self.join(device, [left.with_index(), right.with_index()]).await
    }

    fn join<'a>(&'a self, device: &'a Device, tables: [Rows<'a>; 2]) -> Boxed<'a, Result<Joined>> {
        Box::pin(async move {
            let [left, right] = tables;
            let is_large = !crate::hash::group::fits_one_table(right.len());
            let device =
                &device.for_job(super::effort(left.len().saturating_add(right.len()), is_large));
            let right_names = self.right_keys.as_ref().unwrap_or(&self.keys);
            let (wanted, given) = (self.keys.len(), right_names.len());
            Error::require(wanted == given, "the number of right keys", wanted, given)?;
            let keys = [
                find_keys(&left.columns(), &self.keys)?,
                find_keys(&right.columns(), right_names)?,
            ];
            let row_bytes =
                [0, 1].map(|side| ROW_BYTES + 2 * keys::most_bytes(tables[side], &keys[side]));
            let limit =
                Limit::new(self.host_memory, &[(left, row_bytes[0]), (right, row_bytes[1])]);
            let task = JoinTask { keys, kind: self.kind };
            if let Some(most_bytes) = limit.for_cells() {
                match task.run(device, tables, most_bytes).await {
                    Err(error) if limit.is_cause_of(&error) => {}
                    matched => return Ok(Joined(Home::Memory(matched?.into()))),
                }
            }
            Ok(Joined(Home::File(
                spill::join(device, tables, (&task, row_bytes), limit.bytes()).await?,
            )))
        })
    }
}
