//! A data set as one job sees it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::Array2;

use super::labels;
use super::statistics::Ordered;
use super::survival::{self, Events};
use crate::boost::collective::share::weight_of;
use crate::boost::dataset::Dataset;
use crate::boost::encoding::cut_search::CutSearch;
use crate::boost::encoding::encoder::{BLOCK_ROWS, MISSING_CODE};
use crate::boost::encoding::matrix::{BinMatrix, ByteColumn, PLANE_COLUMNS, SLAB_COLUMNS};
use crate::boost::encoding::stored::TableBins;
use crate::boost::loss::metric::EvalMetric;
use crate::boost::loss::objective::{Objective, Task};
use crate::boost::loss::rank::MAX_QUERY_ROWS;
use crate::boost::model::Origin;
use crate::boost::model::derived::{Derivation, Derived};
use crate::boost::model::format::Contents;
use crate::boost::model::settings::Settings;
use crate::data::single;
use crate::device::tiles::{Tile, Tiling, saturate};
use crate::host_memory::{SpillBudget, Store};
use crate::{Error, Result, text};

pub(crate) struct Table<'a> {
    pub data: &'a Dataset,
    /// The data set's, and then those of the derived signals.
    pub columns: Vec<ByteColumn>,
    /// If there are derived signals: the bins from the data set's last slab that is not full.
    tail: Option<BinMatrix>,
    /// If there is one, labels and margins are counted from it and from the rows' base margins.
    origin: Option<Origin>,
    pub labels: Store<f32>,
    /// Those of further targets, or what completes the times of a survival objective.
    pub more_labels: Vec<Store<f32>>,
    /// Empty unless the objective is Cox's.
    pub events: Events,
    /// The labels that outputs are compared with.
    label_columns: usize,
    /// In place of the data set's, if classes have weights.
    weights: Option<Store<f32>>,
    /// Where each query starts and the last ends, if the job ranks.
    pub queries: Option<&'a [usize]>,
    /// The rows in each of two classes, if their AUC is wanted and is a plain count of pairs.
    pub class_rows: Option<[u64; 2]>,
    /// Whether the PR-AUC is wanted, for which the margins of both are sorted.
    pub ranks_both_classes: bool,
    /// Over all workers: that of the rows, and that of the queries.
    total_weight: f64,
    query_weight: f64,
}

impl<'a> Table<'a> {
    pub fn new(data: &'a Dataset, model: &Contents, ranks: bool) -> Result<Self> {
        let (origin, weights) = (model.origin, data.sides.weights.as_deref());
        let offset = |row| offset(origin, data, row);
        let objective = model.settings.objective;
        let mut labels = labels::encode(objective, data, &model.classes, offset)?;
        let (more_labels, label_columns) = match objective.definition().task {
            Task::Survival => (vec![survival::second_labels(objective, data, &mut labels)?], 1),
            _ => (labels::encode_more(objective, data)?, data.targets()),
        };
        let mut table = Self {
            data,
            columns: data.columns.clone(),
            tail: None,
            origin,
            total_weight: labels::class_totals(data.team(), &labels, weights, 0)?[0],
            labels,
            more_labels,
            events: Events::default(),
            label_columns,
            weights: None,
            queries: None,
            class_rows: None,
            ranks_both_classes: false,
            query_weight: 0.0,
        };
        if ranks {
            labels::require_relevances(data, &table.labels)?;
            let starts = checked_queries(data)?;
            Error::require(
                data.targets() == 1,
                "the number of targets",
                "1 in queries",
                data.targets(),
            )?;
            let weight = |query: usize| {
                let rows = starts[query]..starts[query + 1];
                (
                    0,
                    rows.clone().map(|row| f64::from(data.weight(row))).sum::<f64>()
                        / rows.len() as f64,
                )
            };
            table.query_weight = labels::sums(data.team(), starts.len() - 1, 1, weight)?[0];
            table.queries = Some(starts);
        }
        if objective == Objective::Cox {
            table.events = Events::of(&table)?;
        }
        Ok(table)
    }

    pub fn label_columns(&self) -> usize {
        self.label_columns
    }

    /// The column that an output is compared with. Classes and quantiles share one.
    pub fn label_column(&self, output: u32) -> u32 {
        if self.label_columns > 1 { output } else { 0 }
    }

