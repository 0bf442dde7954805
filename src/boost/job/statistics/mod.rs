//! Derives numeric signals from categories and words, and from the labels.
//!
//! No row may see its own label. Each is hashed to one of some ordered buckets, and trains on the
//! statistics of the earlier buckets alone. The model keeps those of all rows.

mod combinations;
pub(crate) mod tally;

use std::ops::Range;
use std::sync::Arc;

use crate::boost::collective::share::Sample;
use crate::boost::collective::team::Team;
use crate::boost::dataset::Dataset;
use crate::boost::encoding::cuts::quantile_cuts;
use crate::boost::encoding::encoder::BLOCK_ROWS;
use crate::boost::encoding::feature::Coding;
use crate::boost::encoding::matrix::BINS;
use crate::boost::encoding::nominal::Nominal;
use crate::boost::model::derived::{Derivation, Derived, score};
use crate::boost::model::settings::Settings;
use crate::data::single;
use crate::host_memory::Store;
use crate::{Result, random};
use tally::{Keys, Order, Outcome, Tally};

/// The rows that cuts and combinations are chosen from.
const SAMPLE_ROWS: u64 = 1 << 17;
/// Sets the order of the rows apart from the other uses of the seed.
const ORDER: u64 = u64::MAX;

/// A signal, with what the training rows have in place of its values.
pub(crate) struct Ordered {
    pub derived: Derived,
    /// Where the rows' keys are.
    nominal: Arc<Nominal>,
    /// For each bucket, a value for each key. Empty if the signal uses no label.
    by_bucket: Vec<Vec<f32>>,
    order: Order,
}

impl Ordered {
    /// Those of a block of `rows`.
    pub fn values(&self, rows: Range<usize>, values: &mut [f64]) {
        let (Nominal::Categories(indices), false) = (&*self.nominal, self.by_bucket.is_empty())
        else {
            return values.iter_mut().zip(rows).for_each(|(to, row)| *to = self.value(row));
        };
        // Most of these loads miss the cache, and in a loop of their own many overlap.
        let mut buckets = [0; BLOCK_ROWS];
        let count = self.by_bucket.len();
        buckets
            .iter_mut()
            .zip(rows.clone())
            .for_each(|(to, row)| *to = self.order.bucket(row, count));
        for ((to, bucket), &index) in values.iter_mut().zip(buckets).zip(&indices[rows]) {
            *to = self.by_bucket[bucket][index as usize].into();
        }
    }

    fn value(&self, row: usize) -> f64 {
        if self.by_bucket.is_empty() {
            return self.derived.value(|_| &*self.nominal, row);
        }
        let values = &self.by_bucket[self.order.bucket(row, self.by_bucket.len())];
        f64::from(match &*self.nominal {
            Nominal::Categories(indices) => values[indices[row] as usize],
            words => score(values, words.words(row)),
        })
    }
}

/// The training rows, as far as statistics need them.
pub(crate) struct Evidence<'l> {
    pub data: &'l Dataset,
    pub labels: &'l [f32],
    pub more_labels: &'l [Store<f32>],
    pub weights: Option<&'l [f32]>,
    pub classes: usize,
    /// Where each starts and the last ends, if the job ranks.
    pub queries: Option<&'l [usize]>,
}

