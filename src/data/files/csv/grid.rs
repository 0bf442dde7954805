//! The rows of a block, a few at a time, so that they can be read column by column from the cache.

use super::layout::Layout;
use super::quotes::{self, AMBIGUOUS_QUOTE};
use super::records::{Fault, Quoting, Records, Span};

const GROUP_CELLS: usize = 1 << 12;
const LEAST_GROUP_ROWS: usize = 8;

pub(super) struct Grid<'t> {
    layout: &'t Layout,
    text: &'t [u8],
    records: Records<'t>,
    /// Row after row, each as wide as the layout.
    cells: Vec<Span>,
    /// Where each row of the group starts.
    pub starts: Vec<usize>,
    /// The rows that were passed over though they might be rows of missing values.
    pub blanks: Blanks,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Blanks {
    pub count: u64,
    /// Where the first starts.
    pub first: Option<usize>,
    /// Whether a row came after that one.
    pub are_followed: bool,
}

impl<'t> Grid<'t> {
    pub fn new(text: &'t [u8], layout: &'t Layout) -> Self {
        let records = Records::new(text, layout.dialect);
        let (cells, starts) = (Vec::new(), Vec::new());
        Self { layout, text, records, cells, starts, blanks: Blanks::default() }
    }

    /// Moves on to the next group, and returns its rows; or 0 at the end.
    pub fn advance(&mut self) -> Result<usize, Fault> {
        self.cells.clear();
        self.starts.clear();
        let width = self.layout.width;
        while self.cells.len() < GROUP_CELLS || self.starts.len() < LEAST_GROUP_ROWS {
            let (start, first) = (self.records.at, self.cells.len());
            let fields = self.records.next(&mut self.cells)?;
            if fields == 0 {
                break;
            }
            let row = &self.cells[first..];
            if std::mem::take(&mut self.records.has_quoted_marks)
                && self.layout.doubts_quotes
                && quotes::swallows_rows(self.text, row, self.layout.dialect.separator)
            {
                return Err(Fault { at: start, problem: AMBIGUOUS_QUOTE.into() });
            }
            let is_blank = row.iter().all(|cell| cell.is_empty())
                && (fields > 1 || row[0].quoting == Quoting::Bare);
            let may_be_a_row = fields > 1 || width == 1;
            if is_blank && !(may_be_a_row && self.layout.keeps_blank_rows) {
                self.cells.truncate(first);
                if may_be_a_row {
                    self.blanks.count += 1;
                    self.blanks.first.get_or_insert(start);
                }
                continue;
            }
            if fields != width {
                if fields == 1 && is_a_count_of_rows(row[0].of(self.text)) {
                    self.cells.truncate(first);
                    continue;
                }
                if !is_blank && !self.layout.takes(row) {
                    return Err(Fault { at: start, problem: self.layout.misfit(fields) });
                }
                self.cells.resize(first + width, Span::default());
            }
            self.blanks.are_followed = self.blanks.first.is_some();
            self.starts.push(start);
        }
        Ok(self.starts.len())
    }

    /// Where the group's last row starts, and its cells.
    pub fn last_row(&self) -> Option<(usize, &[Span])> {
        self.starts.last().copied().zip(self.cells.rchunks(self.layout.width).next())
    }

    pub fn column(&self, field: usize) -> impl Iterator<Item = Span> {
        self.cells.chunks_exact(self.layout.width).map(move |row| row[field])
    }
}

/// What the shells of databases print below a table: `(2 rows)` or `(2 rows affected)`.
#[cold]
fn is_a_count_of_rows(cell: &[u8]) -> bool {
    let Some(rest) = cell.strip_prefix(b"(") else { return false };
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let endings = [" row)", " rows)", " row affected)", " rows affected)"];
    digits > 0 && endings.iter().any(|it| it.as_bytes() == &rest[digits..])
}
