//! The controls for reading a file that both apps have.

use serde::Deserialize;

use crate::data::{DateOrder, DecimalMark, ReadOptions};

/// What a person has stated about a file. Each field is named for its method of [`ReadOptions`], and
/// `None` leaves the matter to the file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reading {
    /// The control "Separator".
    pub separator: Option<char>,
    /// The control "Decimal mark".
    pub decimal: Option<DecimalMark>,
    /// The control "Dates".
    pub date_order: Option<DateOrder>,
    /// The control "First line".
    pub header: Option<bool>,
    /// The control "Blank rows".
    pub keep_blank_rows: Option<bool>,
    /// The control "Quotes".
    pub quotes: Option<bool>,
    /// The control "Row of totals".
    pub keep_totals: Option<bool>,
    /// The control "Title lines".
    pub skip_lines: Option<usize>,
    /// The control "Encoding".
    pub encoding: Option<String>,
    /// The control "Missing values".
    pub missing: Option<Vec<String>>,
}

impl Reading {
    /// The options that say the same.
    pub fn options(&self) -> ReadOptions {
        type Setter<T> = fn(ReadOptions, T) -> ReadOptions;
        fn given<T>(options: ReadOptions, value: Option<T>, set: Setter<T>) -> ReadOptions {
            value.into_iter().fold(options, set)
        }
        let mut options = given(ReadOptions::new(), self.separator, ReadOptions::separator);
        options = given(options, self.decimal, ReadOptions::decimal);
        options = given(options, self.date_order, ReadOptions::date_order);
        options = given(options, self.header, ReadOptions::header);
        options = given(options, self.keep_blank_rows, ReadOptions::keep_blank_rows);
        options = given(options, self.quotes, ReadOptions::quotes);
        options = given(options, self.keep_totals, ReadOptions::keep_totals);
        options = given(options, self.skip_lines, ReadOptions::skip_lines);
        options = given(options, self.encoding.clone(), ReadOptions::encoding);
        given(options, self.missing.clone(), ReadOptions::missing)
    }
}
