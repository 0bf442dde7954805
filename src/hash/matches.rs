//! The rows of a join, in a form whose size follows the inputs and not the output.
//!
//! The device numbers the right keys and looks the left ones up. The host lists each number's right
//! rows and counts the output in u64, and can then write out any range of it.

use std::ops::Range;
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::group::{self, Grouped, Numbers, Request};
use super::lists::Lists;
use crate::device::raw_column::{Place, RawColumn};
use crate::device::tiles::host_index;
use crate::primitives::host;
use crate::{Device, Error, Result, host_memory, text};

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum JoinKind {
    /// A row for each pair with equal keys.
    #[default]
    Inner,
    /// Those, and each left row that has no match.
    Left,
    /// Those, and each right row that has no match.
    Right,
    /// Those, and each row of either side that has no match.
    Full,
    /// Each left row that has a match, once.
    Semi,
    /// Each left row that has no match.
    Anti,
}

impl FromStr for JoinKind {
    type Err = Error;

    /// From its name in lower case.
    fn from_str(name: &str) -> Result<Self> {
        let kinds = [
            ("inner", Self::Inner),
            ("left", Self::Left),
            ("right", Self::Right),
            ("full", Self::Full),
            ("semi", Self::Semi),
            ("anti", Self::Anti),
        ];
        crate::Error::choose("the kind of a join", name, &kinds)
    }
}

/// The row number of the side that has no match.
pub const NO_MATCH: u64 = u64::MAX;

/// The output's position is kept for every so many left rows.
const STRIDE: usize = 1 << 12;
/// The most output rows that one task writes.
const PIECE: u64 = 1 << 16;

pub(super) struct Matches {
    pub device: Device,
    kind: JoinKind,
    /// For each left row, the number of its key among the right ones.
    left: RawColumn<'static>,
    /// The right rows of each key. `None` if no right key repeats, since its number is then its row.
    lists: Option<Lists>,
    /// The output rows before each stride of left rows, and then those of all left rows.
    offsets: Vec<u64>,
    /// The right rows that come last, with no match.
    pub lone: Vec<u64>,
}

impl Matches {
    pub async fn find(
        device: &Device,
        [left, right]: [RawColumn<'_>; 2],
        float_keys: bool,
        kind: JoinKind,
    ) -> Result<Self> {
        let right_rows = right.len();
        let id_width = Some(if right_rows < u32::MAX.into() { 1 } else { 2 });
        let request = Request {
            id_width,
            omits_own_ids: true,
            probe: Some(left),
            ..Request::new(right, float_keys, Place::Host)
        };
        Self::of(device, group::run(device, request).await?, right_rows, kind)
    }

    /// From the groups of the right rows, and those that the left rows have found.
    pub fn of(device: &Device, grouped: Grouped, right_rows: u64, kind: JoinKind) -> Result<Self> {
        let (right, left, groups) = (grouped.ids, grouped.probe_ids, host_index(grouped.groups));
        let (offsets, lone) = (Vec::new(), Vec::new());
        let mut matches = Self { device: device.clone(), kind, left, lists: None, offsets, lone };
        device.threads().run(|| {
            let (left, right) = (Numbers::of(&matches.left), Numbers::of(&right));
            if grouped.groups < right_rows && kind != JoinKind::Anti {
                matches.lists = Some(Lists::new(right, groups)?);
            }
            let count = |rows: Range<usize>| rows.map(|row| matches.outputs(left.group(row))).sum();
            let counts: Vec<u64> = host::ranges(left.len(), STRIDE).map(count).collect();
            if counts.iter().map(|&count| u128::from(count)).sum::<u128>() >> 63 != 0 {
                return Err(Error::Data("the join has more than 2^63 rows".into()));
            }
            if matches!(kind, JoinKind::Right | JoinKind::Full) {
                let mut met = host_memory::zeroed("row numbers", groups)?;
                let shared = host_memory::shared(&mut met);
                let groups = (0..left.len()).into_par_iter().filter_map(|row| left.group(row));
                // Reading first keeps a frequent key's line from passing between cores.
                groups
                    .filter(|&it| shared[it].load(Relaxed) == 0)
                    .for_each(|it| shared[it].store(1, Relaxed));
                let group =
                    |row| if matches.lists.is_some() { host_index(right.get(row)) } else { row };
                matches.lone = host::compact(host_index(right_rows), |row| met[group(row)] == 0)?;
            }
            matches.offsets = host::scan(counts);
            Ok(matches)
        })
    }

    /// The output rows of a left row with this key.
    #[inline]
    fn outputs(&self, group: Option<usize>) -> u64 {
        match (self.kind, group, &self.lists) {
            (JoinKind::Left | JoinKind::Full | JoinKind::Anti, None, _) => 1,
            (_, None, _) | (JoinKind::Anti, ..) => 0,
            (JoinKind::Semi, ..) | (.., None) => 1,
            (_, Some(group), Some(lists)) => lists.of(group).len() as u64,
        }
    }

    fn left_outputs(&self) -> u64 {
        self.offsets[self.offsets.len() - 1]
    }

    pub fn len(&self) -> u64 {
        self.left_outputs() + self.lone.len() as u64
    }

    /// The whole output in ranges of `rows`, or of one if that is zero.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn ranges(&self, rows: u64) -> impl Iterator<Item = Range<u64>> + use<> {
        let (len, rows) = (self.len(), rows.max(1));
        (0..len.div_ceil(rows)).map(move |at| at * rows..(at * rows).saturating_add(rows).min(len))
    }

