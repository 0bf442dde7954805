//! The categories or words of many rows, from which signals are derived.

use super::feature::{Coding, Feature};
use super::tokens::{Tokenizer, composed};
use crate::Result;
use crate::host_memory::{SpillBudget, Store};

#[derive(Default)]
pub(crate) enum Nominal {
    /// For a feature that has no such form, or is not needed.
    #[default]
    Absent,
    /// An index for each row. Missing and unknown values have the index after the last category.
    Categories(Store<u32>),
    /// For each row, the end of its different words in `words`, where they ascend.
    Words { ends: Store<usize>, words: Store<u16> },
}

/// The words of some rows of a text, as they are read.
#[derive(Default)]
pub(crate) struct WordLists {
    ends: Vec<usize>,
    words: Vec<u16>,
}

impl WordLists {
    pub fn push(&mut self, feature: &Feature, text: Option<&str>, tokenizer: &mut Tokenizer) {
        let text = text.unwrap_or_default();
        let text = if feature.is_composed() { composed(text) } else { text.into() };
        if let Some(names) = feature.dictionary() {
            self.words.extend(tokenizer.known_words(&text, names));
        }
        self.ends.push(self.words.len());
    }

    pub fn finish(self) -> Nominal {
        Nominal::Words { ends: self.ends.into(), words: self.words.into() }
    }
}

impl Nominal {
    /// Room for so many rows, if the feature's bins do not stand for it.
    pub fn zeroed(feature: &Feature, rows: usize, budget: &SpillBudget) -> Result<Self> {
        Ok(match feature.coding() {
            Coding::ManyCategories(_) => Self::Categories(budget.zeroed("categories", rows)?),
            Coding::Words(_) => {
                Self::Words { ends: budget.zeroed("words", rows)?, words: Vec::new().into() }
            }
            Coding::Cuts(_) | Coding::Categories(_) => Self::Absent,
        })
    }

    /// Makes the rows of the text `later` those from `first`. All rows before that must be written.
    pub fn write_words(&mut self, first: usize, later: &Self, budget: &SpillBudget) -> Result<()> {
        if let (Self::Words { ends, words }, Self::Words { ends: more_ends, words: more }) =
            (self, later)
        {
            let start = first.checked_sub(1).map_or(0, |before| ends[before]);
            budget.lengthen("words", words, start + more.len())?;
            words[start..][..more.len()].copy_from_slice(more);
            ends[first..].iter_mut().zip(more_ends.iter()).for_each(|(to, end)| *to = start + end);
        }
        Ok(())
    }

    pub fn select(&self, rows: &[usize], budget: &SpillBudget) -> Result<Self> {
        Ok(match self {
            Self::Absent => Self::Absent,
            Self::Categories(all) => Self::Categories(budget.select("categories", all, rows)?),
            Self::Words { .. } => {
                let len = rows.iter().map(|&row| self.words(row).len()).sum();
                let (mut ends, mut words) =
                    (budget.zeroed("words", rows.len())?, budget.zeroed("words", len)?);
                let mut start = 0;
                for (end, own) in ends.iter_mut().zip(rows.iter().map(|&row| self.words(row))) {
                    *end = start + own.len();
                    words[std::mem::replace(&mut start, *end)..*end].copy_from_slice(own);
                }
                Self::Words { ends, words }
            }
        })
    }

    pub fn categories(&self) -> &[u32] {
        if let Self::Categories(indices) = self { indices } else { &[] }
    }

    pub fn categories_mut(&mut self) -> &mut [u32] {
        if let Self::Categories(indices) = self { indices } else { &mut [] }
    }

    pub fn words(&self, row: usize) -> &[u16] {
        let Self::Words { ends, words } = self else { return &[] };
        &words[row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]]
    }
}
