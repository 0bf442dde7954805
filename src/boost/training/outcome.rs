//! What a training run reports.

use crate::boost::model::Model;

/// The result of [`crate::boost::Training::fit`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fitted {
    /// The model.
    pub model: Model,
    /// The objective's metric on the set `train`, and then each validation set's metrics.
    pub curves: Vec<Curve>,
    /// Why training ended.
    pub ending: Ending,
    /// The index of the curve that early stopping follows, or would follow. It is `None` if no
    /// validation set has other rows than the training set.
    pub deciding_curve: Option<usize>,
    /// What the run chose, if it was given no number of rounds.
    pub choice: Option<Choice>,
}

/// The settings that a run chose for itself. Given to a [`Booster`](crate::Booster), they make the same model with no search.
///
/// As text it lists them: `rounds 420, learning_rate 0.03, depth 4`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// The name of each setting's method, and its value. A truth is 0 or 1.
    pub settings: Vec<(&'static str, f32)>,
    /// The trial runs that it took, on rows that were held out of them.
    pub trials: u32,
}

impl std::fmt::Display for Choice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let describe = |&(name, value): &(&str, f32)| format!("{name} {value}");
        f.write_str(&Vec::from_iter(self.settings.iter().map(describe)).join(", "))
    }
}

/// Why training ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// All rounds are done.
    Complete,
    /// The validation score stopped improving.
    EarlyStopping,
    /// The callback of [`crate::boost::Training::on_round`] asked for it.
    Callback,
    /// The device's progress callback asked for it.
    Cancelled,
}

/// One metric on one set of rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Curve {
    /// The name of the set.
    pub set: String,
    /// The name of the metric.
    pub metric: String,
    /// Whether a higher value is a better one.
    pub is_maximized: bool,
    /// Its value after each round of this run.
    pub values: Vec<f64>,
}

impl Curve {
    /// The index of the best value; the first, if several are equal. NaN is never the best.
    pub fn best(&self) -> Option<usize> {
        (0..self.values.len()).fold(None, |best, index| self.better_of(best, index))
    }

    pub(super) fn better_of(&self, best: Option<usize>, index: usize) -> Option<usize> {
        let merit =
            |index: usize| if self.is_maximized { self.values[index] } else { -self.values[index] };
        let is_better = best.map_or(!merit(index).is_nan(), |best| merit(index) > merit(best));
        if is_better { Some(index) } else { best }
    }
}

/// What [`crate::boost::Training::on_round`] hears.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Round<'a> {
    /// The rounds that the model now has.
    pub number: u32,
    /// In the order of [`Fitted::curves`].
    pub scores: &'a [Score<'a>],
    /// As [`Fitted::deciding_curve`].
    pub deciding_score: Option<usize>,
}

/// The latest value of a [`Curve`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score<'a> {
    /// The name of the set.
    pub set: &'a str,
    /// The name of the metric.
    pub metric: &'a str,
    /// Its value.
    pub value: f64,
}
