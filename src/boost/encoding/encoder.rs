//! Turns a feature's raw values into codes. Training and prediction both read their input through it.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::ArrayRef;

use super::cut_search::CutSearch;
use super::feature::Feature;
use super::lookups::Lookups;
use super::nominal::{Nominal, WordLists};
use super::plane_search::Lane;
use super::tokens::Tokenizer;
use crate::data::{Chunk, ColumnKind, arrow};
use crate::{Result, Rows};

/// The 16-bit code of a missing value, or of a category that the feature does not know.
pub(crate) const MISSING_CODE: u16 = u16::MAX;
/// The most rows encoded at once. Their raw values stay in cache from one column to the next.
pub(crate) const BLOCK_ROWS: usize = 256;

/// For a numeric feature. Unlike an [`Encoder`] it builds no table, which pays where values are few.
#[inline]
pub(crate) fn code_of(feature: &Feature, value: f64) -> u16 {
    let (cuts, value) = (feature.cuts().unwrap_or_default(), feature.number(value));
    let code = u16::try_from(cuts.partition_point(|&cut| cut <= value));
    code.ok().filter(|_| !value.is_nan()).unwrap_or(MISSING_CODE)
}

pub(crate) struct Encoder<'a> {
    /// The column of the table.
    pub column: usize,
    pub feature: &'a Feature,
    /// Whether the table is a plain array.
    is_array: bool,
    search: OnceLock<CutSearch>,
    /// How the categories of all rows so far were found.
    lookups: Mutex<Lookups>,
    /// The column's latest dictionary, with the outcome for each value that has been looked up, or 0.
    outcomes: Mutex<Option<(ArrayRef, Arc<[AtomicU64]>)>>,
}

impl<'a> Encoder<'a> {
    pub fn new(feature: &'a Feature, column: usize, rows: &Rows<'_>) -> Self {
        let (search, lookups, outcomes) = Default::default();
        Self { column, feature, is_array: rows.is_matrix(), search, lookups, outcomes }
    }

    /// For a numeric feature, as a search of a whole plane needs it.
    pub fn lane(&self, missing_bin: u8) -> Option<Lane<'a>> {
        let cuts = self.feature.cuts().filter(|_| self.feature.missing().is_empty())?;
        Some(Lane { column: self.column, cuts, missing_bin })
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

    /// After all `rows`: refuses a column that cannot hold its feature's categories, and notes one
    /// whose values are mostly new.
    pub fn judge<'e>(encoders: impl IntoIterator<Item = &'e Self>, rows: &Rows<'_>) -> Result<()>
    where
        'a: 'e,
    {
        let mut judged = HashSet::new();
        for encoder in encoders.into_iter().filter(|it| judged.insert(it.column)) {
            let note = encoder.lookups().judge(encoder.feature, &rows.name())?;
            note.into_iter().for_each(|note| rows.note(&note));
        }
        Ok(())
    }

    fn lookups(&self) -> std::sync::MutexGuard<'_, Lookups> {
        self.lookups.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// For a numeric feature: writes the values of `rows` to the start of `values`.
    pub fn numbers(&self, chunk: &Chunk<'_>, rows: Range<usize>, values: &mut [f64]) {
        chunk.numbers(self.column, rows.clone(), values);
        if !self.feature.missing().is_empty() {
            values[..rows.len()].iter_mut().for_each(|it| *it = self.feature.number(*it));
        }
    }

    /// For a feature that trees test directly: writes the bins or categories of `rows` to the start
    /// of `codes`.
    pub fn encode(&self, chunk: &Chunk<'_>, rows: Range<usize>, codes: &mut [u16; BLOCK_ROWS]) {
        if let Some(cuts) = self.feature.cuts() {
            let search = self.search.get_or_init(|| CutSearch::new(cuts));
            let values = &mut [0.0; BLOCK_ROWS][..rows.len()];
            self.numbers(chunk, rows, values);
            return search.bins(values, MISSING_CODE, codes);
        }
        self.categories(chunk, rows.clone(), |row, index| {
            codes[row - rows.start] =
                index.and_then(|it| it.try_into().ok()).unwrap_or(MISSING_CODE);
        });
    }