    /// The left and the right row of each output row in `range`.
    pub fn pairs(&self, range: Range<u64>) -> Result<[Vec<u64>; 2]> {
        let valid = range.start <= range.end && range.end <= self.len();
        let expected = format_args!("within the join's {} rows", text::count(self.len()));
        Error::require(valid, "the range", expected, format_args!("{range:?}"))?;
        // Each piece is a stride, the outputs to skip in it, and the outputs to write.
        let (mut pieces, mut next) = (Vec::new(), range.start);
        while next < range.end.min(self.left_outputs()) {
            let stride = self.offsets.partition_point(|&offset| offset <= next) - 1;
            let len = (self.offsets[stride + 1].min(range.end) - next).min(PIECE);
            pieces.push((stride, next - self.offsets[stride], host_index(len)));
            next += len;
        }
        self.device.threads().run(|| {
            let column =
                || host_memory::zeroed("the rows of a join", host_index(range.end - range.start));
            let (mut left, mut right) = (column()?, column()?);
            let [lefts, rights] =
                [&mut left, &mut right].map(|it| host::split(it, pieces.iter().map(|it| it.2)));
            let tasks = pieces.par_iter().zip(lefts).zip(rights);
            tasks.for_each(|((&(stride, skip, _), left), right)| {
                self.write(stride, skip, left, right)
            });
            let written = host_index(next - range.start);
            let lone = &self.lone[host_index(next.saturating_sub(self.left_outputs()))..];
            left[written..].fill(NO_MATCH);
            right[written..].iter_mut().zip(lone).for_each(|(out, row)| *out = *row);
            Ok([left, right])
        })
    }

    fn write(&self, stride: usize, mut skip: u64, left: &mut [u64], right: &mut [u64]) {
        let (ids, mut at) = (Numbers::of(&self.left), 0);
        let mut rows = stride * STRIDE..;
        // Where every left row gives one, nothing has to be counted.
        let outputs = self.offsets[stride + 1] - self.offsets[stride];
        if self.lists.is_none() && outputs == STRIDE as u64 {
            for ((left, right), row) in left.iter_mut().zip(right).zip(rows.skip(host_index(skip)))
            {
                (*left, *right) = (row as u64, ids.group(row).map_or(NO_MATCH, |it| it as u64));
            }
            return;
        }
        while let Some(row) = rows.next().filter(|_| at < left.len()) {
            let group = ids.group(row);
            let outputs = self.outputs(group);
            for output in skip..outputs.min(skip + (left.len() - at) as u64) {
                left[at] = row as u64;
                right[at] = match (group, &self.lists) {
                    (None, _) => NO_MATCH,
                    (Some(group), None) => group as u64,
                    (Some(group), Some(lists)) => lists.of(group)[host_index(output)],
                };
                at += 1;
            }
            skip = skip.saturating_sub(outputs);
        }
    }
}
