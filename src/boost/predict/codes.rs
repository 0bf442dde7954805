//! Turns a table's rows into the codes of the signals that a forest tests.

use std::ops::Range;

use rayon::prelude::*;

use super::forest::Forest;
use crate::boost::encoding::cut_search::CutSearch;
use crate::boost::encoding::encoder::{BLOCK_ROWS, Encoder, MISSING_CODE, code_of};
use crate::boost::encoding::feature::find_features;
use crate::boost::encoding::matrix::PLANE_COLUMNS;
use crate::boost::encoding::plane_search::{PlaneBlock, PlaneSearch};
use crate::boost::model::derived::Derived;
use crate::data::{Chunk, ColumnKind, Entries};
use crate::device::tiles::Tile;
use crate::vectors::vectorised;
use crate::{Result, Rows};

pub(super) struct Coder<'a> {
    row_codes: usize,
    /// A row has the codes of these features, and then of these derived signals.
    direct: Vec<Encoder<'a>>,
    derived: Vec<(&'a Derived, CutSearch)>,
    /// A search for each sixteen of the features.
    searches: Vec<PlaneSearch>,
    /// The features that derived signals come from, ascending, and their encoders.
    sources: Vec<usize>,
    source_encoders: Vec<Encoder<'a>>,
}

/// The codes of one tile, which a walker has made where it wants them.
pub(super) struct Codes<'a> {
    rows: Range<usize>,
    row_codes: usize,
    encode: Box<EncodeBlock<'a>>,
}

type EncodeBlock<'a> = dyn Fn(Range<usize>, &mut [u16]) + Send + Sync + 'a;

impl Codes<'_> {
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// Fills `codes` with whole rows, from the tile's row `first`.
    pub fn fill(&self, first: usize, codes: &mut [u16]) {
        let firsts = (self.rows.start + first..).step_by(BLOCK_ROWS);
        for (first, block) in firsts.zip(codes.chunks_mut(BLOCK_ROWS * self.row_codes)) {
            (self.encode)(first..first + block.len() / self.row_codes, block);
        }
    }

    /// The same from the tile's code `first`, wherever in a row the `codes` begin and end.
    pub fn fill_from(&self, first: usize, codes: &mut [u16]) {
        let row_codes = self.row_codes;
        let (row, skipped) = (first / row_codes, first % row_codes);
        let len = (skipped + codes.len()).next_multiple_of(row_codes);
        if len == codes.len() {
            return self.fill(row, codes);
        }
        let mut whole = vec![0; len];
        self.fill(row, &mut whole);
        codes.copy_from_slice(&whole[skipped..][..codes.len()]);
    }
}

