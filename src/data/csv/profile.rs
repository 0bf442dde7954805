//! What the first reading of a file learns about a column.

use std::collections::HashSet;

use super::cell::Cell;

const FEW_VALUES: usize = 100;

#[derive(Debug)]
pub(super) struct Profile {
    pub name: String,
    /// Its place in a record.
    pub field: usize,
    numbers: u64,
    words: u64,
    /// The different cells, until there are more than a few.
    values: HashSet<String>,
}

impl Profile {
    pub fn new(field: usize, name: &str) -> Self {
        Self { name: name.into(), field, numbers: 0, words: 0, values: HashSet::new() }
    }

    pub fn add(&mut self, text: &str) {
        match Cell::of(text) {
            Cell::Missing => {}
            Cell::Number(_) | Cell::Formatted => self.numbers += 1,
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
