//! The columns that one tree may use, with the constraints on them.

use std::ops::Range;
use std::sync::Arc;

use super::table::Table;
use crate::boost::encoding::feature::Feature;
use crate::boost::encoding::matrix::{BinSet, PLANE_COLUMNS, bin_set};
use crate::boost::encoding::stored::TableBins;
use crate::boost::model::derived::Signals;
use crate::boost::model::settings::{Monotone, Settings};
use crate::device::gpu::shader::shared_struct;
use crate::device::tiles::narrow;
use crate::{Error, Result, random};

shared_struct! {
    /// A byte column of one tree. Its missing bin, if it has one, follows the value bins. Padding
    /// has no bins.
    struct ColumnShape {
        value_bins: u32,
        has_missing: u32,
        categorical: u32,
        /// Its index among the table's columns.
        source: u32,
        /// In a sparse table, the bin of the rows that it does not list.
        absent_bin: u32,
        /// The index of its signal in the tree's random order.
        rank: u32,
        /// 1 or -1 if the prediction must rise or fall with it.
        direction: i32,
        /// Columns with the same number here may always interact.
        family: u32,
        /// One bit for each set of interacting features that it is in.
        sets: BinSet,
    }
}

impl ColumnShape {
    pub fn bins(&self) -> usize {
        (self.value_bins + self.has_missing) as usize
    }
}

/// For each feature, its direction and sets.
pub(super) struct Constraints(Vec<(i32, BinSet)>);

impl Constraints {
    pub fn new(settings: &Settings, features: &[Feature]) -> Result<Self> {
        let find = |name: &String| {
            features.iter().position(|it| it.name() == name).ok_or_else(|| Error::UnknownColumn {
                table: "the set of features to constrain".into(),
                name: name.clone(),
                available: features.iter().map(|it| it.name().into()).collect(),
            })
        };
        let mut rules = vec![(0, BinSet::default()); features.len()];
        for (name, direction) in &settings.monotone {
            let feature = find(name)?;
            if features[feature].cuts().is_none() {
                return Err(Error::Data(format!(
                    "{name:?} is not numeric, so it cannot be monotone"
                )));
            }
            rules[feature].0 = if *direction == Monotone::Increasing { 1 } else { -1 };
        }
        let sets = settings
            .interactions
            .iter()
            .map(|set| set.iter().map(find).collect::<Result<Vec<_>>>());
        let mut sets = sets.collect::<Result<Vec<_>>>()?;
        // A feature alone needs no set.
        sets.retain(|set| set.len() > 1);
        let most = 8 * size_of::<BinSet>();
        let expected = format_args!("at most {most}");
        Error::require(sets.len() <= most, "the number of interaction sets", expected, sets.len())?;
        for (feature, rule) in rules.iter_mut().enumerate() {
            rule.1 = bin_set((0..sets.len()).filter(|&set| sets[set].contains(&feature)));
        }
        Ok(Self(rules))
    }

    pub fn shared_sets(&self, features: &[usize]) -> BinSet {
        features.iter().map(|&feature| self.0[feature].1).fold([u32::MAX; _], intersect)
    }
}

pub(crate) fn intersect(a: BinSet, b: BinSet) -> BinSet {
    std::array::from_fn(|word| a[word] & b[word])
}

pub(crate) struct ColumnSampler {
    /// Each with the number of its signal as its rank.
    all: Arc<[ColumnShape]>,
    signals: u32,
    /// Whether the table has signals that only earlier trees use.
    has_retired: bool,
    /// The signals that a tree has, and that a level and a node may use.
    pub by_tree: u32,
    pub by_level: u32,
    pub by_node: u32,
    /// Whether there are sets of interacting features.
    pub has_sets: bool,
}

impl ColumnSampler {
    pub(super) fn new(
        settings: &Settings,
        constraints: &Constraints,
        signals: Signals<'_>,
        table: &Table<'_>,
        retired: Range<usize>,
    ) -> Result<Self> {
        let (mut all, mut count) = (Vec::new(), 0);
        for (source, column) in
            table.columns.iter().enumerate().filter(|it| !retired.contains(&it.1.signal))
        {
            let features = signals.sources(column.signal);
            count += u32::from(column.first == 0);
            let absent_bin = match table.bins() {
                // No split can use it, unless another worker has entries in it.
                TableBins::Sparse(bins)
                    if bins.span(source).is_empty() && !table.data.team().is_spread() =>
                {
                    continue;
                }
                TableBins::Sparse(bins) => bins.absent_bin(source),
                TableBins::Dense(_) => 0,
            };
            all.push(ColumnShape {
                absent_bin: absent_bin.into(),
                value_bins: narrow("bins", column.value_bins)?,
                has_missing: column.has_missing.into(),
                categorical: column.categorical.into(),
                source: narrow("columns", source)?,
                rank: count - 1,
                direction: constraints.0[features[0]].0,
                family: narrow(
                    "columns",
                    if features.len() == 1 { features[0] } else { column.signal },
                )?,
                sets: constraints.shared_sets(&features),
            });
        }
        #[expect(clippy::cast_possible_truncation, reason = "the share is at most 1")]
        let share_of =
            |count: u32, share: f32| ((f64::from(count) * f64::from(share)).round() as u32).max(1);
        let by_tree = share_of(count, settings.columns_by_tree);
        let by_level = share_of(by_tree, settings.columns_by_level.unwrap_or(1.0));
        Ok(Self {
            all: all.into(),
            signals: count,
            has_retired: !retired.is_empty(),
            by_tree,
            by_level,
            by_node: share_of(by_level, settings.columns_by_node),
            has_sets: !settings.interactions.is_empty(),
        })
    }

    /// Whether a tree has a copy of just its columns.
    pub fn gathers(&self) -> bool {
        self.by_tree < self.signals || self.has_retired
    }

    /// The planes that hold any tree's columns, in a dense table.
    pub fn planes(&self) -> u64 {
        let left_out = u64::from(self.signals - self.by_tree);
        (self.all.len() as u64).saturating_sub(left_out).div_ceil(PLANE_COLUMNS as u64)
    }

    pub fn all(&self) -> &[ColumnShape] {
        &self.all
    }

    pub fn is_sampled(&self) -> bool {
        self.by_node < self.signals
    }

    /// In the table's order. Without sampling it is the same allocation every time.
    pub fn for_tree(&self, key: u32) -> Arc<[ColumnShape]> {
        if !self.is_sampled() {
            return self.all.clone();
        }
        let mut order: Vec<_> = (0..self.signals).collect();
        order.sort_unstable_by_key(|&signal| random::for_row(key, signal.into()));
        let mut ranks = vec![0; order.len()];
        (0..).zip(order).for_each(|(rank, signal)| ranks[signal as usize] = rank);
        let ranked = self.all.iter().map(|it| ColumnShape { rank: ranks[it.rank as usize], ..*it });
        ranked.filter(|column| column.rank < self.by_tree).collect()
    }
}
