//! How large a table starts, how full it gets, and whether it grows.

use crate::{Error, Result};

/// The settings of a [`HashSet`](crate::HashSet) or [`HashMap`](crate::HashMap).
///
/// ```
/// use tilewise::hash::TableOptions;
/// use tilewise::{Device, HashSet};
///
/// let options = TableOptions::new().capacity(2).load_factor(0.8).fixed(true);
/// let mut set = HashSet::<u32>::with_options(&Device::auto()?, options)?;
/// assert!(set.insert(&[1, 2, 3]).is_err());
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct TableOptions {
    pub(super) capacity: u64,
    pub(super) load_factor: f64,
    pub(super) fixed: bool,
}

impl Default for TableOptions {
    fn default() -> Self {
        Self { capacity: 0, load_factor: 0.5, fixed: false }
    }
}

impl TableOptions {
    /// A small table that grows, at a load factor of 0.5.
    pub fn new() -> Self {
        Self::default()
    }

    /// The keys that it holds before it grows.
    pub fn capacity(self, capacity: u64) -> Self {
        Self { capacity, ..self }
    }

    /// The share of its slots that are taken at capacity, from 0.05 to 0.9. A higher one saves
    /// memory and costs time, most of all in looking for absent keys.
    pub fn load_factor(self, load_factor: f64) -> Self {
        Self { load_factor, ..self }
    }

    /// Whether a key beyond the capacity is an [`Error::Full`], in place of growth.
    pub fn fixed(self, is_fixed: bool) -> Self {
        Self { fixed: is_fixed, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let valid = (0.05..=0.9).contains(&self.load_factor);
        Error::require(valid, "load_factor", "from 0.05 to 0.9", self.load_factor)
    }
}
