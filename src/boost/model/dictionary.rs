//! A list of names that can be searched.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::data::{Chunk, words};
use crate::device::tiles::saturate;

/// Clones share the names and their index, which is built at the first search.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Dictionary {
    names: Arc<[String]>,
    #[serde(skip)]
    places: Arc<OnceLock<HashMap<Box<str>, u32>>>,
    #[serde(skip)]
    numbered: Arc<OnceLock<Vec<u32>>>,
}

impl Dictionary {
    pub fn new(names: impl IntoIterator<Item = String>) -> Self {
        Self {
            names: names.into_iter().collect(),
            places: Arc::default(),
            numbered: Arc::default(),
        }
    }

    pub fn count(&self) -> u32 {
        saturate(self.names.len() as u64)
    }

    fn places(&self) -> &HashMap<Box<str>, u32> {
        self.places
            .get_or_init(|| self.names.iter().map(|it| it.as_str().into()).zip(0..).collect())
    }

    pub fn repeats_a_name(&self) -> bool {
        self.places().len() < self.names.len()
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.places().get(name).copied()
    }

    /// Data frames write the whole number 7 as `7.0` once its column has a missing value, so either
    /// spelling finds the other, unless both are categories. The same goes for `True` and `true`.
    pub fn category(&self, text: &str) -> Option<u32> {
        self.find(text).or_else(|| {
            if let Some((value, spelling)) = words::truth(text.as_bytes()) {
                // `N` is not `F` beside `M`.
                let is_truth = |name: &String| words::truth(name.as_bytes()).is_some();
                let are_truths = self.len() == 2 && self.iter().all(is_truth);
                let alike = &words::TRUTHS[usize::from(value)];
                let alike = if are_truths { alike } else { &alike[..3] };
                return alike.get(spelling).and_then(|_| alike.iter().find_map(|it| self.find(it)));
            }
            let whole = text.strip_suffix(".0").unwrap_or(text);
            whole.parse::<i64>().ok()?;
            self.find(whole).or_else(|| self.find(&format!("{whole}.0")))
        })
    }

    /// The category of each small number, or [`Self::count`]; as is that of any past the end.
    pub fn by_small_number(&self) -> &[u32] {
        self.numbered.get_or_init(|| {
            let mut places = Vec::new();
            let numbers =
                self.iter().filter_map(|it| it.trim_end_matches(".0").parse::<u32>().ok());
            for number in numbers.filter(|&number| number < Chunk::SMALL_NUMBERS) {
                places.resize(places.len().max(number as usize + 1), self.count());
                places[number as usize] =
                    self.category(&number.to_string()).unwrap_or(self.count());
            }
            places
        })
    }
}

impl std::ops::Deref for Dictionary {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.names
    }
}

impl PartialEq for Dictionary {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.names, &other.names) || self.names == other.names
    }
}
