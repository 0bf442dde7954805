//! Where a file's rows start, and how they are cut into fields.

use super::records::{Dialect, Span};
use crate::text;

#[derive(Debug)]
pub(super) struct Layout {
    pub dialect: Dialect,
    /// Whether a quoted field that looks like whole rows is an error.
    pub doubts_quotes: bool,
    /// The bytes before the first row: titles and the header.
    pub preamble: Vec<u8>,
    /// The lines above the header, unless the caller gave their number.
    pub titles: u64,
    /// One for each field. `None` if there is no header.
    pub names: Option<Vec<Vec<u8>>>,
    /// The header was taken for one, though it may be a row.
    pub is_header_doubtful: bool,
    pub width: usize,
    /// Rows may have from `fewest` to `most` fields, since trailing separators come and go.
    pub fewest: usize,
    pub most: usize,
    pub keeps_blank_rows: bool,
}

impl Layout {
    /// Whether a row that is not as wide as the layout loses nothing if it is made so.
    pub fn takes(&self, row: &[Span]) -> bool {
        (self.fewest..=self.most).contains(&row.len())
            && row.iter().skip(self.width).all(|cell| cell.is_empty())
    }

    pub fn misfit(&self, fields: usize) -> String {
        let first = if self.names.is_some() { "the header" } else { "the first row" };
        let [fields, width] = [fields, self.width].map(|it| text::count(it as u64));
        format!(
            "this line has {fields} field(s), but {first} has {width}; correct it, or give \
             --separator or --skip-lines"
        )
    }
}
