//! What a caller can state about a file, so that it is not guessed.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::data::{Conventions, Csr, DateOrder, DecimalMark};
use crate::progress::Callback;
use crate::{Error, Progress, Result};

/// How to read a [`TableFile`](crate::TableFile). What is not stated is found from the file.
///
/// ```
/// use tilewise::data::{DecimalMark, ReadOptions};
///
/// let text = "shop;price\nNord;1,234\nSüd;-\n";
/// let options = ReadOptions::new().decimal(DecimalMark::Comma).missing(["-"]);
/// let file = options.read("prices", text.as_bytes())?;
/// assert!(file.schema().field(1).data_type().is_numeric());
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct ReadOptions {
    pub(super) separator: Option<char>,
    pub(super) decimal: Option<DecimalMark>,
    pub(super) date_order: Option<DateOrder>,
    pub(super) header: Option<bool>,
    pub(super) skip_lines: Option<usize>,
    pub(super) encoding: Option<String>,
    #[cfg_attr(not(feature = "files"), expect(dead_code, reason = "no workbook is read"))]
    pub(super) sheet: Option<String>,
    pub(super) missing: Option<Vec<String>>,
    pub(super) keeps_blank_rows: Option<bool>,
    pub(super) has_quotes: Option<bool>,
    pub(super) keeps_totals: Option<bool>,
    pub(super) keeps_spelling: bool,
    /// What settles the questions that both the caller and the file leave open.
    pub(super) earlier: Conventions,
    pub(super) absent_is_missing: bool,
    pub(super) sparse_features: usize,
    pub(super) progress: Option<Callback>,
    /// Tests make it small, so that short files have many blocks.
    pub(crate) block_bytes: Option<usize>,
}

impl ReadOptions {
    /// States nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// What parts the fields of a CSV file: any ASCII character but a quote or a line end.
    pub fn separator(self, separator: char) -> Self {
        Self { separator: Some(separator), ..self }
    }

    /// The decimal mark. The other of the two then separates thousands.
    pub fn decimal(self, mark: DecimalMark) -> Self {
        Self { decimal: Some(mark), ..self }
    }

    /// What comes first in a date such as `03/04/2025`.
    pub fn date_order(self, order: DateOrder) -> Self {
        Self { date_order: Some(order), ..self }
    }

    /// Whether the table's first line names its columns. If not, they are `x0`, `x1` and so on.
    pub fn header(self, has_header: bool) -> Self {
        Self { header: Some(has_header), ..self }
    }

    /// The lines above the table.
    pub fn skip_lines(self, lines: usize) -> Self {
        Self { skip_lines: Some(lines), ..self }
    }

    /// The encoding, by a name that browsers know, such as `utf-16le` or `shift_jis`. A byte-order
    /// mark overrules it. A file with neither must be UTF-8.
    pub fn encoding(self, name: impl Into<String>) -> Self {
        Self { encoding: Some(name.into()), ..self }
    }

    /// The sheet of a workbook. The default is the first that is visible and has a cell.
    pub fn sheet(self, name: impl Into<String>) -> Self {
        Self { sheet: Some(name.into()), ..self }
    }

    /// The cells that stand for a missing value, beside empty ones. In columns of words only these
    /// then do; among numbers and dates, the usual spellings do as well.
    pub fn missing(self, cells: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { missing: Some(cells.into_iter().map(Into::into).collect()), ..self }
    }

    /// Whether a row with only empty cells is a row of missing values, or is passed over.
    pub fn keep_blank_rows(self, keeps: bool) -> Self {
        Self { keeps_blank_rows: Some(keeps), ..self }
    }

    /// Whether quotes enclose fields, or are part of the text. Unless this is stated they enclose
    /// fields, but a quoted field that looks like several whole rows is an error.
    pub fn quotes(self, enclose_fields: bool) -> Self {
        Self { has_quotes: Some(enclose_fields), ..self }
    }

    /// Whether a last row with a label such as `Total` is data. Unless this is stated, it is left out
    /// if it holds the sums of the other rows.
    pub fn keep_totals(self, keeps: bool) -> Self {
        Self { keeps_totals: Some(keeps), ..self }
    }

    /// Whether group-by and join copy the cells of a CSV file exactly as they are spelled, as suits a
    /// result that is written as CSV again. Otherwise a column comes in its type where that keeps its
    /// values, so `2.50` is the float 2.5 and `NA` among numbers is null.
    pub fn keep_spelling(self, keeps: bool) -> Self {
        Self { keeps_spelling: keeps, ..self }
    }

    /// Reads a file as an earlier one was read, such as a model's training file.
    ///
    /// What is stated here comes first, then what the new file plainly shows, and then `earlier`.
    /// So after decimal commas `2.500` is 2500, unless the new file also has a number like `2.5`.
    pub fn like(self, earlier: &Conventions) -> Self {
        Self {
            missing: self.missing.or_else(|| earlier.missing.clone()),
            keeps_blank_rows: self.keeps_blank_rows.or(earlier.keep_blank_rows),
            earlier: earlier.clone(),
            ..self
        }
    }

    /// Whether an entry that a LIBSVM line leaves out is missing, as for XGBoost, or 0.
    pub fn absent_is_missing(self, is_missing: bool) -> Self {
        Self { absent_is_missing: is_missing, ..self }
    }

    /// Gives a LIBSVM table at least so many features. One for prediction may never mention the last.
    pub fn sparse_features(self, count: usize) -> Self {
        Self { sparse_features: count, ..self }
    }

    /// Reports the first reading of text files. The callback cancels it by returning `Break`.
    pub fn with_progress(
        self,
        callback: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { progress: Some(Arc::new(callback)), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let separator = self.separator.or(self.earlier.separator).unwrap_or(',');
        let is_usable = separator.is_ascii() && !"\"\r\n\0".contains(separator);
        let expected = "an ASCII character other than a quote or a line end";
        Error::require(is_usable, "the separator", expected, format_args!("{separator:?}"))?;
        let (features, most) = (self.sparse_features, Csr::MAX_COLUMNS);
        Error::require(features <= most, "sparse features", format!("at most {most}"), features)
    }

    /// These options with an earlier file's encoding and quotes stated, if that changes anything.
    /// They would garble a plain file, so they apply only to one that cannot be read without them.
    pub(super) fn insisting_on_earlier(&self) -> Option<Self> {
        let encoding = self.encoding.clone().or_else(|| self.earlier.encoding.clone());
        let has_quotes = self.has_quotes.or(self.earlier.quotes);
        (encoding != self.encoding || has_quotes != self.has_quotes).then(|| Self {
            encoding,
            has_quotes,
            ..self.clone()
        })
    }

    pub(super) fn separator_byte(&self) -> Option<u8> {
        self.separator?.try_into().ok()
    }

    /// The caller's own words for missing values.
    pub(super) fn listed(&self) -> &[String] {
        self.missing.as_deref().unwrap_or_default()
    }
}

impl fmt::Debug for ReadOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadOptions")
            .field("separator", &self.separator)
            .field("decimal", &self.decimal)
            .field("date_order", &self.date_order)
            .field("header", &self.header)
            .field("skip_lines", &self.skip_lines)
            .field("encoding", &self.encoding)
            .field("missing", &self.missing)
            .field("earlier", &self.earlier)
            .finish_non_exhaustive()
    }
}