    pub fn labels_at(&self, column: usize) -> &[f32] {
        column.checked_sub(1).map_or(&self.labels, |index| &self.more_labels[index])
    }

    /// A row's label or prediction in the caller's terms.
    pub fn restored(&self, row: usize, value: f32) -> f64 {
        f64::from(value) + offset(self.origin, self.data, row)
    }

    /// Over the rows of all workers that have a weight.
    pub fn weighted_sum(&self, term: impl Fn(usize) -> f64 + Sync) -> Result<f64> {
        let term = |row| {
            (0, if self.weight(row) > 0.0 { f64::from(self.weight(row)) * term(row) } else { 0.0 })
        };
        Ok(labels::sums(self.data.team(), self.labels.len(), 1, term)?[0])
    }

    pub fn label_variance(&self, column: usize) -> Result<f64> {
        let label = |row: usize| self.restored(row, self.labels_at(column)[row]);
        let mean = self.weighted_sum(label)? / self.total_weight;
        let variance = self.weighted_sum(|row| (label(row) - mean).powi(2))? / self.total_weight;
        // Equal labels leave only the rounding of their mean.
        Ok(if variance > 1e-28 * mean * mean { variance } else { 0.0 })
    }

    /// Over all workers.
    pub fn class_totals(&self, classes: usize) -> Result<Vec<f64>> {
        labels::class_totals(self.data.team(), &self.labels, self.weights(), classes)
    }

    pub fn weigh_classes(&mut self, settings: &Settings, classes: &[String]) -> Result<()> {
        if settings.class_weights.is_empty() && !settings.balance_classes {
            return Ok(());
        }
        let totals = self.class_totals(classes.len())?;
        let even_share = self.total_weight / classes.len() as f64;
        let balanced = |total: f64| if settings.balance_classes { even_share / total } else { 1.0 };
        let mut factors: Vec<_> = totals.into_iter().map(balanced).collect();
        for (class, weight) in &settings.class_weights {
            let Some(index) = labels::find_class(classes, class) else {
                let classes = text::list(classes);
                return Err(Error::Data(format!(
                    "there is no class {class:?} to weight among {classes}"
                )));
            };
            factors[index] *= f64::from(*weight);
        }
        let weigh = |row| {
            let factor = factors[labels::class_index(self.labels[row])];
            let weight = single(f64::from(self.weight(row)) * factor);
            if weight >= f32::MIN_POSITIVE { weight.min(f32::MAX) } else { 0.0 }
        };
        self.weights = Some(self.spill_budget().filled("weights", self.labels.len(), weigh)?);
        self.total_weight = self.class_totals(0)?[0];
        match self.total_weight > 0.0 {
            true => Ok(()),
            false => Err(Error::Data("the class weights leave every row with weight 0".into())),
        }
    }

