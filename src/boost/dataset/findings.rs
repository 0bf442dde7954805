//! From what a survey has found out about a column to a feature.

use foldhash::HashMap;
use rayon::prelude::*;

use super::BINS;
use super::cuts::{add_outer_cuts, quantile_cuts, sorted};
use super::roles::Question;
use crate::Result;
use crate::boost::Feature;
use crate::boost::model::{Coding, Dictionary, Holds, MAX_CODES};
use crate::boost::workers::Team;
use crate::data::Columns;
use crate::device::tiles::narrow;

pub(super) struct Findings {
    pub column: usize,
    pub question: Question,
    /// The sampled numbers that are not missing, ascending.
    pub values: Vec<f64>,
    /// The rows with each category, or the sampled rows with each word.
    pub counts: Vec<(String, u64)>,
}

pub(super) struct SurveyedFeature {
    pub column: usize,
    pub feature: Feature,
    /// If the cuts leave no bin for missing values: those to use when one turns up after all.
    pub fallback_cuts: Option<Vec<f64>>,
}

impl Findings {
    /// Joins them to those of the other workers.
    pub fn pool(&mut self, team: &Team) -> Result<()> {
        match self.question {
            Question::Settled(_) => {}
            Question::Cuts(_) => self.values = sorted(&team.gather(&self.values)?.concat()),
            Question::Categories | Question::Words => {
                let mut all = HashMap::<_, u64>::default();
                let counts = team.gather_any(std::mem::take(&mut self.counts))?;
                counts.into_iter().flatten().for_each(|it| *all.entry(it.0).or_default() += it.1);
                self.counts.extend(all);
            }
        }
        Ok(())
    }

    /// `is_complete` says whether the `sampled` rows are all there are.
    pub fn conclude(
        self,
        columns: &Columns,
        [bins, subset_categories]: [usize; 2],
        sampled: usize,
        is_complete: bool,
    ) -> Result<SurveyedFeature> {
        let Self { column, question, values, mut counts } = self;
        let name = columns.name(column);
        counts.par_sort_unstable_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0)));
        narrow("categories", counts.len() + 1)?;
        let names = |counts: Vec<(String, u64)>| Dictionary::new(counts.into_iter().map(|it| it.0));
        let mut fallback_cuts = None;
        let feature = match question {
            Question::Settled(feature) => feature,
            Question::Cuts(known) => {
                let has_missing = values.len() < sampled;
                let mut cuts = quantile_cuts(&values, bins - usize::from(has_missing));
                if !is_complete && cuts.len() + 4 <= bins {
                    add_outer_cuts(&mut cuts, &values);
                }
                match known {
                    Some(known) => known.with_more_cuts(&cuts),
                    None => {
                        fallback_cuts =
                            (cuts.len() + 1 == bins).then(|| quantile_cuts(&values, bins - 1));
                        Feature::new(name, Coding::Cuts(cuts))
                            .holding(Holds::of(columns.data_type(column)))
                    }
                }
            }
            Question::Categories if counts.len() <= subset_categories => {
                Feature::new(name, Coding::Categories(names(counts)))
            }
            Question::Categories => Feature::new(name, Coding::ManyCategories(names(counts))),
            Question::Words => {
                // A word of one row says nothing about another.
                counts.truncate(counts.partition_point(|it| it.1 > 1).min(MAX_CODES));
                Feature::new(name, Coding::Words(names(counts)))
            }
        };
        // A bin for missing values would cost such a feature a second byte.
        let fills_a_byte = feature.cuts().filter(|cuts| cuts.len() + 1 == BINS);
        let fallback_cuts = fallback_cuts.or_else(|| fills_a_byte.map(Vec::from));
        Ok(SurveyedFeature { column, feature, fallback_cuts })
    }
}
