//! Insert-or-combine: a group-by of the batch together with the values that its keys have.

use super::group::{self, Op, Request, Values};
use super::table::{Table, Winner};
use crate::Result;
use crate::device::array::Encoding;
use crate::device::raw_column::{Place, RawColumn};

/// How [`HashMap::insert_or_combine`](crate::HashMap::insert_or_combine) makes one value of several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Combine {
    /// The exact sum of the stored value and the call's. A float is rounded once. An integer that
    /// does not fit its type is an error, and the map stays as it was.
    Sum,
    /// The least value. NaN counts as greater than every number, and -0.0 as less than 0.0.
    Min,
    /// The greatest value, in the same order.
    Max,
}

/// Returns how many keys were new.
pub(super) async fn insert(
    table: &mut Table,
    keys: RawColumn<'_>,
    values: RawColumn<'_>,
    encoding: Encoding,
    combine: Combine,
) -> Result<u64> {
    let device = table.owner().clone();
    // What passes between the steps stays on the device, if that leaves them room to work.
    let between = 4 * keys.len() * (table.entry().bytes() + 8);
    let place = if between <= device.budget().available() { Place::Device } else { Place::Host };
    let settle = async |words: RawColumn<'static>| match place {
        Place::Host => words.on_host(&device).await,
        Place::Device => Ok(words),
    };
    let unordered = Request::new(keys, table.entry().float_keys, place);
    let mut request = Request { ordered: false, wants_keys: true, ..unordered };
    let (mut values, mut valid) = (values, None);
    if table.len() > 0 {
        let distinct = settle(group::run(&device, request.clone()).await?.keys).await?;
        let (found, stored) = table.find(distinct.clone(), true, place).await?;
        let mut flags = RawColumn::ones(request.keys.len());
        flags.append(found);
        request.keys.append(distinct);
        values.append(stored);
        valid = Some(request.add_column(flags));
    }
    let op = match combine {
        Combine::Sum => Op::Sum(values.width()),
        Combine::Min => Op::Min,
        Combine::Max => Op::Max,
    };
    let values = Values { column: request.add_column(values), encoding };
    request.add_fold(op, Some(values), valid, "the values");
    let mut grouped = group::run(&device, request).await?;
    let (keys, values) = (settle(grouped.keys).await?, settle(grouped.results.remove(0)).await?);
    Ok(table.write(keys, Some(values), Winner::Last, None).await?.0)
}
