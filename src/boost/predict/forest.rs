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
//! For Shapley values there is no directory, and each tree is followed by its paths.

use super::paths;
use crate::Result;
use crate::boost::model::Model;
use crate::boost::model::derived::Derivation;
use crate::boost::model::tree::Tree;
use crate::device::tiles::narrow;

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

/// The directory entries or paths that one dispatch serves.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub first_record: u32,
    pub last_record: u32,
    pub count: u32,
    /// Of an invocation's loops, roughly.
    pub iterations: u64,
}

#[derive(Default)]
pub(super) struct Page {
    pub records: Vec<Record>,
    pub runs: Vec<Run>,
}

impl Page {
    /// For each tree of the run, its root and its column of the results.
    pub fn directory(&self, run: Run) -> &[Record] {
        &self.records[run.first_record as usize..=run.last_record as usize]
    }

    /// Appends the directory, if there is one.
    fn close(mut self, entries: &mut Vec<Record>) -> Result<Self> {
        if !entries.is_empty() {
            let (first_record, count) =
                (narrow("records", self.records.len())?, narrow("trees", entries.len())?);
            let (last_record, iterations) = (first_record + count - 1, 4 * u64::from(count));
            self.runs.push(Run { first_record, last_record, count, iterations });
            self.records.append(entries);
        }
        Ok(self)
    }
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
        let mut used = vec![false; model.signals().len()];
        for tree in model.trees() {
            tree.splits().for_each(|node| used[tree.feature[node]] = true);
        }
        let signals: Vec<_> = (0..used.len()).filter(|&signal| used[signal]).collect();
        let mut players: Vec<_> = signals.iter().map(|&signal| player_of(model, signal)).collect();
        players.sort_unstable();
        players.dedup();
        let mut indices = vec![0; used.len()];
        signals.iter().enumerate().for_each(|(index, &signal)| indices[signal] = index);
        Self { model, task, signals, indices, players }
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
            Task::Shap => 10.0 * tree.left.len() as f64,
            Task::Interactions => 40.0 * tree.left.len() as f64,
        };
        let width = self.model.outputs() / self.model.trees_per_round();
        1e-9 * width as f64 * self.model.trees().iter().map(of_tree).sum::<f64>()
    }

    /// With its entry in the directory, or its paths.
    fn records_of(&self, tree: &Tree) -> usize {
        let sets = tree.category_sets.iter().map(|set| set_length(set).div_ceil(SET_BITS));
        tree.left.len()
            + sets.sum::<usize>()
            + if self.task.takes_paths() { paths::records_of(tree) } else { 1 }
    }

    /// The records of the smallest page that holds any one tree.
    pub fn largest_tree(&self) -> u64 {
        self.model.trees().iter().map(|tree| self.records_of(tree)).max().unwrap_or(0).max(2) as u64
    }

    /// Pages of up to `capacity` records. Each output's trees come in the order of training, for
    /// margins after a lone leaf with the base margin, so a sum is the same however they are paged.
    pub fn pages(&self, capacity: u64) -> Result<Vec<Page>> {
        let (mut pages, mut page, mut entries) = (Vec::new(), Page::default(), Vec::new());
        let mut all: Vec<_> = self.model.output_trees().collect();
        // The outputs of one tree end in the same leaf.
        all.dedup_by(|a, b| self.task == Task::Leaves && a.number == b.number);
        all.sort_by_key(|it| it.output);
        let mut by_output = all.chunk_by(|a, b| a.output == b.output);
        for (output, &margin) in self.model.base_margins().iter().enumerate() {
            let base = Tree { left: vec![0], value: vec![margin], ..Tree::default() };
            let trees = by_output.next().into_iter().flatten().map(|it| (it.number, &*it.tree));
            for (number, tree) in
                (self.task == Task::Margins).then_some((0, &base)).into_iter().chain(trees)
            {
                let records = page.records.len() + entries.len() + self.records_of(tree);
                if !page.records.is_empty()
                    && (records as u64 > capacity || entries.len() == MAX_PAGE_TREES)
                {
                    pages.push(std::mem::take(&mut page).close(&mut entries)?);
                }
                let root = page.records.len();
                self.pack(tree, &mut page.records)?;
                if self.task.takes_paths() {
                    let index = |signal| {
                        self.players.partition_point(|&it| it < player_of(self.model, signal))
                    };
                    paths::pack(
                        tree,
                        (root, self.task == Task::Interactions),
                        |signal| output * self.players.len() + index(signal),
                        &mut page,
                    )?;
                } else {
                    let column = if self.task == Task::Leaves { number } else { output };
                    entries.push([narrow("records", root)?, narrow("trees", column)?, 0, 0]);
                }
            }
        }
        pages.push(page.close(&mut entries)?);
        Ok(pages)
    }

    fn pack(&self, tree: &Tree, records: &mut Vec<Record>) -> Result<()> {
        let root = records.len();
        records.extend(tree.value.iter().map(|value| [0, value.to_bits(), 0, 0]));
        for node in tree.splits() {
            let (feature, mut test) = (tree.feature[node], tree.test[node]);
            let mut flags = u32::from(tree.missing_right[node]) * MISSING_RIGHT;
            if self.model.signals().categories(feature).is_some() {
                let set = &tree.category_sets[test];
                test = records.len();
                flags |= CATEGORICAL | narrow("categories", set_length(set))? << 16;
                records.resize(test + set_length(set).div_ceil(SET_BITS), [0; 4]);
                let words = records[test..].as_flattened_mut();
                set.iter().for_each(|code| words[code / 32] |= 1 << (code % 32));
            }
            let [left, column, test] = [root + tree.left[node], self.indices[feature], test];
            let narrowed = |index: usize| narrow("records", index);
            records[root + node] = [narrowed(left)?, narrowed(column)?, narrowed(test)?, flags];
        }
        Ok(())
    }
}

fn set_length(set: &[usize]) -> usize {
    set.iter().max().map_or(0, |last| last + 1)
}
