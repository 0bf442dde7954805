//! Turns a feature's values into 16-bit codes: bins for numbers, places for categories.
//! Training and prediction both read their input through it.

use std::collections::HashMap;
use std::ops::Range;

use super::cut_search::CutSearch;
use crate::boost::Feature;
use crate::data::{Chunk, ColumnKind};

/// The code of a missing value, or of a category that the feature does not know.
pub(crate) const MISSING_CODE: u16 = u16::MAX;
/// The most rows encoded at once. Their raw values stay in cache from one column to the next.
pub(crate) const BLOCK_ROWS: usize = 256;

pub(crate) struct Encoder<'a> {
    /// The column of the table.
    pub column: usize,
    lookup: Lookup<'a>,
}

enum Lookup<'a> {
    Cuts(Box<CutSearch>),
    Categories(HashMap<&'a str, u16>),
}

impl<'a> Encoder<'a> {
    pub fn new(feature: &'a Feature, column: usize) -> Self {
        let lookup = match feature.categories() {
            Some(categories) => {
                Lookup::Categories(categories.iter().map(String::as_str).zip(0..).collect())
            }
            None => Lookup::Cuts(Box::new(CutSearch::new(feature.cuts().unwrap_or_default()))),
        };
        Self { column, lookup }
    }

    /// How each of a table's `columns` must be read for these encoders.
    pub fn wanted(encoders: &[Self], columns: usize) -> Vec<Option<ColumnKind>> {
        let mut wanted = vec![None; columns];
        for encoder in encoders {
            wanted[encoder.column] = Some(match encoder.lookup {
                Lookup::Cuts(_) => ColumnKind::Number,
                Lookup::Categories(_) => ColumnKind::Text,
            });
        }
        wanted
    }

    /// Writes the codes of `rows` to the start of `codes`.
    pub fn encode(&self, chunk: &Chunk<'_>, rows: Range<usize>, codes: &mut [u16; BLOCK_ROWS]) {
        match &self.lookup {
            Lookup::Cuts(search) => {
                let values = &mut [0.0; BLOCK_ROWS][..rows.len()];
                chunk.numbers(self.column, rows, values);
                search.bins(values, MISSING_CODE, codes);
            }
            Lookup::Categories(places) => {
                let mut scratch = String::new();
                for (row, code) in rows.zip(codes) {
                    let place = chunk
                        .text(self.column, row, &mut scratch)
                        .and_then(|text| find(places, text));
                    *code = place.unwrap_or(MISSING_CODE);
                }
            }
        }
    }
}

/// Data frames write the whole number 7 as `7.0` once its column has a missing value, so either
/// spelling finds the other, unless both are categories.
fn find(places: &HashMap<&str, u16>, text: &str) -> Option<u16> {
    places
        .get(text)
        .or_else(|| {
            let whole = text.strip_suffix(".0").unwrap_or(text);
            whole.parse::<i64>().ok()?;
            places.get(whole).or_else(|| places.get(format!("{whole}.0").as_str()))
        })
        .copied()
}
