//! A model's trees packed for walking, in pages that each fit a buffer.
//!
//! A page is an array of four-word records. Indices count records from the page's start.
//!
//! | record | words |
//! |---|---|
//! | leaf | 0, the value's bits |
//! | numeric split | left child, code column, the last code that goes left, flags |
//! | categorical split | left child, code column, index of its set, flags and the set's length << 16 |
//! | set | one bit for each category that goes right |
//! | directory, at the end | for each tree: its root, its column of the results |
//!
//! For Shapley values each tree is followed by its pieces, and the directory lists those, as `paths.rs` describes.

use rayon::prelude::*;

use super::paths;
use crate::boost::encoding::encoder::MISSING_CODE;
use crate::boost::model::Model;
use crate::boost::model::derived::Derivation;
use crate::boost::model::tree::Tree;
use crate::device::tiles::{narrow, saturate};
use crate::{Result, host_memory};

pub(super) type Record = [u32; 4];

pub(super) const MISSING_RIGHT: u32 = 1;
pub(super) const CATEGORICAL: u32 = 2;
const SET_BITS: usize = 8 * size_of::<Record>();
/// Bounds an invocation's loops, which a software driver would otherwise cut short.
const MAX_PAGE_TREES: usize = 768;

/// What a walk finds for each row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Task {
    /// A sum for each output.
    Margins,
    /// A node for each tree.
    Leaves,
    /// A value for each output and player.
    Shap,
    /// A value for each output, player and player. A player has its Shapley value with itself, and the two
    /// orders of a pair sum to what the pair adds together.
    Interactions,
}

impl Task {
    pub fn takes_paths(self) -> bool {
        matches!(self, Self::Shap | Self::Interactions)
    }
}

pub(super) struct Page {
    pub records: Vec<Record>,
    pub first_entry: usize,
    /// Of the loops for one row, roughly.
    pub iterations: u64,
}

impl Page {
    pub fn directory(&self) -> &[Record] {
        &self.records[self.first_entry..]
    }
}

/// A tree that has its place in a page.
struct Placed<'t> {
    tree: &'t Tree,
    /// The output that it adds to; or for leaves, its number.
    column: usize,
    root: usize,
    len: usize,
}

#[inline]
pub(super) fn goes_right(
    records: &[Record],
    [_, column, test, flags]: Record,
    codes: &[u16],
) -> bool {
    let code = u32::from(codes[column as usize]);
    let is_missing = code == u32::from(MISSING_CODE);
    if flags & CATEGORICAL != 0 && !is_missing {
        return code < flags >> 16
            && records[test as usize..].as_flattened()[code as usize / 32] >> (code % 32) & 1 == 1;
    }
    (!is_missing & (code > test)) | (is_missing & (flags & MISSING_RIGHT != 0))
}

pub(super) struct Forest<'a> {
    pub model: &'a Model,
    pub task: Task,
    /// The signals that some tree tests, ascending. A row of codes has these alone.
    pub signals: Vec<usize>,
    /// For each signal of the model, its index in `signals`.
    indices: Vec<usize>,
    /// The features and combinations that they come from, ascending.
    pub players: Vec<usize>,
    /// For Shapley values, what each output's results are in.
    pub units: Vec<f64>,
}

fn player_of(model: &Model, signal: usize) -> usize {
    match model.signals().derived(signal) {
        Some(derived) if !matches!(derived.source, Derivation::Combination { .. }) => {
            derived.features()[0]
        }
        _ => signal,
    }
}

impl<'a> Forest<'a> {
    pub fn new(model: &'a Model, task: Task) -> Self {
        // Leaves mark a spare place, since a branch on them would be a guess.
        let count = model.signals().len();
        let mut used = vec![false; count + 1];
        for (&left, &signal) in model.trees().iter().flat_map(|it| it.left.iter().zip(&it.feature))
        {
            used[std::hint::select_unpredictable(left == 0, count, signal)] = true;
        }
        let signals: Vec<_> = (0..count).filter(|&signal| used[signal]).collect();
        let mut players: Vec<_> = signals.iter().map(|&signal| player_of(model, signal)).collect();
        players.sort_unstable();
        players.dedup();
        let mut indices = vec![0; used.len()];
        signals.iter().enumerate().for_each(|(index, &signal)| indices[signal] = index);
        let units = if task.takes_paths() { paths::units(model) } else { Vec::new() };
        Self { model, task, signals, indices, players, units }
    }

    /// The length of a row of results.
    pub fn width(&self) -> usize {
        match self.task {
            Task::Margins => self.model.outputs(),
            Task::Leaves => self.model.trees().len(),
            Task::Shap => self.model.outputs() * self.players.len().max(1),
            Task::Interactions => self.model.outputs() * self.players.len().max(1).pow(2),
        }
    }

    /// The players, if it finds interactions; or else 0.
    pub fn partners(&self) -> usize {
        if self.task == Task::Interactions { self.players.len() } else { 0 }
    }

    /// The length of a row of codes: whole words, and at least one.
    pub fn row_codes(&self) -> usize {
        self.signals.len().max(1).next_multiple_of(2)
    }

    pub fn row_bytes(&self) -> u64 {
        (self.row_codes() * size_of::<u16>() + self.width() * size_of::<f32>()) as u64
    }

    /// About what one core takes for one row, in seconds.
    pub fn row_seconds(&self) -> f64 {
        let of_tree = |tree: &Tree| match self.task {
            Task::Margins | Task::Leaves => 1.0 + (tree.left.len() as f64 / 128.0).min(30.0),
            Task::Shap => 4.0 * tree.left.len() as f64,
            Task::Interactions => 12.0 * tree.left.len() as f64,
        };
        let width = self.model.outputs() / self.model.trees_per_round();
        1e-9 * width as f64 * self.model.trees().iter().map(of_tree).sum::<f64>()
    }

