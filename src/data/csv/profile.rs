//! What the first reading of a file learns about a column.

use std::collections::HashSet;

use super::builder::Reading;
use super::cell::Cell;
use crate::data::FEW_VALUES;

#[derive(Debug)]
pub(super) struct Profile {
    pub name: String,
    /// Its place in a record.
    pub field: usize,
    numbers: u64,
    words: u64,
    /// The narrowest reading that loses nothing so far.
    exact: Reading,
    /// Some integer has more digits than a float keeps.
    long_integers: bool,
    /// The different cells, until there are more than a few.
    values: HashSet<String>,
}

impl Profile {
    pub fn new(field: usize, name: &str) -> Self {
        Self {
            name: name.into(),
            field,
            numbers: 0,
            words: 0,
            exact: Reading::Integers,
            long_integers: false,
            values: HashSet::new(),
        }
    }

    pub fn add(&mut self, text: &str) {
        if self.exact != Reading::Texts {
            self.exact = self.exact.max(Reading::exact(text));
            self.long_integers |=
                text.len() > 15 && text.parse::<i64>().is_ok_and(|it| it.unsigned_abs() > 1 << 53);
        }
        match Cell::of(text) {
            Cell::Missing => {}
            Cell::Number | Cell::Formatted => self.numbers += 1,
            Cell::Word => self.words += 1,
        }
        if self.values.len() <= FEW_VALUES && !self.values.contains(text) {
            self.values.insert(text.into());
        }
    }

    /// A few stray words leave a column numeric, so that they are reported instead of quietly
    /// turning every number into a category.
    pub fn is_numeric(&self) -> bool {
        self.numbers >= 4 * self.words
    }

    pub fn exact_reading(&self) -> Reading {
        // With no number to stand among, `NA` and `None` are words.
        let lossy = self.numbers == 0 || (self.exact == Reading::Floats && self.long_integers);
        if lossy { Reading::Texts } else { self.exact }
    }

    pub fn few_values(&self) -> Option<Vec<&str>> {
        // Among words, `NA` is a word like any other.
        let is_missing = |text: &str| {
            text.is_empty() || (self.is_numeric() && matches!(Cell::of(text), Cell::Missing))
        };
        let mut values: Vec<_> =
            self.values.iter().map(String::as_str).filter(|text| !is_missing(text)).collect();
        values.sort_unstable();
        (self.values.len() <= FEW_VALUES).then_some(values)
    }
}