    /// Adds signals with the values that a prediction would give them, and then `ordered` ones.
    pub fn add_signals(&mut self, applied: &[Derived], ordered: &[Ordered]) -> Result<()> {
        if applied.is_empty() && ordered.is_empty() {
            return Ok(());
        }
        let (data, mut searches) = (self.data, Vec::new());
        let is_needed = |feature| applied.iter().any(|it| it.features().contains(&feature));
        let nominal =
            |it| if is_needed(it) { data.nominal(it) } else { Ok(data.nominals[it].clone()) };
        let nominals = (0..data.features.len()).map(nominal).collect::<Result<Vec<_>>>()?;
        let fill = |index: usize, rows: Range<usize>, values: &mut [f64]| match applied.get(index) {
            Some(derived) => values
                .iter_mut()
                .zip(rows)
                .for_each(|(to, row)| *to = derived.value(|it| &*nominals[it], row)),
            None => ordered[index - applied.len()].values(rows, values),
        };
        let derived = applied.iter().chain(ordered.iter().map(|it| &it.derived));
        for (signal, derived) in (data.features.len()..).zip(derived) {
            self.columns.extend(ByteColumn::numeric(signal, derived.cuts.len(), true));
            searches.push(CutSearch::new(&derived.cuts));
        }
        let first = data.columns.len() / SLAB_COLUMNS * SLAB_COLUMNS;
        let mut tail =
            BinMatrix::zeroed(data.len(), self.columns.len() - first, &data.spill_budget)?;
        // Fresh signals for words are 0 in most rows, so they are set from each row's few words.
        let fresh_word = |column: &ByteColumn| {
            let index = column.signal.checked_sub(data.features.len() + applied.len())?;
            let Derivation::Word { feature, word } = ordered[index].derived.source else {
                return None;
            };
            Some((feature, usize::from(word)))
        };
        let mut word_columns = BTreeMap::<usize, Vec<Option<usize>>>::new();
        for (index, column) in self.columns.iter().enumerate() {
            if let Some((feature, word)) = fresh_word(column) {
                let columns = word_columns.entry(feature).or_default();
                columns.resize(columns.len().max(word + 1), None);
                columns[word] = Some(index - first);
            }
        }
        tail.fill(0..data.len(), |rows, block| {
            let (mut values, mut codes) = ([0.0; BLOCK_ROWS], [0; BLOCK_ROWS]);
            let own = data.bins.matrix().view();
            for (index, plane) in (first / PLANE_COLUMNS..own.planes()).enumerate() {
                block.fill_plane(index, own.plane(plane, rows.clone()));
            }
            for (&feature, columns) in &word_columns {
                for (at, row) in rows.clone().enumerate() {
                    let words = data.nominals[feature].words(row).iter();
                    words
                        .filter_map(|&word| *columns.get(usize::from(word))?)
                        .for_each(|it| block.set(it, at, 1));
                }
            }
            let others = self.columns.iter().enumerate().filter(|it| fresh_word(it.1).is_none());
            for (index, column) in others.skip(data.columns.len()) {
                let derived = column.signal - data.features.len();
                fill(derived, rows.clone(), &mut values);
                searches[derived].bins(&values[..rows.len()], MISSING_CODE, &mut codes);
                block.fill(index - first, column.bins_of(&codes));
            }
        });
        self.tail = Some(tail);
        Ok(())
    }

    pub fn rows(&self) -> u64 {
        self.data.len() as u64
    }

