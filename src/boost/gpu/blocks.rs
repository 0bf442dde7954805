//! A sparse table's entries as a GPU gets them: in blocks, which stay there or are streamed.
//!
//! A piece is a run of one column's entries in one tile of rows. A group is the pieces that one workgroup
//! takes: one of a common column, or several whole rare columns. A block is a list of words:
//!
//! - for each group its first piece, and then the number of pieces;
//! - for each piece its column and the word of its first entry, and then a pair for the end;
//! - for each entry its row in the tile, shifted past the byte of its bin.

use std::ops::Range;

use super::tiers::{RARE_ENTRIES, Tiers};
use crate::boost::encoding::sparse::SparseBins;
use crate::device::tiles::{Tile, host_index, saturate};

/// The bounds on a block's words. The least holds any group of rare columns.
pub(super) const BLOCK_WORDS: Range<u64> = 2048..1 << 22;
/// The most entries in a piece.
const PIECE_ENTRIES: usize = 8192;
/// What a block with one group of one piece has beside its entries.
const LEAST_HEADER: usize = 6;

pub(super) struct Block {
    /// Its place among the blocks, and its words.
    pub words: Tile,
    pub rows: Tile,
    pub is_rare: bool,
    /// The first piece of each.
    groups: Vec<u32>,
    pieces: Vec<Piece>,
}

struct Piece {
    column: u32,
    /// The entries of the block before it.
    start: u32,
    /// Its first entry among those of the table.
    origin: usize,
}

impl Block {
    pub fn groups(&self) -> u32 {
        saturate(self.groups.len() as u64)
    }

    pub fn entries(&self) -> u32 {
        self.words.len - self.header_words()
    }

    /// The first and the last.
    pub fn columns(&self) -> [u32; 2] {
        [0, self.pieces.len() - 1].map(|piece| self.pieces[piece].column)
    }

    fn header_words(&self) -> u32 {
        saturate((self.groups.len() + 2 * self.pieces.len() + 3) as u64)
    }

    fn start_of(&self, piece: usize) -> u32 {
        self.pieces.get(piece).map_or(self.entries(), |it| it.start)
    }

    fn header_word(&self, at: usize) -> u32 {
        match at.checked_sub(self.groups.len() + 1) {
            None => self.groups.get(at).copied().unwrap_or(saturate(self.pieces.len() as u64)),
            Some(at) if at % 2 == 0 => self.pieces.get(at / 2).map_or(0, |it| it.column),
            Some(at) => self.header_words() + self.start_of(at / 2),
        }
    }

    /// Fills `out` with its words from the `first`.
    pub fn write(&self, bins: &SparseBins, first: usize, out: &mut [u32]) {
        let header_words = self.header_words() as usize;
        let (header, mut out) = out.split_at_mut(header_words.saturating_sub(first).min(out.len()));
        header.iter_mut().zip(first..).for_each(|(word, at)| *word = self.header_word(at));
        let (mut entry, first_row) =
            (first.saturating_sub(header_words), saturate(self.rows.start));
        let mut piece = self.pieces.partition_point(|it| it.start as usize <= entry) - 1;
        while !out.is_empty() {
            let len = out.len().min(self.start_of(piece + 1) as usize - entry);
            let origin = self.pieces[piece].origin + entry - self.pieces[piece].start as usize;
            let (rows, bins) = bins.entries(origin..origin + len);
            let words = out.split_off_mut(..len).unwrap_or_default();
            for ((word, row), &bin) in words.iter_mut().zip(rows).zip(bins) {
                *word = (row - first_row) << u8::BITS | u32::from(bin);
            }
            (entry, piece) = (entry + len, piece + 1);
        }
    }
}

/// Blocks of up to `most_words`: those of each of the `tiles`, the rare ones last. If there are rare
/// columns, all rows are one tile.
pub(super) fn lay_out(tiers: &Tiers<'_>, tiles: &[Tile], most_words: u64) -> Vec<Block> {
    let mut blocks = Vec::<Block>::new();
    let mut add = |rows: Tile, column: usize, span: Range<usize>| {
        let (is_rare, len) = (column >= tiers.first_rare(), saturate(span.len() as u64));
        let fits = |it: &mut Block| {
            (it.rows, it.is_rare) == (rows, is_rare)
                && u64::from(it.words.len + len + 3) <= most_words
        };
        let mut block = blocks.pop_if(fits).unwrap_or_else(|| Block {
            words: Tile { index: blocks.len() as u64, start: 0, len: 3 },
            rows,
            is_rare,
            groups: Vec::new(),
            pieces: Vec::new(),
        });
        let start = block.entries();
        let has_room =
            |&first: &u32| (start + len - block.start_of(first as usize)) as usize <= RARE_ENTRIES;
        if !(is_rare && block.groups.last().is_some_and(has_room)) {
            block.groups.push(saturate(block.pieces.len() as u64));
        }
        block.pieces.push(Piece { column: saturate(column as u64), start, origin: span.start });
        block.words.len = block.header_words() + start + len;
        blocks.push(block);
    };
    let step = PIECE_ENTRIES.min(host_index(most_words) - LEAST_HEADER);
    for &rows in tiles {
        for (column, shape) in tiers.columns.iter().enumerate().filter(|it| it.1.bins() > 0) {
            let span = tiers.bins.span_among(shape.source as usize, rows.range());
            span.clone()
                .step_by(step)
                .for_each(|at| add(rows, column, at..span.end.min(at + step)));
        }
    }
    blocks
}
