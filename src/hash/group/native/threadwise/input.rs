//! The keys and the values of a table that lies in several pieces.

use std::ops::Range;

use crate::device::raw_column::RawColumn;
use crate::device::tiles::host_index;
use crate::hash::group::Request;
use crate::primitives::host::{self, locate};

/// The rows that a thread takes at a time, unless their keys would have more words than the second.
const TASK: [usize; 2] = [1 << 15, 1 << 19];
/// The steps of a task. A step's rows are packed, numbered and folded within the nearest cache.
const STEPS: usize = 32;

/// Keys that are packed only when their rows are needed.
pub(crate) trait Keys: Sync {
    /// The words of a key.
    fn width(&self) -> u32;

    /// The first row of each piece, and then the number of rows.
    fn starts(&self) -> &[u64];

    /// The keys of some rows, which are counted from the start of their piece.
    fn rows<'a>(&'a self, piece: usize, rows: Range<usize>, room: &'a mut Vec<u32>) -> &'a [u32];

    /// Fills `out` with the keys of any rows, each given as its piece and its row in that.
    fn pick(&self, rows: &[(usize, usize)], out: &mut Vec<u32>);
}

/// A column's pieces on the host.
pub(super) struct Pieces<'a> {
    pub width: usize,
    starts: Vec<u64>,
    words: Vec<&'a [u32]>,
}

impl<'a> Pieces<'a> {
    fn of(column: &'a RawColumn<'_>) -> Self {
        let (width, words) = (column.width() as usize, Vec::from_iter(column.host_pieces()));
        Self { width, starts: host::scan(words.iter().map(|it| (it.len() / width) as u64)), words }
    }

    /// The words of rows that lie in one piece.
    pub fn rows(&self, rows: &Range<u64>) -> &'a [u32] {
        let (piece, row) = locate(&self.starts, rows.start);
        &self.words[piece][row * self.width..][..host_index(rows.end - rows.start) * self.width]
    }

    /// Fills `out` with the words of any rows.
    pub fn pick(&self, rows: &[u32], out: &mut Vec<u32>) {
        out.resize(rows.len() * self.width, 0);
        let mut piece = 0;
        let mut words_from = |row: u64| {
            if !(self.starts[piece]..self.starts[piece + 1]).contains(&row) {
                piece = locate(&self.starts, row).0;
            }
            &self.words[piece][host_index(row - self.starts[piece]) * self.width..]
        };
        for (out, &row) in out.chunks_exact_mut(self.width).zip(rows) {
            match (out, words_from(row.into())) {
                ([out], [word, ..]) => *out = *word,
                (out @ [_, _], words) => out.copy_from_slice(&words[..2]),
                (out, words) => out.copy_from_slice(&words[..out.len()]),
            }
        }
    }
}

pub(super) struct Input<'a> {
    pub keys: &'a dyn Keys,
    pub columns: Vec<Pieces<'a>>,
    pub rows: u64,
}

impl<'a> Input<'a> {
    pub fn new(request: &'a Request<'_>, keys: &'a dyn Keys) -> Self {
        Self { columns: request.columns.iter().map(Pieces::of).collect(), ..Self::of_keys(keys) }
    }

    pub fn of_keys(keys: &'a dyn Keys) -> Self {
        Self { keys, columns: Vec::new(), rows: keys.starts().last().copied().unwrap_or(0) }
    }

    /// The most rows of a task.
    pub fn task_rows(&self) -> usize {
        (TASK[1] / self.keys.width() as usize).clamp(1, TASK[0])
    }

    /// All rows, in ranges that lie in one piece of the keys and of every column.
    pub fn tasks(&self) -> Vec<Range<u64>> {
        let starts = self.columns.iter().flat_map(|it| &it.starts).chain(self.keys.starts());
        let mut cuts: Vec<_> = starts.copied().collect();
        cuts.extend((0..self.rows).step_by(self.task_rows()));
        cuts.sort_unstable();
        cuts.dedup();
        cuts.windows(2).map(|it| it[0]..it[1]).collect()
    }

    pub fn steps(&self, task: &Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
        let (step, end) = (self.task_rows().div_ceil(STEPS), task.end);
        task.clone().step_by(step).map(move |first| first..end.min(first + step as u64))
    }

    /// The keys of rows that lie in one piece.
    pub fn keys_of<'r>(&'r self, rows: &Range<u64>, room: &'r mut Vec<u32>) -> &'r [u32] {
        let (piece, start) = locate(self.keys.starts(), rows.start);
        self.keys.rows(piece, start..start + host_index(rows.end - rows.start), room)
    }
}
