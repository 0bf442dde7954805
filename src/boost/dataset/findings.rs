//! From what a survey has found out about a column to a feature.

use foldhash::HashMap;
use rayon::prelude::*;

use super::rare::{self, FewValues};
use super::roles::Question;
use crate::Result;
use crate::boost::collective::share::sorted;
use crate::boost::collective::team::Team;
use crate::boost::encoding::cuts::{add_outer_cuts, quantile_cuts, quantile_cuts_with_zeros};
use crate::boost::encoding::dictionary::Dictionary;
use crate::boost::encoding::feature::{Coding, Feature, Holds, MAX_CODES, is_listed};
use crate::boost::encoding::matrix::BINS;
use crate::boost::encoding::tokens::{Tokenizer, composed};
use crate::data::Columns;
use crate::device::tiles::host_index;

pub(super) struct Findings {
    pub column: usize,
    pub question: Question,
    /// The sampled numbers that are not missing, ascending.
    pub values: Vec<f64>,
    /// How many more times 0 was sampled than `values` has it.
    pub more_zeros: usize,
    /// The rows with each category, or the sampled rows with each word.
    pub counts: Vec<(String, u64)>,
}

pub(super) struct SurveyedFeature {
    pub column: usize,
    pub feature: Feature,
    /// If the cuts leave no bin for missing values: those to use when one turns up after all.
    pub fallback_cuts: Option<Vec<f64>>,
    /// Whether it is known to have missing values.
    pub has_missing: bool,
    /// If it may have few values, not all of which were sampled.
    pub few: Option<FewValues>,
}

/// What all features of a table are made with.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub bins: usize,
    pub subset_categories: usize,
    /// The numbers that stand for a missing value.
    pub missing: &'a [f64],
    pub sampled: usize,
    /// Whether the sampled rows are all there are.
    pub is_complete: bool,
}

impl SurveyedFeature {
    /// Takes the fallback cuts, since a missing value has turned up.
    pub fn make_room_for_missing(&mut self) {
        let cuts = self.fallback_cuts.take().unwrap_or_default();
        self.feature = self.feature.with_cuts(cuts);
        self.has_missing = true;
    }

    /// Gives each of the column's `values` a bin, if there are enough. Returns whether there are.
    pub fn part(&mut self, values: &[f64], most_bins: usize) -> bool {
        let bins = most_bins - usize::from(self.has_missing);
        if values.len() > bins {
            return false;
        }
        let cuts = rare::parting(self.feature.cuts().unwrap_or_default(), values, bins);
        self.fallback_cuts = match cuts.len() + 1 {
            used if used == most_bins => Some(quantile_cuts(values, most_bins - 1)),
            BINS => Some(cuts.clone()),
            _ => None,
        };
        self.feature = self.feature.with_cuts(cuts);
        true
    }
}

/// Mends the features that the whole table has shown wanting, and returns whether there were none. For
/// each it takes a 1 if it needs its fallback cuts, and all its values if the sample missed some of few.
pub(super) fn mend(
    features: &mut [SurveyedFeature],
    (mut met_missing, values): (Vec<u64>, Vec<Option<Vec<f64>>>),
    team: &Team,
) -> Result<bool> {
    team.sum(&mut met_missing)?;
    let is_settled = |(surveyed, met, values): (&mut SurveyedFeature, u64, Option<Vec<f64>>)| {
        if met > 0 {
            surveyed.make_room_for_missing();
            return false;
        }
        surveyed
            .few
            .take()
            .zip(values)
            .is_none_or(|(few, values)| !surveyed.part(&values, few.bins))
    };
    Ok((features, met_missing, values)
        .into_par_iter()
        .map(is_settled)
        .reduce(|| true, |a, b| a && b))
}

impl Findings {
    /// Joins those of all columns to those of the other workers.
    pub fn all_reduce(columns: &mut [Self], team: &Team) -> Result<()> {
        /// The numbers of so many columns travel together.
        const COLUMNS: usize = 256;
        if !team.is_spread() {
            return Ok(());
        }
        for columns in columns.chunks_mut(COLUMNS) {
            // For each column: how many values, how many more zeros, and the values.
            let mut own = Vec::new();
            for it in &mut *columns {
                own.extend(
                    [it.values.len(), std::mem::take(&mut it.more_zeros)].map(|it| it as u64),
                );
                own.extend(it.values.drain(..).map(f64::to_bits));
            }
            for words in team.gather(&own)? {
                let mut words = words.into_iter();
                for it in &mut *columns {
                    let [len, zeros] = [(); 2].map(|()| host_index(words.next().unwrap_or(0)));
                    it.more_zeros += zeros;
                    it.values.extend(words.by_ref().take(len).map(f64::from_bits));
                }
            }
            columns.par_iter_mut().for_each(|it| it.values = sorted(&it.values));
        }
        let is_counted =
            |it: &&mut Self| matches!(it.question, Question::Categories(_) | Question::Words);
        for column in columns.iter_mut().filter(is_counted) {
            let mut all = HashMap::<_, u64>::default();
            let counts = team.gather_any(std::mem::take(&mut column.counts))?;
            counts.into_iter().flatten().for_each(|it| *all.entry(it.0).or_default() += it.1);
            column.counts.extend(all);
        }
        Ok(())
    }

