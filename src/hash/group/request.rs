//! What a grouping is asked for, and what it gives.

use super::exact::Span;
use crate::device::array::Encoding;
use crate::device::raw_column::{Place, RawColumn};
use crate::{Error, Result};

/// A way to reduce a group's rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Op {
    /// Gives a u64.
    Count,
    /// The exact sum, as a number of this many words. A float is rounded once.
    Sum(u32),
    /// The accumulator of the values to this power, 1 or 2, as it is.
    Moment(u32),
    Min,
    Max,
    /// The value in the first or the last row; without values, that row's number as a u64.
    First,
    Last,
}

/// The numbers that a [`Fold`] reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Values {
    /// Among the request's columns.
    pub column: usize,
    pub encoding: Encoding,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fold {
    pub op: Op,
    pub values: Option<Values>,
    /// A column that is zero in the rows to leave out.
    pub valid: Option<usize>,
    /// What to call the values in an error.
    pub name: String,
}

impl Fold {
    /// The column, if this sums floats.
    pub fn summed_floats(&self) -> Option<usize> {
        let sums = matches!(self.op, Op::Sum(_) | Op::Moment(_));
        self.values.filter(|it| sums && it.encoding == Encoding::Float).map(|it| it.column)
    }
}

#[derive(Clone)]
pub(crate) struct Request<'a> {
    pub keys: RawColumn<'a>,
    /// The keys are floats that may not be canonical yet.
    pub float_keys: bool,
    pub columns: Vec<RawColumn<'a>>,
    pub folds: Vec<Fold>,
    /// Whether groups must be numbered by their first rows.
    pub ordered: bool,
    pub wants_keys: bool,
    /// The words of a group's number, if each row's is wanted. That needs `ordered`.
    pub id_width: Option<u32>,
    /// If no key repeats, each row's group is its own number, and the ids may be left out.
    pub omits_own_ids: bool,
    /// More keys, which are only looked up. One that has no group gets all ones.
    pub probe: Option<RawColumn<'a>>,
    /// Where the results are bound for. They may be left elsewhere.
    pub place: Place,
    /// The largest budget that a step before this one has lacked, or zero.
    pub lacked_budget: u64,
}

impl<'a> Request<'a> {
    /// Ordered groups, with nothing asked of them yet.
    pub fn new(keys: RawColumn<'a>, float_keys: bool, place: Place) -> Self {
        Self {
            keys,
            float_keys,
            columns: Vec::new(),
            folds: Vec::new(),
            ordered: true,
            wants_keys: false,
            id_width: None,
            omits_own_ids: false,
            probe: None,
            place,
            lacked_budget: 0,
        }
    }

    /// Takes the flags that an earlier step made for each row. If the budget was too small for that
    /// step, running this request fails instead, with a figure that is enough for both.
    pub fn postpone_refusal(
        &mut self,
        flags: Result<RawColumn<'static>>,
    ) -> Result<RawColumn<'static>> {
        let Err(Error::Budget { needed, .. }) = flags else { return flags };
        self.lacked_budget = self.lacked_budget.max(needed);
        Ok(RawColumn::ones(self.keys.len()))
    }

    /// Returns its number, which it may already have.
    pub fn add_column(&mut self, column: RawColumn<'a>) -> usize {
        self.columns.iter().position(|known| known.is(&column)).unwrap_or_else(|| {
            self.columns.push(column);
            self.columns.len() - 1
        })
    }

    /// Returns its number, which an equal fold may already have.
    pub fn add_fold(
        &mut self,
        op: Op,
        values: Option<Values>,
        valid: Option<usize>,
        name: &str,
    ) -> usize {
        let same = |fold: &Fold| (fold.op, fold.values, fold.valid) == (op, values, valid);
        self.folds.iter().position(same).unwrap_or_else(|| {
            self.folds.push(Fold { op, values, valid, name: name.into() });
            self.folds.len() - 1
        })
    }
}

/// A fold, and the state that a group has for it.
#[derive(Clone, Debug)]
pub(crate) struct Accumulator {
    pub fold: Fold,
    /// The words of a value, or zero.
    pub width: u32,
    pub encoding: Encoding,
    /// The bits that the values have.
    pub span: Span,
    /// The words of the sum or the record.
    pub words: u32,
}

impl Accumulator {
    /// For `rows` rows. A sum has at least `least_words`.
    pub fn new(fold: &Fold, width: u32, span: Span, rows: u64, least_words: u32) -> Self {
        // Room for the carries of all rows, and for a sign.
        let sum_words = |power: u32| {
            (power * (span.end - span.low) + (64 - rows.leading_zeros()) + 1)
                .div_ceil(32)
                .max(least_words)
        };
        let words = match fold.op {
            Op::Count => 2,
            Op::Sum(_) => sum_words(1),
            Op::Moment(power) => sum_words(power),
            Op::Min | Op::Max => width,
            Op::First | Op::Last => width + 2,
        };
        let encoding = fold.values.map_or(Encoding::Unsigned, |values| values.encoding);
        Self { fold: fold.clone(), width, encoding, span, words }
    }

    /// What the values are raised to, if this is a sum.
    pub fn power(&self) -> Option<u32> {
        match self.fold.op {
            Op::Count => Some(0),
            Op::Sum(_) => Some(1),
            Op::Moment(power) => Some(power),
            _ => None,
        }
    }

    pub fn by_row(&self) -> bool {
        matches!(self.fold.op, Op::First | Op::Last)
    }

    /// Whether the least wins. Every record keeps the greatest, so such ones are stored reversed.
    pub fn reversed(&self) -> bool {
        matches!(self.fold.op, Op::Min | Op::First)
    }

    /// The rank of row 0 of `rows`. Ranks go down from it for the first row and up for the last,
    /// and are never zero.
    pub fn origin(&self, rows: u64) -> u64 {
        if self.reversed() { rows } else { 1 }
    }

    /// The words of a group's state. Marks of infinities and NaNs, if there are any, follow a sum.
    pub fn stride(&self) -> u32 {
        self.words + u32::from(self.span.special)
    }

    /// The words of a group's result.
    pub fn result_width(&self) -> u32 {
        match self.fold.op {
            Op::Count | Op::Moment(_) => self.stride(),
            Op::Sum(width) => width,
            _ if self.width == 0 => 2,
            _ => self.width,
        }
    }

    pub fn overflow(&self) -> crate::Error {
        let (name, bits) = (&self.fold.name, 32 * self.result_width());
        crate::Error::Data(format!("a sum of {name} does not fit an integer of {bits} bits"))
    }
}

pub(crate) struct Grouped {
    pub groups: u64,
    /// Each of these is empty unless it was asked for.
    pub keys: RawColumn<'static>,
    pub ids: RawColumn<'static>,
    pub probe_ids: RawColumn<'static>,
    /// For each fold.
    pub results: Vec<RawColumn<'static>>,
    pub accumulators: Vec<Accumulator>,
}

impl Grouped {
    /// With no keys and no ids.
    pub fn of_results(
        groups: u64,
        results: Vec<RawColumn<'static>>,
        accumulators: Vec<Accumulator>,
    ) -> Self {
        let [keys, ids, probe_ids] = [1, 2, 2].map(RawColumn::empty);
        Self { groups, keys, ids, probe_ids, results, accumulators }
    }
}
