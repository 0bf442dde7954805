//! What a group-by on a table computes for each group.

use std::str::FromStr;

use crate::hash::aggregate::Function;
use crate::{Error, Result};

/// One result column of a [`GroupBy`](crate::GroupBy).
///
/// Every aggregate of a column passes over its nulls. Where that leaves nothing, a count is 0 and
/// the others are null. The result is called `FUNCTION_COLUMN`, such as `sum_price`. An aggregate
/// also parses from `FUNCTION:COLUMN`, or from `count`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Aggregate {
    pub(super) function: Function,
    pub(super) column: Option<String>,
    pub(super) name: String,
}

macro_rules! functions {
    ($($(#[$doc:meta])* $method:ident: $function:ident, $name:literal;)*) => {
        const FUNCTIONS: &[(&str, Function)] = &[$(($name, Function::$function)),*];

        impl Aggregate {$(
            $(#[$doc])*
            pub fn $method(column: impl Into<String>) -> Self {
                Self::of($name, Function::$function, column.into())
            }
        )*}
    };
}

functions! {
    /// The number of values, as `Int64`, called `count_COLUMN`.
    count_values: Count, "count";
    /// The exact sum: `Float64`, rounded once; `Int64` or `UInt64`, or an error if it does not fit;
    /// or `Decimal128`. Booleans count as 0 and 1, and give `Int64`.
    sum: Sum, "sum";
    /// The sum over the count, as `Float64`.
    mean: Mean, "mean";
    /// The least value. Ordered categories follow their own order and text its bytes, and NaN is
    /// greater than every number.
    min: Min, "min";
    /// The greatest value, in the order of [`Aggregate::min`].
    max: Max, "max";
    /// The sample variance as `Float64`, exact and rounded once. It is null for one value.
    variance: Variance, "variance";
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
        Self { function: Function::Count, column: None, name: "count".into() }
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
        match (FUNCTIONS.iter().find(|(known, _)| *known == name), column) {
            (Some((_, Function::Count)), "") if !text.contains(':') => Ok(Self::count()),
            (Some(&(name, function)), column) if !column.is_empty() => {
                Ok(Self::of(name, function, column.into()))
            }
            _ => {
                let names: Vec<_> = FUNCTIONS.iter().map(|(name, _)| *name).collect();
                let expected =
                    format!("count, or FUNCTION:COLUMN with one of {}", names.join(", "));
                Err(Error::Parameter { name: "an aggregate", expected, given: format!("{text:?}") })
            }
        }
    }
}
