//! The list of cases, their recorded answers, and what they share to make data.

use bytemuck::Pod;

use super::{arithmetic, boosting, points, tables};
use crate::boost::EvalMetric;
use crate::cluster::Metric;
use crate::device::Boxed;
use crate::{Device, Objective, Result, random};

/// A line for each case: its checksum, and its name.
pub(super) const ANSWERS: &str = include_str!("answers.txt");

#[derive(Clone, Copy)]
pub(super) enum Question {
    Arithmetic,
    Objective(Objective),
    Defaults,
    OwnGradients,
    Streamed,
    Subtrees,
    Symmetric,
    Sparse,
    Outliers,
    Extras,
    Shap,
    Sets,
    Maps,
    Groups,
    Join,
    Points(Metric, usize),
    Map,
}

impl Question {
    /// The quick and basic ones first.
    pub fn all() -> Vec<Self> {
        let mut all = vec![Self::Arithmetic, Self::Defaults];
        // A device does the same for every survival objective.
        let differs = |it: &Objective| it.metric() != EvalMetric::Survival || *it == Objective::Cox;
        all.extend(Objective::all().filter(differs).map(Self::Objective));
        all.extend([
            Self::OwnGradients,
            Self::Streamed,
            Self::Subtrees,
            Self::Symmetric,
            Self::Sparse,
            Self::Outliers,
            Self::Extras,
            Self::Shap,
            Self::Sets,
            Self::Maps,
            Self::Groups,
            Self::Join,
        ]);
        for metric in [Metric::Euclidean, Metric::Manhattan] {
            all.extend([3, 20, 32].map(|dimensions| Self::Points(metric, dimensions)));
        }
        all.push(Self::Map);
        all
    }

    pub fn name(self) -> String {
        match self {
            Self::Arithmetic => "arithmetic".into(),
            Self::Objective(objective) => format!("training, {objective}"),
            Self::Defaults => "training, defaults".into(),
            Self::OwnGradients => "training, own gradients".into(),
            Self::Streamed => "training, streamed".into(),
            Self::Subtrees => "training, subtrees".into(),
            Self::Symmetric => "training, symmetric".into(),
            Self::Sparse => "training, sparse".into(),
            Self::Outliers => "training, outliers".into(),
            Self::Extras => "training, spare memory".into(),
            Self::Shap => "SHAP values".into(),
            Self::Sets => "sets".into(),
            Self::Maps => "maps".into(),
            Self::Groups => "group-by".into(),
            Self::Map => "UMAP".into(),
            Self::Join => "join".into(),
            Self::Points(metric, dimensions) => {
                format!("clustering, {metric:?} in {dimensions}").to_lowercase()
            }
        }
    }

    pub fn recorded(self) -> Option<u32> {
        let name = self.name();
        let line = ANSWERS.lines().filter_map(|it| it.split_once(' ')).find(|it| it.1 == name)?;
        u32::from_str_radix(line.0, 16).ok()
    }

    pub fn ask(self, device: &Device) -> Boxed<'_, Result<u32>> {
        match self {
            Self::Arithmetic => Box::pin(arithmetic::results(device)),
            Self::Objective(objective) => Box::pin(boosting::with_everything(device, objective)),
            Self::Defaults => Box::pin(boosting::with_defaults(device)),
            Self::OwnGradients => Box::pin(boosting::with_own_gradients(device, false)),
            Self::Streamed => Box::pin(boosting::with_own_gradients(device, true)),
            Self::Subtrees => Box::pin(boosting::by_subtrees(device)),
            Self::Symmetric => Box::pin(boosting::with_symmetric_trees(device)),
            Self::Sparse => Box::pin(boosting::with_a_sparse_table(device)),
            Self::Outliers => Box::pin(boosting::with_outliers(device)),
            Self::Extras => Box::pin(boosting::with_extras(device)),
            Self::Shap => Box::pin(boosting::shap_values(device)),
            Self::Sets => Box::pin(tables::sets(device)),
            Self::Maps => Box::pin(tables::maps(device)),
            Self::Groups => Box::pin(tables::groups(device)),
            Self::Map => Box::pin(points::map(device)),
            Self::Join => Box::pin(tables::join(device)),
            Self::Points(metric, dimensions) => Box::pin(points::tree(device, metric, dimensions)),
        }
    }
}

/// The random bits at a place of made data.
pub(super) fn bits(column: u32, row: u32) -> u32 {
    random::for_row(random::key(0, column.into()), row.into())
}

/// A running checksum of results.
#[derive(Default)]
pub(super) struct Checksum(crc32fast::Hasher);

impl Checksum {
    pub fn add<T: Pod>(&mut self, values: impl IntoIterator<Item = T>) {
        values.into_iter().for_each(|value| self.0.update(bytemuck::bytes_of(&value)));
    }

    pub fn finish(self) -> u32 {
        self.0.finalize()
    }
}