/// All signals that `settings` ask for. Two features are combined only if they `may_interact`.
pub(crate) fn derive(
    evidence: &Evidence<'_>,
    settings: &Settings,
    may_interact: impl Fn([usize; 2]) -> bool,
) -> Result<Vec<Ordered>> {
    let (data, team) = (evidence.data, evidence.data.team());
    if data.features.iter().all(|feature| feature.cuts().is_some()) {
        return Ok(Vec::new());
    }
    let sample = data.share.sample(evidence.weights, SAMPLE_ROWS)?;
    let outcomes = Outcome::all(evidence, &sample)?;
    let context = Context {
        team,
        order: Order::new(random::key(settings.seed, ORDER), evidence)?,
        outcomes,
        sample,
    };
    let of_feature = |feature: usize| match data.features[feature].coding() {
        Coding::ManyCategories(all) => {
            let source = |values| Derivation::Statistic { feature, values };
            context.statistics(&data.nominal(feature)?, all.len() + 1, source)
        }
        Coding::Words(all) => {
            context.text(feature, &data.nominals[feature], all.len(), settings.words)
        }
        _ => Ok(Vec::new()),
    };
    let of_pair = |features| {
        let (pairs, indices) = combinations::number(evidence, features)?;
        let source = |values| Derivation::Combination { features, pairs: pairs.clone(), values };
        context.statistics(&indices.into(), pairs.len() + 1, source)
    };
    let pairs = combinations::choose(data, &context, settings.combinations, may_interact)?;
    let singles = (0..data.features.len()).map(|feature| [feature; 2]);
    team.flat_map(
        singles.chain(pairs),
        |[a, b]| if a == b { of_feature(a) } else { of_pair([a, b]) },
    )
}

struct Context<'l> {
    team: &'l Team,
    order: Order,
    outcomes: Vec<Outcome<'l>>,
    sample: Sample,
}

impl Context<'_> {
    /// The last of `by_bucket` has seen all rows, and goes to the model.
    fn signal(
        &self,
        nominal: Arc<Nominal>,
        mut by_bucket: Vec<Vec<f32>>,
        source: impl Fn(Vec<f32>) -> Derivation,
    ) -> Result<Ordered> {
        let derived =
            Derived { source: source(by_bucket.pop().unwrap_or_default()), cuts: Vec::new() };
        let mut signal = Ordered { derived, nominal, by_bucket, order: self.order.clone() };
        let values = self.sample.sorted(self.team, |row| signal.value(row))?;
        // The values are f32 in every table, so the cuts can be f32 too.
        let cuts = quantile_cuts(&values, BINS - 1).into_iter();
        signal.derived.cuts = cuts.map(|cut| f64::from(single(cut)) + 0.0).collect();
        Ok(signal)
    }

    fn statistics(
        &self,
        nominal: &Arc<Nominal>,
        keys: usize,
        source: impl Fn(Vec<f32>) -> Derivation + Sync,
    ) -> Result<Vec<Ordered>> {
        let signal = |outcome| {
            let tally =
                Tally::take(Keys::Categories(nominal.categories()), keys, outcome, &self.order)?;
            Ok(vec![self.signal(nominal.clone(), tally.shrunk_means(), &source)?])
        };
        self.team.flat_map(&self.outcomes, signal)
    }

    /// A naive Bayes score for each outcome, and the words that say most about any.
    fn text(
        &self,
        feature: usize,
        texts: &Arc<Nominal>,
        words: usize,
        most: u32,
    ) -> Result<Vec<Ordered>> {
        let (mut signals, mut merits) = (Vec::new(), vec![0.0; words]);
        for outcome in &self.outcomes {
            let tally = Tally::take(Keys::Words(texts), words, outcome, &self.order)?;
            merits.iter_mut().zip(tally.associations()).for_each(|(merit, more)| *merit += more);
            let source = |weights| Derivation::Bayes { feature, weights };
            signals.push(self.signal(texts.clone(), tally.log_odds(), source)?);
        }
        let mut best: Vec<_> = (0..=u16::MAX).zip(merits).filter(|it| it.1 > 0.0).collect();
        best.sort_by(|a, b| b.1.total_cmp(&a.1));
        signals.extend(best.into_iter().take(most as usize).map(|(word, _)| Ordered {
            derived: Derived { source: Derivation::Word { feature, word }, cuts: vec![0.5] },
            nominal: texts.clone(),
            by_bucket: Vec::new(),
            order: self.order.clone(),
        }));
        Ok(signals)
    }
}
