//! Turns a table's rows into the codes of the signals that a forest tests.

use std::ops::Range;

use rayon::prelude::*;

use super::forest::Forest;
use crate::boost::dataset::cut_search::CutSearch;
use crate::boost::dataset::encoder::{BLOCK_ROWS, Encoder, MISSING_CODE};
use crate::boost::model::{Derived, find_features};
use crate::data::{Chunk, ColumnKind};
use crate::device::tiles::Tile;
use crate::{Result, Rows};

pub(super) struct Coder<'a> {
    row_codes: usize,
    /// A row has the codes of these features, and then of these derived signals.
    direct: Vec<Encoder<'a>>,
    derived: Vec<(&'a Derived, CutSearch)>,
    /// The features that those come from, ascending, and their encoders.
    sources: Vec<usize>,
    source_encoders: Vec<Encoder<'a>>,
}

impl<'a> Coder<'a> {
    pub fn new(forest: &Forest<'a>, rows: &Rows<'_>) -> Result<Self> {
        let signals = forest.model.signals();
        let places = find_features(signals.features, rows, &rows.columns())?;
        let encoder = |&feature: &usize| Encoder::new(&signals.features[feature], places[feature]);
        let derived = forest.signals.iter().filter_map(|&signal| signals.derived(signal));
        let mut sources: Vec<_> = derived.clone().flat_map(Derived::features).copied().collect();
        sources.sort_unstable();
        sources.dedup();
        Ok(Self {
            row_codes: forest.row_codes(),
            direct: forest.signals.iter().filter(|&&it| it < places.len()).map(encoder).collect(),
            derived: derived.map(|it| (it, CutSearch::new(&it.cuts))).collect(),
            source_encoders: sources.iter().map(encoder).collect(),
            sources,
        })
    }

    /// How each of the table's `columns` must be read.
    pub fn wanted(&self, columns: usize) -> Vec<Option<ColumnKind>> {
        Encoder::wanted(self.direct.iter().chain(&self.source_encoders), columns)
    }

    /// `tile` counts rows from the chunk's start.
    pub fn encode(&self, chunk: &Chunk<'_>, tile: Tile, codes: &mut Vec<u16>) {
        codes.resize(tile.len as usize * self.row_codes, 0);
        codes.par_chunks_mut(BLOCK_ROWS * self.row_codes).enumerate().for_each(|(index, block)| {
            let first = tile.range().start + index * BLOCK_ROWS;
            self.encode_block(chunk, first..first + block.len() / self.row_codes, block);
        });
    }

    fn encode_block(&self, chunk: &Chunk<'_>, rows: Range<usize>, block: &mut [u16]) {
        let mut column = [0; BLOCK_ROWS];
        let mut put = |place: usize, column: &[u16]| {
            block
                .chunks_exact_mut(self.row_codes)
                .zip(column)
                .for_each(|(row, &code)| row[place] = code);
        };
        for (place, encoder) in self.direct.iter().enumerate() {
            encoder.encode(chunk, rows.clone(), &mut column);
            put(place, &column);
        }
        let nominals: Vec<_> =
            self.source_encoders.iter().map(|it| it.nominal(chunk, rows.clone())).collect();
        let nominal = |feature| &nominals[self.sources.partition_point(|&other| other < feature)];
        for (place, (derived, search)) in (self.direct.len()..).zip(&self.derived) {
            let values: Vec<_> = (0..rows.len()).map(|row| derived.value(nominal, row)).collect();
            search.bins(&values, MISSING_CODE, &mut column);
            put(place, &column);
        }
    }
}
