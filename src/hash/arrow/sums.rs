//! Sums, means and variances that the host finishes from exact subtotals: those of the pieces of a large
//! table, of the two halves of wide decimals, and the means of times.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;

use super::measure;
use crate::device::tiles::{halves, host_index};
use crate::hash::aggregate::{Function, Recipe};
use crate::hash::group::{self, Grouped, Numbers, Op, Request, Subtotals, Values};
use crate::primitives::host;
use crate::{Device, Result};

/// One aggregate's parts: first the numbers of their folds, and then those folds' results.
#[derive(Clone)]
pub(super) struct Sums<T = Subtotals> {
    function: Function,
    data_type: DataType,
    divisor: Option<f64>,
    count: T,
    /// Of wide decimals, `first` has the lower halves.
    first: T,
    upper: Option<T>,
    second: Option<T>,
}

impl Sums<usize> {
    /// The result has a `data_type`, and is divided by any `divisor`.
    pub fn plan(
        request: &mut Request<'_>,
        (function, data_type, divisor): (Function, DataType, Option<f64>),
        (values, upper): (Values, Option<Values>),
        (valid, name): (Option<usize>, &str),
    ) -> Self {
        let mut fold = |op, values| request.add_fold(op, values, valid, name);
        let has_squares = matches!(function, Function::Variance | Function::Std);
        Self {
            count: fold(Op::Count, None),
            first: fold(Op::Moment(1), Some(values)),
            upper: upper.map(|it| fold(Op::Moment(1), Some(it))),
            second: has_squares.then(|| fold(Op::Moment(2), Some(values))),
            function,
            data_type,
            divisor,
        }
    }

    /// From results that are on the host.
    pub fn take(self, grouped: &Grouped) -> Sums {
        let of = |fold: usize| Subtotals {
            accumulator: grouped.accumulators[fold].clone(),
            states: grouped.results[fold].clone(),
        };
        let Self { function, data_type, divisor, count, first, upper, second } = self;
        let upper = upper.map(|it| of(it).of_upper_halves());
        Sums {
            function,
            data_type,
            divisor,
            count: of(count),
            first: of(first),
            upper,
            second: second.map(of),
        }
    }
}

impl Sums {
    pub fn groups(&self) -> usize {
        host_index(self.count.states.len())
    }

    pub fn bytes(&self) -> u64 {
        let parts = [&self.count, &self.first].into_iter().chain(&self.upper).chain(&self.second);
        parts.map(|it| it.states.bytes()).sum()
    }

    /// The aggregate for so many `groups`. Each of the `parts` has the new group of each of its own.
    pub async fn finish(
        device: &Device,
        parts: &[(&Self, &[usize])],
        groups: u64,
    ) -> Result<ArrayRef> {
        let (Self { function, data_type, divisor, second, .. }, threads) =
            (parts[0].0, device.threads());
        let total = |op, of: &[fn(&Self) -> Option<&Subtotals>]| {
            let all =
                of.iter().flat_map(|of| parts.iter().filter_map(|it| Some((of(it.0)?, it.1))));
            group::total(op, &Vec::from_iter(all), groups, threads)
        };
        // Upper halves come first, since they have the sign.
        let first = |op| total(op, &[|it| it.upper.as_ref(), |it| Some(&it.first)]);
        let count = total(Op::Count, &[|it| Some(&it.count)])?;
        let (counts, least) = (Numbers::of(&count.states), 1 + u64::from(second.is_some()));
        let nulls = NullBuffer::new(BooleanBuffer::collect_bool(counts.len(), |it| {
            counts.get(it) >= least
        }));
        let results = match function {
            Function::Sum if matches!(data_type, DataType::Decimal128(..)) => {
                first(Op::Sum(4))?.states
            }
            Function::Sum => first(Op::Sum(2))?.states,
            _ if measure::is_time(data_type) => {
                let sums = first(Op::Sum(4))?.states;
                host::generate(counts.len(), 2, threads, |group, out| {
                    let sum = bytemuck::pod_read_unaligned(bytemuck::cast_slice(
                        Numbers::of(&sums).row(group),
                    ));
                    out.copy_from_slice(&halves(
                        nearest_quotient(sum, counts.get(group)).cast_unsigned(),
                    ));
                })?
            }
            _ => {
                let mut all = vec![first(Op::Moment(1))?, count];
                let mut recipe = Recipe::Mean { sum: 0, count: 1 };
                if second.is_some() {
                    all.push(total(Op::Moment(2), &[|it| it.second.as_ref()])?);
                    recipe = Recipe::Variance {
                        sum: 0,
                        count: 1,
                        squares: 2,
                        root: *function == Function::Std,
                    };
                }
                let (accumulators, results) =
                    all.into_iter().map(|it| (it.accumulator, it.states)).unzip();
                recipe
                    .result(device, &mut Grouped::of_results(groups, results, accumulators))
                    .await?
            }
        };
        measure::array(results, data_type, *divisor, Some(nulls))
    }
}

/// Of a sum of so many i64. A half goes to the even side.
fn nearest_quotient(sum: i128, count: u64) -> i64 {
    let count = i128::from(count.max(1));
    let (floor, rest) = (sum.div_euclid(count), sum.rem_euclid(count));
    i64::try_from(floor + i128::from(2 * rest + (floor & 1) > count)).unwrap_or_default()
}
