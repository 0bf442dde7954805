//! What a group-by on a table computes for each group.

use std::str::FromStr;

use crate::hash::aggregate::Function::{self, *};
use crate::{Error, Result};

/// One result column of a [`GroupBy`](crate::GroupBy).
///
/// Every aggregate of a column passes over its nulls. Where that leaves nothing, a count is 0 and
/// the others are null. The result is called `FUNCTION_COLUMN`, such as `sum_price`. An aggregate
/// also parses from `FUNCTION:COLUMN`, from `quantile:SHARE:COLUMN`, or from `count`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Aggregate {
    pub(super) function: Function,
    pub(super) column: Option<String>,
    pub(super) name: String,
}

const HALF: u64 = 0.5_f64.to_bits();

macro_rules! functions {
    ($($(#[$doc:meta])* $method:ident: $function:expr, $name:literal;)*) => {
        const FUNCTIONS: &[(&str, Function)] = &[$(($name, $function)),*];

        impl Aggregate {$(
            $(#[$doc])*
            pub fn $method(column: impl Into<String>) -> Self {
                Self::of($name, $function, column.into())
            }
        )*}
    };
}

functions! {
    /// The number of values, as `Int64`, called `count_COLUMN`.
    count_values: Count, "count";
    /// The exact sum: `Float64`, rounded once; `Int64` or `UInt64`, or an error if it does not fit;
    /// `Decimal128`; or a duration. Booleans count as 0 and 1, and give `Int64`.
    sum: Sum, "sum";
    /// The sum over the count, as `Float64`; or the nearest duration or timestamp.
    mean: Mean, "mean";
    /// The least value. Ordered categories follow their own order and text its bytes, and NaN is
    /// greater than every number.
    min: Min, "min";
    /// The greatest value, in the order of [`Aggregate::min`].
    max: Max, "max";
    /// The sample variance as `Float64`, exact and rounded once. It is null for one value.
    variance: Variance, "variance";
    /// The root of [`Aggregate::variance`], also exact and rounded once.
    std: Std, "std";
    /// The [quantile](Aggregate::quantile) 0.5.
    median: Quantile(HALF), "median";
    /// The first value, of any type.
    first: First, "first";
    /// The last value, of any type.
    last: Last, "last";
    /// The number of different values, as `Int64`. They are compared as keys are.
    count_distinct: CountDistinct, "count_distinct";
}

impl Aggregate {
    /// The number of rows, as `Int64`, called `count`.
    pub fn count() -> Self {
        Self { function: Count, column: None, name: "count".into() }
    }

    /// The value that a `share` from 0 to 1 of the values lie below, called `quantile_SHARE_COLUMN`.
    ///
    /// It is found among all values, and lies on the line between the two nearest, as in NumPy.
    /// It is `Float64`, or the nearest duration or timestamp. NaN is greater than every number.
    pub fn quantile(column: impl Into<String>, share: f64) -> Self {
        Self::of(&format!("quantile_{share}"), Quantile(share.to_bits()), column.into())
    }

    /// Whether it needs all of a group's values at once.
    pub(super) fn needs_whole_groups(&self) -> bool {
        matches!(self.function, Function::CountDistinct | Quantile(_))
    }

    pub(super) fn check(&self) -> Result<()> {
        let Quantile(share) = self.function else { return Ok(()) };
        let share = f64::from_bits(share);
        Error::require((0.0..=1.0).contains(&share), "a quantile", "from 0 to 1", share)
    }

    /// The same under another name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    fn of(name: &str, function: Function, column: String) -> Self {
        Self { function, name: format!("{name}_{column}"), column: Some(column) }
    }
}

impl FromStr for Aggregate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, column) = text.split_once(':').unwrap_or((text, ""));
        let name = name.trim().to_lowercase().replace('-', "_");
        if let Some((share, column)) = column.split_once(':').filter(|_| name == "quantile")
            && let (Ok(share), false) = (share.trim().parse(), column.is_empty())
        {
            return Ok(Self::quantile(column, share));
        }
        match (FUNCTIONS.iter().find(|(known, _)| *known == name), column) {
            (Some((_, Count)), "") if !text.contains(':') => Ok(Self::count()),
            (Some(&(name, function)), column) if !column.is_empty() => {
                Ok(Self::of(name, function, column.into()))
            }
            _ => {
                let names: Vec<_> = FUNCTIONS.iter().map(|(name, _)| *name).collect();
                let expected = format!(
                    "count, quantile:SHARE:COLUMN, or FUNCTION:COLUMN with one of {}",
                    names.join(", ")
                );
                Err(Error::Parameter { name: "an aggregate", expected, given: format!("{text:?}") })
            }
        }
    }
}
