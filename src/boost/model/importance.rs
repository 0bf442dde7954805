//! How much the trees use each feature.

use super::Model;

/// What [`Model::importances`] adds up over a feature's splits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Importance {
    /// Their gains: XGBoost's `total_gain`.
    Gain,
    /// Their number: XGBoost's `weight`.
    Splits,
    /// The hessians of the rows that reach them: XGBoost's `total_cover`.
    Cover,
}

impl Model {
    /// A sum for each feature. A split on a combination counts half for each of its two features.
    pub fn importances(&self, kind: Importance) -> Vec<f64> {
        let signals = self.signals();
        let mut by_signal = vec![0.0; signals.len()];
        for tree in self.trees() {
            for node in tree.splits() {
                by_signal[tree.feature[node]] += f64::from(match kind {
                    Importance::Gain => tree.gain[node],
                    Importance::Splits => 1.0,
                    Importance::Cover => tree.cover[node],
                });
            }
        }
        let mut sums = vec![0.0; signals.features.len()];
        for (signal, sum) in by_signal.into_iter().enumerate() {
            let sources = signals.sources(signal);
            sources.iter().for_each(|&feature| sums[feature] += sum / sources.len() as f64);
        }
        sums
    }
}
