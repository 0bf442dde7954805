//! What a training run reports.

use crate::boost::Model;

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
    /// The place of the curve that early stopping follows, or would follow. It is `None` if no
    /// validation set has other rows than the training set.
    pub deciding_curve: Option<usize>,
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
    /// The place of the best value; the first, if several are equal. NaN is never the best.
    pub fn best(&self) -> Option<usize> {
        (0..self.values.len()).fold(None, |best, place| self.better_of(best, place))
    }

    pub(super) fn better_of(&self, best: Option<usize>, place: usize) -> Option<usize> {
        let merit =
            |place: usize| if self.is_maximized { self.values[place] } else { -self.values[place] };
        let is_better = best.map_or(!merit(place).is_nan(), |best| merit(place) > merit(best));
        if is_better { Some(place) } else { best }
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

/// How training shares out a device's memory. It comes from [`crate::boost::Training::plan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryPlan {
    /// The tiles that the training rows are cut into.
    pub tiles: u64,
    /// The bytes of bins and row state that stay on the device.
    pub resident_bytes: u64,
    /// Those that stay on the host, and come over the bus when they are needed.
    pub streamed_bytes: u64,
    /// The histograms that exist at once.
    pub histograms: u64,
    /// The most passes over the rows for one tree.
    pub passes: u64,
    /// The most bytes in use on the device.
    pub peak_bytes: u64,
}
