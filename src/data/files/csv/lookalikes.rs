//! Finds labels that a person would take for one, though they are spelled differently.

use foldhash::{HashMap, HashSet};
use unicode_normalization::UnicodeNormalization;

use super::CsvFile;
use super::grid::Grid;
use crate::text;

/// A column with more different cells holds names or ids, where letter case may well matter.
const MOST_LABELS: usize = 1000;
const MOST_LABEL_BYTES: usize = 200;
const MOST_NOTES: usize = 3;

/// Notes on the columns at these indices, from the rows of the file's first block.
pub(super) fn notes(file: &CsvFile, columns: &[usize]) -> Vec<String> {
    let text = (!columns.is_empty()).then(|| first_block(file)).flatten().unwrap_or_default();
    let mut labels = vec![Labels::default(); columns.len()];
    let mut grid = Grid::new(&text, &file.layout);
    while grid.advance().is_ok_and(|rows| rows > 0) {
        for (&column, labels) in columns.iter().zip(&mut labels) {
            let cells = grid.column(file.columns[column].field);
            cells.for_each(|cell| labels.add(cell.with_spaces(&text).of(&text)));
        }
    }
    let note = |(&column, labels): (&usize, Labels<'_>)| {
        let [a, b] = labels.first_pair()?.map(text::shortened);
        Some(format!(
            "{}: the column {:?} has both {a:?} and {b:?}, which differ only in letter case, spaces, \
             a last period or Unicode form, and are different values",
            file.origin.name(),
            file.columns[column].name
        ))
    };
    columns.iter().zip(labels).filter_map(note).take(MOST_NOTES).collect()
}

fn first_block(file: &CsvFile) -> Option<Vec<u8>> {
    let mut text = vec![0; file.blocks.first()?.bytes];
    file.body().ok()?.read_exact(&mut text).ok().map(|()| text)
}

/// A column's different cells, in order of appearance, up to one more than the limit.
#[derive(Clone, Default)]
struct Labels<'t> {
    seen: HashSet<&'t [u8]>,
    all: Vec<&'t [u8]>,
}

impl<'t> Labels<'t> {
    fn add(&mut self, cell: &'t [u8]) {
        if self.all.len() <= MOST_LABELS && cell.len() <= MOST_LABEL_BYTES && self.seen.insert(cell)
        {
            self.all.push(cell);
        }
    }

    fn first_pair(&self) -> Option<[&'t [u8]; 2]> {
        let mut by_look = HashMap::default();
        let pair = |&cell: &&'t [u8]| Some([by_look.insert(look(cell)?, cell)?, cell]);
        (self.all.len() <= MOST_LABELS).then(|| self.all.iter().find_map(pair))?
    }
}

/// `None` for a single character, since `a` and `A` are often two codes.
fn look(cell: &[u8]) -> Option<String> {
    let plain = String::from_iter(str::from_utf8(cell).ok()?.nfkc()).to_lowercase();
    let words: Vec<_> = plain.trim_end_matches('.').split_whitespace().collect();
    Some(words.join(" ")).filter(|it| it.len() > 1)
}
