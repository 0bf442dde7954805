//! The categories or words of many rows, from which signals are derived.

use rayon::prelude::*;

use super::feature::{Coding, Feature};
use super::tokens::{Tokenizer, composed};

#[derive(Clone, Default)]
pub(crate) enum Nominal {
    /// For a feature that has no such form, or is not needed.
    #[default]
    Absent,
    /// An index for each row. Missing and unknown values have the index after the last category.
    Categories(Vec<u32>),
    /// For each row, the end of its different words in `words`, where they ascend.
    Words { ends: Vec<usize>, words: Vec<u16> },
}

impl Nominal {
    pub fn empty(feature: &Feature) -> Self {
        match feature.coding() {
            Coding::Cuts(_) => Self::Absent,
            Coding::Words(_) => Self::Words { ends: Vec::new(), words: Vec::new() },
            _ => Self::Categories(Vec::new()),
        }
    }

    /// Adds a row of a text, or a row with no category.
    pub fn push_text(&mut self, feature: &Feature, text: Option<&str>, tokenizer: &mut Tokenizer) {
        let Some(names) = feature.dictionary() else { return };
        match self {
            Self::Absent => {}
            Self::Categories(indices) => indices.push(names.count()),
            Self::Words { ends, words } => {
                let text = text.unwrap_or_default();
                let text = if feature.is_composed() { composed(text) } else { text.into() };
                words.extend(tokenizer.known_words(&text, names));
                ends.push(words.len());
            }
        }
    }

    pub fn append(&mut self, later: Self) {
        match (self, later) {
            (Self::Categories(indices), Self::Categories(more)) => indices.extend(more),
            (Self::Words { ends, words }, Self::Words { ends: more_ends, words: more }) => {
                ends.extend(more_ends.into_iter().map(|end| end + words.len()));
                words.extend(more);
            }
            _ => {}
        }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Absent => Self::Absent,
            Self::Categories(all) => Self::Categories(rows.par_iter().map(|&it| all[it]).collect()),
            Self::Words { .. } => {
                let mut words = Vec::new();
                let ends = rows.iter().map(|&row| {
                    words.extend(self.words(row));
                    words.len()
                });
                Self::Words { ends: ends.collect(), words }
            }
        }
    }

    pub fn categories(&self) -> &[u32] {
        if let Self::Categories(indices) = self { indices } else { &[] }
    }

    pub fn words(&self, row: usize) -> &[u16] {
        let Self::Words { ends, words } = self else { return &[] };
        &words[row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]]
    }
}
