//! One of LightGBM's trees, which numbers its splits and its leaves apart.

use super::Section;
use crate::boost::encoding::feature::Feature;
use crate::boost::model::tree::Tree;
use crate::data::single;

// The bits of a `decision_type`.
const CATEGORICAL: u8 = 1;
const DEFAULT_LEFT: u8 = 2;
const ZERO_IS_MISSING: u8 = 4;
const NAN_IS_MISSING: u8 = 8;

/// What goes right at a split.
pub(super) enum Rule {
    Above { threshold: f64, zero_is_missing: bool },
    Codes(Vec<usize>),
}

/// A tree whose tests are still to be found among the features' cuts.
pub(super) struct ReadTree {
    tree: Tree,
    values: Vec<f64>,
    rules: Vec<Option<Rule>>,
}

/// Those that have an entry for each split, or for each leaf.
struct Lists {
    features: Vec<usize>,
    gains: Vec<f64>,
    thresholds: Vec<f64>,
    kinds: Vec<u8>,
    /// A negative number is the complement of a leaf's.
    children: [Vec<i64>; 2],
    /// LightGBM's SHAP values go by rows, so those are the covers.
    split_rows: Vec<f64>,
    leaf_rows: Vec<f64>,
    values: Vec<f64>,
    /// Where each set's words start.
    set_starts: Vec<usize>,
    set_words: Vec<u32>,
}

impl ReadTree {
    pub fn of(section: &Section<'_>) -> Result<Self, String> {
        if section.0.get("is_linear").is_some_and(|&it| it != "0") {
            return Err("its leaves are linear".into());
        }
        let lists = Lists {
            features: section.list("split_feature")?,
            gains: section.list("split_gain")?,
            thresholds: section.list("threshold")?,
            kinds: section.list("decision_type")?,
            children: [section.list("left_child")?, section.list("right_child")?],
            split_rows: section.list("internal_count")?,
            leaf_rows: section.list("leaf_count")?,
            values: section.list("leaf_value")?,
            set_starts: section.list("cat_boundaries")?,
            set_words: section.list("cat_threshold")?,
        };
        let is_whole = lists.values.len() == section.number("num_leaves")?;
        lists.breadth_first().filter(|_| is_whole).ok_or_else(|| "it is damaged".into())
    }

    /// Each with its feature.
    pub fn rules(&self) -> impl Iterator<Item = (usize, &Rule)> {
        self.tree
            .feature
            .iter()
            .zip(&self.rules)
            .filter_map(|(&feature, rule)| Some((feature, rule.as_ref()?)))
    }

    /// With its values times a `factor`.
    pub fn over(mut self, features: &[Feature], factor: f64) -> Tree {
        let tree = &mut self.tree;
        tree.value = self.values.iter().map(|it| single(it * factor)).collect();
        for (node, rule) in self.rules.into_iter().enumerate().filter_map(|it| Some((it.0, it.1?)))
        {
            let feature = &features[tree.feature[node]];
            let all = 0..feature.categories().unwrap_or_default().len();
            let set = match (rule, feature.cuts()) {
                (Rule::Above { threshold, .. }, Some(cuts)) => {
                    tree.test[node] = cuts.partition_point(|&cut| cut <= threshold);
                    continue;
                }
                // LightGBM takes ordered categories for their codes.
                (Rule::Above { threshold, .. }, None) => {
                    all.filter(|&it| it as f64 > threshold).collect()
                }
                (Rule::Codes(codes), _) => {
                    codes.into_iter().filter(|it| all.contains(it)).collect()
                }
            };
            tree.test[node] = tree.category_sets.len();
            tree.category_sets.push(set);
        }
        self.tree
    }
}

impl Lists {
    /// `None` if they form no tree.
    fn breadth_first(&self) -> Option<ReadTree> {
        let mut read = ReadTree { tree: Tree::default(), values: Vec::new(), rules: Vec::new() };
        let mut queue = vec![if self.values.len() == 1 { !0 } else { 0_i64 }];
        while let Some(&node) = queue.get(read.rules.len()) {
            let Ok(split) = usize::try_from(node) else {
                let leaf = usize::try_from(!node).ok()?;
                let rows = self.leaf_rows.get(leaf).copied().unwrap_or(1.0);
                read.tree.push([0; 3], false, [0.0, 0.0, single(rows)]);
                read.values.push(*self.values.get(leaf)?);
                read.rules.push(None);
                continue;
            };
            let (kind, threshold) = (*self.kinds.get(split)?, *self.thresholds.get(split)?);
            let mut children = [*self.children[0].get(split)?, *self.children[1].get(split)?];
            let (rule, missing_right) = if kind & CATEGORICAL != 0 {
                children.reverse();
                (Rule::Codes(self.set(threshold)?), false)
            } else {
                // Where a split knows of no missing values, it takes them for 0.
                let missing_right = match kind & (ZERO_IS_MISSING | NAN_IS_MISSING) {
                    0 => 0.0 > threshold,
                    _ => kind & DEFAULT_LEFT == 0,
                };
                (
                    Rule::Above { threshold, zero_is_missing: kind & ZERO_IS_MISSING != 0 },
                    missing_right,
                )
            };
            let [gain, rows] = [self.gains.get(split)?, self.split_rows.get(split)?]
                .map(|&it| single(it).min(f32::MAX));
            read.tree.push(
                [queue.len(), *self.features.get(split)?, 0],
                missing_right,
                [0.0, gain, rows],
            );
            read.values.push(0.0);
            read.rules.push(Some(rule));
            queue.extend(children);
            // More nodes than there are means a cycle.
            self.values.get(queue.len() / 2)?;
        }
        Some(read)
    }

    /// A split on categories has the `number` of its set as its threshold.
    fn set(&self, number: f64) -> Option<Vec<usize>> {
        let number: usize = num_traits::cast(number)?;
        let words = self
            .set_words
            .get(*self.set_starts.get(number)?..*self.set_starts.get(number.checked_add(1)?)?)?;
        Some((0..32 * words.len()).filter(|bit| words[bit / 32] >> (bit % 32) & 1 == 1).collect())
    }
}
