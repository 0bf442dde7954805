//! Finds out whether a table's last row holds the sums of the others, as a spreadsheet adds one.

use super::CsvFile;
use super::grid::Grid;
use super::number::Spelled;
use crate::Result;
use crate::data::{DecimalMark, markers};

/// A label is one of these, or starts or ends with one, as `Grand total` does.
const LABELS: [&str; 16] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "gesamtergebnis",
    "totale",
    "totaal",
    "somme",
    "suma",
    "итого",
    "всего",
    "合計",
    "合计",
    "总计",
];

/// A last row that has the label of a row of totals.
#[derive(Clone)]
pub(super) struct LastRow {
    /// Where it starts, in bytes after the preamble, and its line.
    pub offset: u64,
    pub line: u64,
    pub cells: Vec<Vec<u8>>,
}

pub(super) fn is_label(cell: &[u8]) -> bool {
    let Some(cell) = str::from_utf8(cell).ok().filter(|it| it.len() <= 40) else { return false };
    let cell = cell.to_lowercase();
    let label = cell.trim_end_matches(':');
    let mut words = label.split_whitespace();
    let ends = [words.next(), words.next_back()];
    // pandas calls the margins of a pivot table so.
    label == "all" || ends.into_iter().flatten().any(|word| LABELS.contains(&word))
}

/// The numbers of a column, as one decimal mark reads them.
#[derive(Clone, Copy, Default)]
struct Sum {
    value: f64,
    count: u64,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Verdict {
    Differs,
    /// A mean, or a zero below zeros, which a row of totals and a row of data may both have.
    Undecided,
    IsTheSum,
}

impl LastRow {
    /// Whether its only label is `All`, which is too common in data to be worth a note.
    pub fn has_a_plain_word_for_label(&self) -> bool {
        self.cells.iter().filter(|it| is_label(it)).all(|it| it.eq_ignore_ascii_case(b"all"))
    }

    /// Whether it has a column's sum, and has sums at least as often as other numbers.
    pub fn holds_sums(&self, file: &CsvFile) -> Result<bool> {
        let is_number = |&field: &usize| {
            let cell = &self.cells[field];
            DecimalMark::BOTH.into_iter().any(|it| value(cell, it, &mut Vec::new()).is_some())
        };
        let fields: Vec<_> = (0..self.cells.len()).filter(is_number).collect();
        if fields.is_empty() {
            return Ok(false);
        }
        let mut sums = vec![[Sum::default(); 2]; fields.len()];
        for part in file.map_blocks(0, |_, text| add_up(file, text, &fields))? {
            for (all, more) in sums.iter_mut().flatten().zip(part?.as_flattened()) {
                *all = Sum { value: all.value + more.value, count: all.count + more.count };
            }
        }
        let verdict = |(&field, sums): (&usize, [Sum; 2])| {
            let marks = DecimalMark::BOTH.into_iter().zip(sums);
            marks.filter_map(|(mark, sum)| judge(&self.cells[field], mark, sum)).max()
        };
        let verdicts: Vec<_> = fields.iter().zip(sums).filter_map(verdict).collect();
        let count = |verdict| verdicts.iter().filter(|&&it| it == verdict).count();
        Ok(count(Verdict::IsTheSum) >= count(Verdict::Differs).max(1))
    }
}

fn value(cell: &[u8], mark: DecimalMark, scratch: &mut Vec<u8>) -> Option<f64> {
    Spelled::of(cell)?.value(mark, scratch)
}

fn add_up(file: &CsvFile, text: &[u8], fields: &[usize]) -> Result<Vec<[Sum; 2]>> {
    let (mut grid, mut scratch) = (Grid::new(text, &file.layout), Vec::new());
    let mut sums = vec![[Sum::default(); 2]; fields.len()];
    while grid.advance().map_err(|_| file.origin.changed())? > 0 {
        for (&field, sums) in fields.iter().zip(&mut sums) {
            let cells = grid.column(field).map(|it| it.of(text));
            for cell in cells.filter(|cell| !markers::is_listed(cell, file.options.listed())) {
                for (mark, sum) in DecimalMark::BOTH.into_iter().zip(&mut *sums) {
                    if let Some(value) = value(cell, mark, &mut scratch) {
                        *sum = Sum { value: sum.value + value, count: sum.count + 1 };
                    }
                }
            }
        }
    }
    Ok(sums)
}

/// `with_total` includes the cell itself. `None` if the cell is no number with `mark`.
fn judge(cell: &[u8], mark: DecimalMark, with_total: Sum) -> Option<Verdict> {
    let (number, mut digits) = (Spelled::of(cell)?, Vec::new());
    let total = number.value(mark, &mut digits)?;
    let (sum, count) = (with_total.value - total, with_total.count.saturating_sub(1) as f64);
    // A spreadsheet adds exact values and shows rounded ones, whose errors grow as the root of their
    // count. Whole numbers are likelier to be exact.
    let fraction = digits.iter().skip_while(|&&it| it != b'.').skip(1);
    let decimals = i32::try_from(fraction.take_while(|it| it.is_ascii_digit()).count()).ok()?;
    let unit = 0.1_f64.powi(decimals + if number.is_percentage() { 2 } else { 0 });
    let is_rounded = decimals > 0 || number.is_percentage();
    let slack = unit * if is_rounded { 0.5 + count.sqrt() / 2.0 } else { 0.5 };
    let is_near = |other: f64| (other - total).abs() <= slack + 1e-9 * total.abs();
    Some(match is_near(sum) {
        true if total != 0.0 && count > 0.0 => Verdict::IsTheSum,
        false if count > 0.0 && !is_near(sum / count) => Verdict::Differs,
        _ => Verdict::Undecided,
    })
}
