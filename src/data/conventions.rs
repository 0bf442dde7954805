//! How a text file spells its table, so that later files can be read in the same way.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// How a CSV file was read, wherever a later file might leave that open. A model keeps the
/// conventions of its training file, and `ReadOptions::like` applies them.
///
/// A table in any other form has none, and neither has a plain CSV file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Conventions {
    /// The cells that were stated to be missing values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Vec<String>>,
    /// The decimal mark that was stated, or that the file settled for numbers with commas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<DecimalMark>,
    /// The order of day and month that was stated, or that the file settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// The encoding that was stated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// The separator that was stated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub separator: Option<char>,
    /// Whether quotes were stated to enclose fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quotes: Option<bool>,
    /// Whether the first line was stated to name the columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<bool>,
    /// Whether rows with only empty cells were stated to be rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_blank_rows: Option<bool>,
}

impl Conventions {
    /// Conventions that say only which cells are missing values.
    pub fn of_missing_cells(missing: Option<Vec<String>>) -> Self {
        Self { missing, ..Self::default() }
    }
}

/// What stands before a number's fraction. As text it is `point` or `comma`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// How to read a date that ends with its year. As text it is `dmy` or `mdy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DateOrder {
    /// `31/12/2025`
    #[serde(rename = "dmy")]
    DayFirst,
    /// `12/31/2025`
    #[serde(rename = "mdy")]
    MonthFirst,
}

impl fmt::Display for DecimalMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Point { "point" } else { "comma" })
    }
}

impl fmt::Display for DateOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::DayFirst { "dmy" } else { "mdy" })
    }
}

fn unknown(name: &'static str, expected: &str, given: &str) -> Error {
    Error::Parameter { name, expected: expected.into(), given: format!("{given:?}") }
}

impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "point" | "dot" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(unknown("the decimal mark", "point or comma", text)),
        }
    }
}

impl FromStr for DateOrder {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err(unknown("the date order", "dmy or mdy", text)),
        }
    }
}