    pub fn bins(&self) -> TableBins<'_> {
        match &self.tail {
            Some(tail) => TableBins::Dense(
                self.data.bins.matrix().with_tail(self.data.columns.len() / SLAB_COLUMNS, tail),
            ),
            None => self.data.bins.view(),
        }
    }

    pub fn weights(&self) -> Option<&[f32]> {
        self.weights.as_deref().or(self.data.sides.weights.as_deref())
    }

    /// For all that grows with the rows.
    pub fn spill_budget(&self) -> &'a SpillBudget {
        &self.data.spill_budget
    }

    pub fn weight(&self, row: usize) -> f32 {
        weight_of(self.weights(), row)
    }

    /// Those that the margins start from: none, or one array for each output.
    pub fn base_margins(&self) -> &[Store<f64>] {
        if self.origin.is_none() { &self.data.sides.base_margins } else { &[] }
    }

    /// Refuses a `function` of the caller, which gets f32, if that would blur the labels.
    pub fn require_single(&self, function: &str) -> Result<()> {
        match self.origin {
            _ if !self.more_labels.is_empty() => Err(Error::Data(format!(
                "{function} gets one label for each row, so it serves neither several targets nor survival"
            ))),
            Some(Origin { fits_f32: false, .. }) => Err(Error::Data(format!(
                "{} lies too far from 0 for the 32-bit floats that {function} gets; subtract {} from it",
                self.data.describe_target(),
                self.data.sides.label_scale.centre
            ))),
            _ => Ok(()),
        }
    }

    /// Makes `margins` those that a caller's function expects, and returns the labels likewise.
    pub fn for_caller(&self, margins: &mut Array2<f32>) -> Cow<'_, [f32]> {
        if self.origin.is_none() {
            return self.labels[..].into();
        }
        let restored = |row, value: f32| single(self.restored(row, value));
        margins.indexed_iter_mut().for_each(|((row, _), it)| *it = restored(row, *it));
        self.labels.iter().enumerate().map(|(row, &label)| restored(row, label)).collect()
    }

    /// The weights in the unit that they were given in.
    pub fn weights_for_caller(&self) -> Option<Vec<f32>> {
        let given = |&weight: &f32| single(f64::from(weight) * self.data.sides.weight_unit);
        Some(self.weights()?.iter().map(given).collect())
    }

    /// Over all workers.
    pub fn weight_sum(&self) -> f64 {
        self.total_weight
    }

    /// A tile's first margins: all rows of output 0, then all of output 1, and so on.
    pub fn first_margins(&self, tile: Tile, constants: &[f32]) -> Vec<f32> {
        let offset = |row: usize, output: usize| {
            self.base_margins().get(output).map_or(0.0, |all| single(all[row]))
        };
        let outputs = constants.iter().enumerate();
        outputs
            .flat_map(|(at, constant)| tile.range().map(move |row| offset(row, at) + constant))
            .collect()
    }

    /// What a metric's sum is divided by.
    pub fn total_weight(&self, metric: EvalMetric) -> f64 {
        if metric.needs_queries() { self.query_weight } else { self.total_weight }
    }

    /// For rows that cut no query.
    pub fn queries_in(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let starts = self.queries.unwrap_or_default();
        let starts = &starts[starts.partition_point(|&start| start < rows.start)..];
        starts.windows(2).map(|it| it[0]..it[1]).take_while(move |query| query.end <= rows.end)
    }

    /// The fewest rows that a tile must be able to hold.
    pub fn longest_query(&self) -> u64 {
        self.queries_in(0..self.data.len()).map(|query| query.len() as u64).max().unwrap_or(1)
    }

    /// A bound on the rows of [`Self::tiles`].
    pub fn longest_tile(&self, per_tile: u64) -> u64 {
        match self.queries {
            Some(_) => per_tile.max(self.longest_query()).min(self.rows()),
            None => self.tilings(per_tile).map(|it| it.1.per_tile().into()).fold(1, u64::max),
        }
    }

    /// Each with its first row. In a tile, the rows' numbers in the whole table do not jump.
    fn tilings(&self, per_tile: u64) -> impl Iterator<Item = (u64, Tiling)> {
        let tiling = move |rows: usize| Tiling::by_length(rows as u64, per_tile).balanced();
        self.data.share.runs().map(move |run| (run.start as u64, tiling(run.len())))
    }

    /// The number of a tile's first row in the whole table, which random numbers follow.
    pub fn first_number(&self, tile: Tile) -> u64 {
        self.data.share.number(tile.range().start)
    }

    /// Tiles of up to `per_tile` rows, or of one query if that is longer. None cuts a query.
    pub fn tiles(&self, per_tile: u64) -> Vec<Tile> {
        let Some(starts) = self.queries else {
            let tiles = self.tilings(per_tile).flat_map(|(first, tiling)| {
                tiling.tiles().map(move |tile| Tile { start: first + tile.start, ..tile })
            });
            return tiles.zip(0..).map(|(tile, index)| Tile { index, ..tile }).collect();
        };
        let mut tiles = Vec::new();
        for run in self.data.share.runs() {
            let [first, last] =
                [run.start, run.end].map(|row| starts.partition_point(|&it| it < row));
            let mut rest = &starts[first..=last];
            while let [start, _, ..] = *rest {
                let queries =
                    rest.partition_point(|&end| (end - start) as u64 <= per_tile).max(2) - 1;
                let len = saturate((rest[queries] - start) as u64);
                tiles.push(Tile { index: tiles.len() as u64, start: start as u64, len });
                rest = &rest[queries..];
            }
        }
        tiles
    }
}

/// What a row's label and margin are counted from.
fn offset(origin: Option<Origin>, data: &Dataset, row: usize) -> f64 {
    let start = || data.sides.base_margins.first().map_or(0.0, |all| all[row]);
    origin.map_or(0.0, |origin| origin.value + start())
}

fn checked_queries(data: &Dataset) -> Result<&[usize]> {
    let Some(starts) = &data.sides.queries else {
        return Err(Error::Data(
            "ranking and its metrics need each row's query, which the data set lacks".into(),
        ));
    };
    for rows in starts.windows(2).map(|it| it[0]..it[1]) {
        let problem = if rows.len() > MAX_QUERY_ROWS {
            let [found, most] = [rows.len(), MAX_QUERY_ROWS].map(|it| text::count(it as u64));
            format!("has {found} rows, and {most} are the most")
        } else if rows
            .clone()
            .any(|row| (data.weight(row) > 0.0) != (data.weight(rows.start) > 0.0))
        {
            "has the weight 0 in only some rows, which would still take up ranks; leave those out"
                .into()
        } else {
            continue;
        };
        let start = text::row(rows.start as u64);
        return Err(Error::Data(format!("the query from {start} {problem}")));
    }
    Ok(starts)
}