    /// Its own records, and its entries in the directory.
    fn records_of(&self, tree: &Tree) -> [usize; 2] {
        let [pieces, entries] =
            if self.task.takes_paths() { paths::records_of(tree) } else { [0, 1] };
        [nodes_and_sets(tree) + pieces, entries]
    }

    /// The records of the smallest page that holds any one tree.
    pub fn largest_tree(&self) -> u64 {
        let lens = self.model.trees().iter().map(|tree| self.records_of(tree).iter().sum());
        lens.fold(2, usize::max) as u64
    }

    /// Pages of up to `capacity` records. Each output's trees come in the order of training, for
    /// margins after a lone leaf with the base margin, so a sum is the same however they are paged.
    pub fn pages(&self, capacity: u64) -> Result<Vec<Page>> {
        let mut all: Vec<_> = self.model.output_trees().collect();
        // The outputs of one tree end in the same leaf.
        all.dedup_by(|a, b| self.task == Task::Leaves && a.number == b.number);
        let margins = self.model.base_margins().iter().filter(|_| self.task == Task::Margins);
        let lone = |&margin| Tree { left: vec![0], value: vec![margin], ..Tree::default() };
        let bases = Vec::from_iter(margins.map(lone));
        let trees = all.iter().map(|it| (it.output, it.number, &*it.tree));
        let mut trees = Vec::from_iter((0..).zip(&bases).map(|it| (it.0, 0, it.1)).chain(trees));
        trees.sort_by_key(|it| it.0);

        let (mut pages, mut placed, mut root, mut listed) = (Vec::new(), Vec::new(), 0, 0);
        for (output, number, tree) in trees {
            let [len, entries] = self.records_of(tree);
            let is_full = placed.len() == MAX_PAGE_TREES && !self.task.takes_paths();
            if root > 0 && ((root + len + listed + entries) as u64 > capacity || is_full) {
                pages.push(std::mem::take(&mut placed));
                (root, listed) = (0, 0);
            }
            let column = if self.task == Task::Leaves { number } else { output };
            placed.push(Placed { tree, column, root, len });
            (root, listed) = (root + len, listed + entries);
        }
        pages.push(placed);
        pages.par_iter().map(|trees| self.page(trees)).collect()
    }

    fn page(&self, trees: &[Placed<'_>]) -> Result<Page> {
        let first_entry = trees.iter().map(|it| it.len).sum();
        // A short form gives an index 31 bits.
        narrow("records", 2 * first_entry)?;
        narrow("results", self.width())?;
        let mut records = host_memory::zeroed("trees", first_entry + trees.len())?;
        records.truncate(first_entry);
        let mut rest = &mut records[..];
        let rooms = Vec::from_iter(trees.iter().filter_map(|it| rest.split_off_mut(..it.len)));
        let entries: Vec<_> = trees.par_iter().zip(rooms).map(|it| self.pack(it.0, it.1)).collect();
        records.extend(entries.iter().flatten());
        let iterations =
            records[first_entry..].iter().map(|&[_, leaves, _, depth]| match self.task {
                Task::Margins | Task::Leaves => 4,
                Task::Shap => u64::from(4 * leaves),
                Task::Interactions => u64::from(leaves * (4 + depth)),
            });
        Ok(Page { iterations: iterations.sum(), records, first_entry })
    }

    /// Fills a tree's `room`, and returns its entries.
    fn pack(
        &self,
        &Placed { tree, column, root, .. }: &Placed<'_>,
        room: &mut [Record],
    ) -> Vec<Record> {
        let word = |number: usize| saturate(number as u64);
        let (records, for_pieces) = room.split_at_mut(nodes_and_sets(tree));
        let (signals, mut end) = (self.model.signals(), tree.left.len());
        records
            .iter_mut()
            .zip(&tree.value)
            .for_each(|(to, value)| *to = [0, value.to_bits(), 0, 0]);
        let mut sets = Vec::new();
        for set in &tree.category_sets {
            let words = records[end..].as_flattened_mut();
            set.iter().for_each(|code| words[code / 32] |= 1 << (code % 32));
            sets.push((root + end, CATEGORICAL | word(set_length(set)) << 16));
            end += set_length(set).div_ceil(SET_BITS);
        }
        for node in tree.splits() {
            let (signal, test) = (tree.feature[node], tree.test[node]);
            let (test, flags) = signals.categories(signal).map_or((test, 0), |_| sets[test]);
            let [left, column, test] =
                [root + tree.left[node], self.indices[signal], test].map(word);
            records[node] =
                [left, column, test, flags | (u32::from(tree.missing_right[node]) * MISSING_RIGHT)];
        }
        if !self.task.takes_paths() {
            return vec![[word(root), word(column), 0, 0]];
        }
        let index = |signal| self.players.partition_point(|&it| it < player_of(self.model, signal));
        let column_of = |signal| column * self.players.len() + index(signal);
        paths::pack(
            (tree, self.units[column]),
            (records, root),
            (for_pieces, root + end),
            column_of,
        )
    }
}

fn nodes_and_sets(tree: &Tree) -> usize {
    let sets = tree.category_sets.iter().map(|set| set_length(set).div_ceil(SET_BITS));
    tree.left.len() + sets.sum::<usize>()
}

fn set_length(set: &[usize]) -> usize {
    set.iter().max().map_or(0, |last| last + 1)
}