impl<'a> Coder<'a> {
    pub fn new(forest: &Forest<'a>, rows: &Rows<'_>) -> Result<Self> {
        let signals = forest.model.signals();
        let indices =
            find_features(signals.features, forest.model.target(), rows, &rows.columns())?;
        let encoder =
            |&feature: &usize| Encoder::new(&signals.features[feature], indices[feature], rows);
        let derived = forest.signals.iter().filter_map(|&signal| signals.derived(signal));
        let mut sources: Vec<_> = derived.clone().flat_map(Derived::features).copied().collect();
        sources.sort_unstable();
        sources.dedup();
        let direct: Vec<_> =
            forest.signals.iter().filter(|&&it| it < indices.len()).map(encoder).collect();
        let search = |plane: &[Encoder<'_>]| PlaneSearch::new(plane.iter().map(|it| it.lane(0)));
        Ok(Self {
            row_codes: forest.row_codes(),
            searches: direct.par_chunks(PLANE_COLUMNS).map(search).collect(),
            direct,
            derived: derived.map(|it| (it, CutSearch::new(&it.cuts))).collect(),
            source_encoders: sources.iter().map(encoder).collect(),
            sources,
        })
    }

    /// How each of the table's `columns` must be read.
    pub fn wanted(&self, columns: usize) -> Vec<Option<ColumnKind>> {
        Encoder::wanted(self.direct.iter().chain(&self.source_encoders), columns)
    }

    /// Once all `rows` are encoded, says whether their categories were the model's.
    pub fn judge(&self, rows: &Rows<'_>) -> Result<()> {
        Encoder::judge(self.direct.iter().chain(&self.source_encoders), rows)
    }

    /// `tile` counts rows from the chunk's start.
    pub fn codes<'c>(&'c self, chunk: &'c Chunk<'_>, tile: Tile) -> Codes<'c> {
        let is_numeric = || self.direct.iter().all(|it| it.feature.cuts().is_some());
        let entries = chunk.entries().filter(|_| self.derived.is_empty() && is_numeric());
        let absent = |entries: &Entries| {
            Vec::from_iter(self.direct.iter().map(|it| code_of(it.feature, entries.absent())))
        };
        let entries = entries.map(|it| (it, absent(it)));
        let encode = move |rows, block: &mut [u16]| match &entries {
            Some((entries, absent)) => self.encode_entries(entries, absent, rows, block),
            None => self.encode_block(chunk, rows, block),
        };
        Codes { rows: tile.range(), row_codes: self.row_codes, encode: Box::new(encode) }
    }

    /// `absent` has the codes of a row without entries.
    fn encode_entries(
        &self,
        entries: &Entries,
        absent: &[u16],
        rows: Range<usize>,
        block: &mut [u16],
    ) {
        for row in block.chunks_exact_mut(self.row_codes) {
            row[..absent.len()].copy_from_slice(absent);
        }
        for (index, encoder) in self.direct.iter().enumerate() {
            let (listed, values) = entries.column(encoder.column);
            let before = |row: usize| listed.partition_point(|&it| (it as usize) < row);
            for at in before(rows.start)..before(rows.end) {
                let row = listed[at] as usize - rows.start;
                block[row * self.row_codes + index] = code_of(encoder.feature, values[at]);
            }
        }
    }

    fn encode_block(&self, chunk: &Chunk<'_>, rows: Range<usize>, block: &mut [u16]) {
        let (mut column, mut plane) = ([0; BLOCK_ROWS], PlaneBlock::new(rows.len()));
        for (first, search) in (0..).step_by(PLANE_COLUMNS).zip(&self.searches) {
            search.run(chunk, rows.clone(), &mut plane);
            let found = plane.bins.iter().zip(&plane.values);
            vectorised!(for (row, (bins, values)) in
                block.chunks_exact_mut(self.row_codes).zip(found)
            {
                let mut codes = [0; PLANE_COLUMNS];
                for (lane, code) in codes.iter_mut().enumerate() {
                    // A branch here would be a guess wherever many values are missing.
                    *code =
                        u16::from(bins[lane]) | (u16::from(values[lane].is_nan()) * MISSING_CODE);
                }
                match row[first..].first_chunk_mut() {
                    Some(whole) => *whole = codes,
                    None => row[first..].copy_from_slice(&codes[..self.row_codes - first]),
                }
            });
        }
        let mut put = |index: usize, column: &[u16]| {
            block
                .chunks_exact_mut(self.row_codes)
                .zip(column)
                .for_each(|(row, &code)| row[index] = code);
        };
        for (index, encoder) in self.direct.iter().enumerate() {
            if !self.searches[index / PLANE_COLUMNS].serves(index % PLANE_COLUMNS) {
                encoder.encode(chunk, rows.clone(), &mut column);
                put(index, &column);
            }
        }
        let nominals: Vec<_> =
            self.source_encoders.iter().map(|it| it.nominal(chunk, rows.clone())).collect();
        let nominal = |feature| &nominals[self.sources.partition_point(|&other| other < feature)];
        for (index, (derived, search)) in (self.direct.len()..).zip(&self.derived) {
            let values: Vec<_> = (0..rows.len()).map(|row| derived.value(nominal, row)).collect();
            search.bins(&values, MISSING_CODE, &mut column);
            put(index, &column);
        }
    }
}