    /// Turns undeclared strings into a text, if many rows have a value of their own and those have several words.
    pub fn becomes_text(&mut self) -> bool {
        const LEAST_VALUES: usize = 20;
        const LEAST_WORDS: usize = 3;
        if !matches!(self.question, Question::Categories(true)) {
            return false;
        }
        // The scripts that have no spaces come late in Unicode, and a word of theirs has about two characters.
        let words = |text: &str| {
            text.split_whitespace().count() + text.chars().filter(|&it| it >= '\u{e00}').count() / 2
        };
        let (rows, lone) = (
            self.counts.iter().map(|it| it.1).sum::<u64>(),
            self.counts.iter().filter(|it| it.1 == 1),
        );
        let (values, words) = lone.fold((0, 0), |sums, it| (sums.0 + 1, sums.1 + words(&it.0)));
        if values < LEAST_VALUES || 4 * (values as u64) < rows || words < LEAST_WORDS * values {
            return false;
        }
        let count = |texts: &[(String, u64)]| {
            let (mut tokenizer, mut counts) =
                (Tokenizer::default(), HashMap::<String, (u64, usize)>::default());
            for (index, (text, rows)) in texts.iter().enumerate() {
                tokenizer.for_each_word(&composed(text), |word| match counts.get_mut(word) {
                    Some((count, last)) => {
                        *count += rows * u64::from(std::mem::replace(last, index) != index)
                    }
                    None => _ = counts.insert(word.into(), (*rows, index)),
                });
            }
            counts
        };
        // A hash samples the same values whatever their order.
        let step = (self.counts.len() >> 17) as u64 + 1;
        self.counts.retain(|it| u64::from(crc32fast::hash(it.0.as_bytes())) % step == 0);
        let all = self.counts.par_chunks(1 << 12).map(count).reduce_with(|mut all, more| {
            more.into_iter().for_each(|(word, it)| all.entry(word).or_default().0 += it.0);
            all
        });
        self.counts = all.into_iter().flatten().map(|it| (it.0, it.1.0)).collect();
        self.question = Question::Words;
        true
    }

    pub fn conclude(self, columns: &Columns, rules: Rules<'_>) -> SurveyedFeature {
        let Rules { bins, subset_categories, missing, sampled, is_complete } = rules;
        let Self { column, question, mut values, mut more_zeros, mut counts } = self;
        if !missing.is_empty() {
            let is_category = matches!(question, Question::Categories(_));
            values.retain(|&value| !is_listed(missing, value));
            more_zeros *= usize::from(!is_listed(missing, 0.0));
            counts
                .retain(|it| !(is_category && it.0.parse().is_ok_and(|it| is_listed(missing, it))));
        }
        let has_missing =
            matches!(question, Question::Cuts(_)) && values.len() + more_zeros < sampled;
        let name = columns.name(column);
        counts.par_sort_unstable_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0)));
        let names = |counts: Vec<(String, u64)>| Dictionary::new(counts.into_iter().map(|it| it.0));
        let fresh = |coding| Feature::new(name, coding).with_missing(missing);
        let (mut fallback_cuts, mut few) = (None, None);
        let feature = match question {
            Question::Settled(feature) => *feature,
            Question::Cuts(known) => {
                let cuts_for = |bins| quantile_cuts_with_zeros(&values, more_zeros, bins);
                let mut cuts = cuts_for(bins - usize::from(has_missing));
                if !is_complete && cuts.len() + 4 <= bins {
                    add_outer_cuts(&mut cuts, &values);
                }
                match known {
                    Some(known) => known.with_more_cuts(&cuts),
                    None => {
                        fallback_cuts = (cuts.len() + 1 == bins).then(|| cuts_for(bins - 1));
                        values.dedup();
                        few = (!is_complete && values.len() < bins)
                            .then(|| FewValues { values: values.as_slice().into(), bins });
                        fresh(Coding::Cuts(cuts)).holding(Holds::of(columns.data_type(column)))
                    }
                }
            }
            Question::Categories(_) if counts.len() <= subset_categories => {
                fresh(Coding::Categories(names(counts)))
            }
            Question::Categories(_) => fresh(Coding::ManyCategories(names(counts))),
            Question::Words => {
                // A word of one row says nothing about another.
                counts.truncate(counts.partition_point(|it| it.1 > 1).min(MAX_CODES));
                Feature::new(name, Coding::Words(names(counts)))
            }
        };
        // A bin for missing values would cost such a feature a second byte.
        let fills_a_byte = feature.cuts().filter(|cuts| cuts.len() + 1 == BINS);
        let fallback_cuts = fallback_cuts.or_else(|| fills_a_byte.map(Vec::from));
        SurveyedFeature { column, feature, fallback_cuts, has_missing, few }
    }
}
