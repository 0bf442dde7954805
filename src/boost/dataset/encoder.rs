//! Turns a feature's raw values into codes. Training and prediction both read their input through it.

use std::ops::Range;
use std::sync::OnceLock;

use super::cut_search::CutSearch;
use super::nominal::Nominal;
use super::plane_search::Lane;
use crate::boost::{Feature, words};
use crate::data::{Chunk, ColumnKind};

/// The 16-bit code of a missing value, or of a category that the feature does not know.
pub(crate) const MISSING_CODE: u16 = u16::MAX;
/// The most rows encoded at once. Their raw values stay in cache from one column to the next.
pub(crate) const BLOCK_ROWS: usize = 256;

pub(crate) struct Encoder<'a> {
    /// The column of the table.
    pub column: usize,
    feature: &'a Feature,
    search: OnceLock<CutSearch>,
}

impl<'a> Encoder<'a> {
    pub fn new(feature: &'a Feature, column: usize) -> Self {
        Self { column, feature, search: OnceLock::new() }
    }

    /// For a numeric feature, as a search of a whole plane needs it.
    pub fn lane(&self, missing_bin: u8) -> Option<Lane<'a>> {
        Some(Lane { column: self.column, cuts: self.feature.cuts()?, missing_bin })
    }

    /// How each of a table's `columns` must be read for these encoders.
    pub fn wanted<'e>(
        encoders: impl IntoIterator<Item = &'e Self>,
        columns: usize,
    ) -> Vec<Option<ColumnKind>>
    where
        'a: 'e,
    {
        let mut wanted = vec![None; columns];
        encoders.into_iter().for_each(|it| wanted[it.column] = Some(it.feature.kind()));
        wanted
    }

    /// For a feature that trees test directly: writes the bins or categories of `rows` to the start
    /// of `codes`.
    pub fn encode(&self, chunk: &Chunk<'_>, rows: Range<usize>, codes: &mut [u16; BLOCK_ROWS]) {
        if let Some(cuts) = self.feature.cuts() {
            let search = self.search.get_or_init(|| CutSearch::new(cuts));
            let values = &mut [0.0; BLOCK_ROWS][..rows.len()];
            chunk.numbers(self.column, rows, values);
            return search.bins(values, MISSING_CODE, codes);
        }
        chunk.texts(self.column, rows.clone(), |row, text| {
            let place = self.feature.subset_place(text).and_then(|place| place.try_into().ok());
            codes[row - rows.start] = place.unwrap_or(MISSING_CODE);
        });
    }

    /// For a feature that signals are derived from.
    pub fn nominal(&self, chunk: &Chunk<'_>, rows: Range<usize>) -> Nominal {
        let (mut nominal, mut numbers) = (Nominal::empty(self.feature), [0; BLOCK_ROWS]);
        if let (Nominal::Categories(places), Some(names)) =
            (&mut nominal, self.feature.dictionary())
            && rows.len() <= BLOCK_ROWS
            && chunk.small_numbers(self.column, rows.clone(), &mut numbers)
        {
            let (known, unknown) = (names.by_small_number(), names.count());
            let place = |&number: &u32| known.get(number as usize).copied().unwrap_or(unknown);
            places.extend(numbers[..rows.len()].iter().map(place));
            return nominal;
        }
        let mut tokenizer = words::Tokenizer::default();
        chunk.texts(self.column, rows, |_, text| nominal.push(self.feature, text, &mut tokenizer));
        nominal
    }
}
