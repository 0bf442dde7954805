//! Finds values among a feature's categories, and judges a column by how many were found.

use num_traits::AsPrimitive;

use super::feature::Feature;
use super::likeness;
use crate::data::markers::is_missing_marker;
use crate::{Error, Result, text};

/// Counts the values that are not missing.
#[derive(Default)]
pub(crate) struct Lookups {
    known: u64,
    new_numbers: u64,
    new_words: u64,
}

impl Lookups {
    pub fn of_known(known: usize) -> Self {
        Self { known: known as u64, ..Self::default() }
    }

    /// What [`Self::find`] gives and counts for one value, in one word that is not 0.
    pub fn outcome(feature: &Feature, text: Option<&str>) -> u64 {
        let mut own = Self::default();
        let index = own.find(feature, text, false).map_or(0, |it| u64::from(it) + 1);
        index << 4 | 8 | own.known << 2 | own.new_numbers << 1 | own.new_words
    }

    /// Does what the search with that `outcome` did.
    #[inline]
    pub fn repeat(&mut self, outcome: u64) -> Option<u32> {
        self.known += outcome >> 2 & 1;
        self.new_numbers += outcome >> 1 & 1;
        self.new_words += outcome & 1;
        (outcome >> 4).checked_sub(1).map(crate::device::tiles::saturate)
    }

    pub fn merge(&mut self, other: Self) {
        self.known += other.known;
        self.new_numbers += other.new_numbers;
        self.new_words += other.new_words;
    }

    /// A value's category, or `None` if it counts as missing. A code that is in no subset has the
    /// index after the last category.
    #[inline]
    pub fn find(&mut self, feature: &Feature, text: Option<&str>, is_array: bool) -> Option<u32> {
        let (names, text) = (feature.dictionary()?, text?);
        if !feature.missing().is_empty() && text.parse().is_ok_and(|it| feature.number(it).is_nan())
        {
            return None;
        }
        if feature.is_open() || (is_array && feature.has_codes()) {
            return self.find_code(feature, text, names.count());
        }
        let index = names.category(text);
        match index {
            Some(_) => self.known += 1,
            None => self.count_new(text),
        }
        index
    }

    /// As XGBoost reads a code: without its fraction, and in no subset if it is out of range.
    fn find_code(&mut self, feature: &Feature, text: &str, count: u32) -> Option<u32> {
        let Some(code) = text.trim().parse().ok().filter(|it: &f64| !it.is_nan()) else {
            self.count_new(text);
            return None;
        };
        let is_listed = (0.0..f64::from(count)).contains(&code);
        *if is_listed || feature.is_open() { &mut self.known } else { &mut self.new_numbers } += 1;
        Some(if is_listed { code.as_() } else { count })
    }

    fn count_new(&mut self, text: &str) {
        if likeness::is_number(text) {
            self.new_numbers += 1;
        } else if !is_missing_marker(text.trim()) {
            self.new_words += 1;
        }
    }

    /// An error if the column of `table` cannot be of this feature, or a note if most of it is new.
    pub fn judge(&self, feature: &Feature, table: &str) -> Result<Option<String>> {
        let (name, new) = (feature.name(), self.new_numbers + self.new_words);
        let Some(names) = feature.dictionary().filter(|it| new > 0 && !it.is_empty()) else {
            return Ok(None);
        };
        if feature.is_open() {
            return Err(needs_codes(name, table));
        }
        if feature.has_codes() && self.new_words > 0 && !names.iter().all(|it| it.is_ascii()) {
            return Err(Error::Data(format!(
                "the column {name:?} of {table} has categories that the model lacks, perhaps since \
                 XGBoost garbles names outside ASCII; give their codes, in an array"
            )));
        }
        if self.known + self.new_words == 0 && !names.has_number() {
            return Err(Error::Data(format!(
                "the column {name:?} of {table} has numbers, but in training it had categories such \
                 as {}; give the categories themselves, not their codes",
                text::list(&names[..names.len().min(3)])
            )));
        }
        Ok((new > self.known).then(|| {
            format!(
                "in the column {name:?} of {table}, {} of {} values are categories that training \
                 did not see, so the model knows nothing of them",
                text::count(new),
                text::count(new + self.known)
            )
        }))
    }
}

pub(super) fn needs_codes(name: &str, table: &str) -> Error {
    Error::Data(format!(
        "the column {name:?} of {table} has named categories, but XGBoost or LightGBM saved this \
         model with their codes alone; give the codes that it was trained on"
    ))
}
