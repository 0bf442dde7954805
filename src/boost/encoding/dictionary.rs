//! A list of names that can be searched.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::likeness::{self, KEYS};
use crate::data::{Chunk, markers};
use crate::device::tiles::saturate;

/// Clones share the names and their indices, each of which is built when it is first needed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Dictionary {
    names: Arc<[String]>,
    #[serde(skip)]
    indices: Arc<Indices>,
}

#[derive(Debug, Default)]
struct Indices {
    places: OnceLock<HashMap<Box<str>, u32>>,
    /// For each of the [`KEYS`], the names that are not their own key; `None` where several share one.
    by_key: [OnceLock<HashMap<String, Option<u32>>>; KEYS.len()],
    numbered: OnceLock<Vec<u32>>,
    has_number: OnceLock<bool>,
}

impl Dictionary {
    pub fn new(names: impl IntoIterator<Item = String>) -> Self {
        Self { names: names.into_iter().collect(), indices: Arc::default() }
    }

    pub fn count(&self) -> u32 {
        saturate(self.names.len() as u64)
    }

    fn places(&self) -> &HashMap<Box<str>, u32> {
        self.indices
            .places
            .get_or_init(|| self.names.iter().map(|it| it.as_str().into()).zip(0..).collect())
    }

    pub fn repeats_a_name(&self) -> bool {
        self.places().len() < self.names.len()
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.places().get(name).copied()
    }

    /// The category that is spelled so, or else the only one that is [alike](likeness).
    pub fn category(&self, text: &str) -> Option<u32> {
        self.find(text).or_else(|| self.alike(text)).or_else(|| self.same_truth(text))
    }

    fn alike(&self, text: &str) -> Option<u32> {
        for (key_of, index) in KEYS.into_iter().zip(&self.indices.by_key) {
            let index = index.get_or_init(|| {
                let mut index = HashMap::default();
                let keys = self.iter().zip(0..).map(|(name, place)| (name, key_of(name), place));
                for (_, key, place) in keys.filter(|it| *it.0 != it.1) {
                    index.entry(key).and_modify(|it| *it = None).or_insert(Some(place));
                }
                index
            });
            let key = key_of(text);
            let place = match (self.find(&key), index.get(&key)) {
                (None, None) => continue,
                (Some(place), None) | (None, Some(&Some(place))) => place,
                _ => return None,
            };
            return likeness::agree(text, &self[place as usize]).then_some(place);
        }
        None
    }

    /// Between just two truths, `yes` finds `true`. A letter finds no other letter: `N` is not `F`.
    fn same_truth(&self, text: &str) -> Option<u32> {
        let truth = |name: &str| Some(markers::truth(name.as_bytes())?.0);
        let [a, b] = &self[..] else { return None };
        let index = match [truth(a)?, truth(b)?].map(|it| Some(it) == truth(text)) {
            [true, false] => 0,
            [false, true] => 1,
            _ => return None,
        };
        (text.len() > 1 || self[index as usize].len() > 1).then_some(index)
    }

    /// Whether any name is a number.
    pub fn has_number(&self) -> bool {
        *self.indices.has_number.get_or_init(|| self.iter().any(|it| likeness::is_number(it)))
    }

    /// The category of each small number, or [`Self::count`]; as is that of any past the end.
    pub fn by_small_number(&self) -> &[u32] {
        self.indices.numbered.get_or_init(|| {
            let mut places = Vec::new();
            let [_, loose_key] = KEYS;
            let number = |name: &String| name.parse().or_else(|_| loose_key(name).parse()).ok();
            for number in
                self.iter().filter_map(number).filter(|&it: &u32| it < Chunk::SMALL_NUMBERS)
            {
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