    /// Calls `visit` with each of `rows` and its category, unless that counts as missing.
    fn categories(
        &self,
        chunk: &Chunk<'_>,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, Option<u32>),
    ) {
        let mut lookups = Lookups::default();
        for start in rows.clone().step_by(BLOCK_ROWS) {
            let rows = start..rows.end.min(start + BLOCK_ROWS);
            if let Some(values) = chunk.dictionary(self.column) {
                self.by_keys((chunk, values), rows, &mut lookups, &mut visit);
            } else if !self.by_numbers(chunk, rows.clone(), &mut lookups, &mut visit) {
                chunk.texts(self.column, rows, |row, text| {
                    visit(row, lookups.find(self.feature, text, self.is_array));
                });
            }
        }
        self.lookups().merge(lookups);
    }

    /// For a block of a column that has a dictionary of `values`.
    fn by_keys(
        &self,
        (chunk, values): (&Chunk<'_>, &ArrayRef),
        rows: Range<usize>,
        lookups: &mut Lookups,
        visit: &mut impl FnMut(usize, Option<u32>),
    ) {
        let outcomes = {
            let mut latest = self.outcomes.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            latest.take_if(|it| !Arc::ptr_eq(&it.0, values));
            let fresh = || (values.clone(), (0..values.len()).map(|_| AtomicU64::new(0)).collect());
            latest.get_or_insert_with(fresh).1.clone()
        };
        let (mut keys, mut scratch) = ([0; BLOCK_ROWS], String::new());
        chunk.keys(self.column, rows.clone(), &mut keys);
        for (row, key) in rows.zip(keys) {
            let outcome = |known: &AtomicU64| match known.load(Relaxed) {
                0 => {
                    let outcome =
                        Lookups::outcome(self.feature, arrow::text(values, key, &mut scratch));
                    known.store(outcome, Relaxed);
                    outcome
                }
                outcome => outcome,
            };
            visit(row, outcomes.get(key).map(outcome).and_then(|it| lookups.repeat(it)));
        }
    }

    /// For a block of small whole numbers, which need not be spelled. Returns whether it is one.
    fn by_numbers(
        &self,
        chunk: &Chunk<'_>,
        rows: Range<usize>,
        lookups: &mut Lookups,
        visit: &mut impl FnMut(usize, Option<u32>),
    ) -> bool {
        let is_plain = self.feature.missing().is_empty() && !self.feature.has_codes();
        let (Some(names), mut numbers) = (self.feature.dictionary(), [0; BLOCK_ROWS]) else {
            return false;
        };
        if !is_plain || !chunk.small_numbers(self.column, rows.clone(), &mut numbers) {
            return false;
        }
        let (known, mut scratch) = (names.by_small_number(), String::new());
        let mut found = 0;
        for (row, number) in rows.zip(numbers) {
            let index = known.get(number as usize).copied().filter(|&it| it < names.count());
            found += usize::from(index.is_some());
            // Another spelling may still find it.
            visit(
                row,
                index.or_else(|| {
                    lookups.find(
                        self.feature,
                        chunk.text(self.column, row, &mut scratch),
                        self.is_array,
                    )
                }),
            );
        }
        lookups.merge(Lookups::of_known(found));
        true
    }

    /// For a feature that signals are derived from.
    pub fn nominal(&self, chunk: &Chunk<'_>, rows: Range<usize>) -> Nominal {
        let Some(names) = self.feature.dictionary().filter(|_| self.feature.words().is_none())
        else {
            let (mut lists, mut tokenizer) = (WordLists::default(), Tokenizer::default());
            chunk
                .texts(self.column, rows, |_, text| lists.push(self.feature, text, &mut tokenizer));
            return lists.finish();
        };
        let (mut indices, unknown) = (Vec::with_capacity(rows.len()), names.count());
        self.categories(chunk, rows, |_, index| indices.push(index.unwrap_or(unknown)));
        Nominal::Categories(indices.into())
    }
}
