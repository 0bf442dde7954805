//! A model's trees packed for walking, in pages that each fit a buffer.
//!
//! A page is an array of four-word records. Places count records from the page's start.
//!
//! | record | words |
//! |---|---|
//! | leaf | 0, the value's bits |
//! | numeric split | left child, code column, the last code that goes left, flags |
//! | categorical split | left child, code column, place of its set, flags and the set's length << 16 |
//! | set | one bit for each category that goes right |
//! | directory, at the end | for each tree: its root, its output |

use crate::Result;
use crate::boost::Model;
use crate::boost::model::Tree;
use crate::device::tiles::narrow;

pub(super) type Record = [u32; 4];

pub(super) const MISSING_RIGHT: u32 = 1;
pub(super) const CATEGORICAL: u32 = 2;
const SET_BITS: usize = 8 * size_of::<Record>();
/// Bounds an invocation's loops, which a software driver would otherwise cut short.
const MAX_PAGE_TREES: usize = 1024;

#[derive(Default)]
pub(super) struct Page {
    pub records: Vec<Record>,
    /// Where the directory starts.
    pub directory: usize,
}

impl Page {
    pub fn entries(&self) -> &[Record] {
        &self.records[self.directory..]
    }

    /// Appends the directory.
    fn close(mut self, entries: &mut Vec<Record>) -> Self {
        self.directory = self.records.len();
        self.records.append(entries);
        self
    }
}

pub(super) struct Forest<'a> {
    model: &'a Model,
    /// The features that some tree tests. A row of codes has these alone.
    pub features: Vec<usize>,
}

impl<'a> Forest<'a> {
    pub fn new(model: &'a Model) -> Self {
        let mut used = vec![false; model.features().len()];
        for tree in model.trees() {
            tree.splits().for_each(|node| used[tree.feature[node]] = true);
        }
        Self { model, features: (0..used.len()).filter(|&feature| used[feature]).collect() }
    }

    pub fn outputs(&self) -> usize {
        self.model.base_margins().len()
    }

    /// The length of a row of codes: whole words, and at least one.
    pub fn row_codes(&self) -> usize {
        self.features.len().max(1).next_multiple_of(2)
    }

    /// The records of the smallest page that holds any one tree.
    pub fn largest_tree(&self) -> u64 {
        self.model.trees().iter().map(records_of).max().unwrap_or(0).max(2) as u64
    }

    /// Pages of up to `capacity` records. Each output's trees come in the order of training,
    /// after a lone leaf with its base margin, so the sum is the same however they are paged.
    pub fn pages(&self, capacity: u64) -> Result<Vec<Page>> {
        let (mut pages, mut page, mut entries) = (Vec::new(), Page::default(), Vec::new());
        for (output, &margin) in (0..).zip(self.model.base_margins()) {
            let base = Tree { left: vec![0], value: vec![margin], ..Tree::default() };
            let trees = self.model.trees().iter().skip(output as usize).step_by(self.outputs());
            for tree in [&base].into_iter().chain(trees) {
                let records = page.records.len() + entries.len() + records_of(tree);
                if !entries.is_empty()
                    && (records as u64 > capacity || entries.len() == MAX_PAGE_TREES)
                {
                    pages.push(std::mem::take(&mut page).close(&mut entries));
                }
                entries.push([narrow("records", page.records.len())?, output, 0, 0]);
                self.pack(tree, &mut page.records)?;
            }
        }
        pages.push(page.close(&mut entries));
        Ok(pages)
    }

    fn pack(&self, tree: &Tree, records: &mut Vec<Record>) -> Result<()> {
        let root = records.len();
        records.extend(tree.value.iter().map(|value| [0, value.to_bits(), 0, 0]));
        for node in tree.splits() {
            let (feature, mut test) = (tree.feature[node], tree.test[node]);
            let mut flags = u32::from(tree.missing_right[node]) * MISSING_RIGHT;
            if self.model.features()[feature].categories().is_some() {
                let set = &tree.category_sets[test];
                test = records.len();
                flags = CATEGORICAL | narrow("categories", set_length(set))? << 16;
                records.resize(test + set_length(set).div_ceil(SET_BITS), [0; 4]);
                let words = records[test..].as_flattened_mut();
                set.iter().for_each(|code| words[code / 32] |= 1 << (code % 32));
            }
            let column = self.features.partition_point(|&other| other < feature);
            let [left, column, test] =
                [root + tree.left[node], column, test].map(|place| narrow("records", place));
            records[root + node] = [left?, column?, test?, flags];
        }
        Ok(())
    }
}

fn set_length(set: &[usize]) -> usize {
    set.iter().max().map_or(0, |last| last + 1)
}

/// With its entry in the directory.
fn records_of(tree: &Tree) -> usize {
    1 + tree.left.len()
        + tree.category_sets.iter().map(|set| set_length(set).div_ceil(SET_BITS)).sum::<usize>()
}
