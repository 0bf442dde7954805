//! What the survey keeps of one column of a sparse table.
//!
//! Nearly every rare column has values that the sample misses. So the survey notes all that binning
//! would find, and the cuts are settled before the table is read again.

use crate::boost::collective::share::sorted;
use crate::boost::encoding::feature::is_listed;

/// The most features in a task, since a few neighbours may have most of the entries.
pub(super) const TASK_FEATURES: usize = 16;

#[derive(Default)]
pub(super) struct ColumnEntries {
    pub len: u64,
    /// The entries in rows with a weight. The rest is of those rows alone.
    pub weighted: u64,
    /// The different values, ascending. If there are more than bins, it has just enough to show that.
    pub values: Vec<f64>,
    pub has_missing: bool,
}

impl ColumnEntries {
    /// `missing` are the numbers that stand for a missing value. It keeps no value beyond the `most`.
    pub fn add(&mut self, values: impl Iterator<Item = f64>, missing: &[f64], most: usize) {
        let mut known = self.values.len();
        for value in values {
            self.weighted += 1;
            if value.is_nan() || is_listed(missing, value) {
                self.has_missing = true;
            } else if known < most && !self.has(known, value) {
                self.values.push(value);
                if self.values.len() >= most.max(known + 16).min(2 * known + 256) {
                    known = self.sort();
                }
            }
        }
        if known < self.values.len() {
            self.sort();
        }
    }

    fn has(&self, known: usize, value: f64) -> bool {
        let known = &self.values[..known];
        known.get(known.partition_point(|&it| it < value)) == Some(&value)
    }

    fn sort(&mut self) -> usize {
        self.values = sorted(&self.values);
        self.values.dedup();
        self.values.len()
    }
}
