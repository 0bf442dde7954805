//! The aggregates that users ask for, as the engine's folds and what is made of their results.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::group::{self, Grouped, Numbers, Op, Request, Values};
use crate::device::array::Encoding;
use crate::device::raw_column::{Block, Place, RawColumn};
use crate::device::tiles::{halves, host_index};
use crate::primitives::{convert, host};
use crate::{Device, Result, host_memory};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Count,
    Sum,
    Mean,
    Min,
    Max,
    Variance,
    Std,
    /// The bits of its share, an f64. The host finds it, from each row's group.
    Quantile(u64),
    First,
    Last,
    CountDistinct,
}

/// Which folds an aggregate comes from.
#[derive(Clone, Copy)]
pub(super) enum Recipe {
    Fold(usize),
    Mean { sum: usize, count: usize },
    Variance { sum: usize, squares: usize, count: usize, root: bool },
}

impl Recipe {
    /// Adds the folds for `function`. A count of distinct values takes [`first_occurrences`] as
    /// `valid`.
    pub fn new(
        request: &mut Request<'_>,
        function: Function,
        values: Option<Values>,
        valid: Option<usize>,
        name: &str,
    ) -> Self {
        let mut fold = |op| request.add_fold(op, values.filter(|_| op != Op::Count), valid, name);
        match function {
            Function::Count | Function::CountDistinct | Function::Quantile(_) => {
                Self::Fold(fold(Op::Count))
            }
            Function::Sum => Self::Fold(fold(Op::Sum(2))),
            Function::Min => Self::Fold(fold(Op::Min)),
            Function::Max => Self::Fold(fold(Op::Max)),
            Function::First => Self::Fold(fold(Op::First)),
            Function::Last => Self::Fold(fold(Op::Last)),
            Function::Mean => Self::Mean { sum: fold(Op::Moment(1)), count: fold(Op::Count) },
            Function::Variance | Function::Std => Self::Variance {
                root: function == Function::Std,
                sum: fold(Op::Moment(1)),
                squares: fold(Op::Moment(2)),
                count: fold(Op::Count),
            },
        }
    }

    /// The aggregate, wherever it is. Means and variances are divided on the host, since shaders
    /// have no f64.
    pub async fn result(
        self,
        device: &Device,
        grouped: &mut Grouped,
    ) -> Result<RawColumn<'static>> {
        let (sum, squares, count) = match self {
            Self::Fold(fold) => return Ok(grouped.results[fold].clone()),
            Self::Mean { sum, count } => (sum, None, count),
            Self::Variance { sum, squares, count, .. } => (sum, Some(squares), count),
        };
        for fold in [sum, count].into_iter().chain(squares) {
            grouped.results[fold] = grouped.results[fold].clone().on_host(device).await?;
        }
        let state = |fold: usize, group: usize| Numbers::of(&grouped.results[fold]).row(group);
        let (accumulators, root) =
            (&grouped.accumulators, matches!(self, Self::Variance { root: true, .. }));
        host::generate(host_index(grouped.groups), 2, device.threads(), |group, out| {
            let (first, count) = (state(sum, group), convert::join_words(state(count, group)));
            let value = match squares {
                None => accumulators[sum].mean(first, count),
                Some(it) => accumulators[sum].variance(
                    first,
                    (&accumulators[it], state(it, group)),
                    count,
                    root,
                ),
            };
            out.copy_from_slice(&halves(value.to_bits()));
        })
    }
}

/// A column that is 1 in the first row of each pair of a key and a value, unless it is not `valid`.
/// Each of the two comes with whether it is a float.
pub(super) async fn first_occurrences(
    device: &Device,
    pair: [(RawColumn<'_>, bool); 2],
    valid: Option<&RawColumn<'_>>,
) -> Result<RawColumn<'static>> {
    let (threads, mut columns) = (device.threads(), Vec::new());
    for (column, is_float) in pair {
        let column = column.on_host(device).await?;
        columns.push(if is_float { convert::canonical(column, threads)? } else { column });
    }
    let (rows, width) = (columns[0].len(), columns[0].width() + columns[1].width());
    let (keys, values) = (Numbers::of(&columns[0]), Numbers::of(&columns[1]));
    let pairs = host::generate(keys.len(), width, threads, |row, out| {
        out.iter_mut()
            .zip(keys.row(row).iter().chain(values.row(row)))
            .for_each(|(out, word)| *out = *word);
    })?;
    let mut request = Request { ordered: false, ..Request::new(pairs, false, Place::Host) };
    request.add_fold(Op::First, None, None, "");
    let firsts = group::run(device, request).await?.results.remove(0).on_host(device).await?;

    let mut flags = Block::zeroed(rows, 1, threads)?;
    let (shared, firsts) = (host_memory::shared(flags.words_mut()), Numbers::of(&firsts));
    let rows = (0..firsts.len()).into_par_iter().map(|group| host_index(firsts.get(group)));
    threads.run(|| {
        rows.for_each(|row| shared[row].store(valid.map_or(1, |it| it.host()[row]), Relaxed))
    });
    Ok(RawColumn::from_block(flags, 1))
}

pub(super) fn is_float<T: crate::device::Element>() -> bool {
    T::ENCODING == Encoding::Float
}
