//! DART (Rashmi and Gilad-Bachrach, 2015): a round is grown without some earlier ones, and then shares their part.

use serde::{Deserialize, Serialize};

use super::Model;
use crate::random;

/// Sets the draws apart from the other uses of the seed.
const DROPS: u64 = u64::MAX - 2;

/// What one round did to earlier ones. A model keeps it, so that it can go back to before that round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dropout {
    pub round: u32,
    /// The rounds that it left out, ascending, and what their values were then multiplied by.
    pub dropped: Vec<u32>,
    pub factor: f64,
}

impl Dropout {
    /// What the values of the round's own trees are multiplied by.
    pub fn own_factor(&self) -> f64 {
        self.factor / self.dropped.len().max(1) as f64
    }
}

impl Model {
    /// That of its next round.
    pub(crate) fn next_dropout(&self) -> Dropout {
        let (settings, round) = (&self.0.settings, self.rounds());
        let key = random::key(random::key(settings.seed, DROPS).into(), round.into());
        let happens = |draw: u32, chance: Option<f32>| {
            f64::from(random::for_row(key, draw.into()))
                < f64::from(chance.unwrap_or(0.0)) * 2_f64.powi(32)
        };
        let earlier = if happens(round, settings.drop_skip) { 0..0 } else { 0..round };
        let dropped = Vec::from_iter(earlier.filter(|&it| happens(it, settings.drop_rate)));
        let (count, rate) = (dropped.len() as f64, f64::from(settings.learning_rate));
        Dropout { round, dropped, factor: if count > 0.0 { count / (count + rate) } else { 1.0 } }
    }

    pub(crate) fn apply_dropout(&mut self, dropout: Dropout) {
        self.scale_rounds(&dropout.dropped, dropout.factor);
        self.0.dropouts.extend((!dropout.dropped.is_empty()).then_some(dropout));
    }

    /// Undoes those from `round` on, to within rounding.
    pub(super) fn undo_dropouts(&mut self, round: u32) {
        while let Some(dropout) = self.0.dropouts.pop_if(|it| it.round >= round) {
            self.scale_rounds(&dropout.dropped, 1.0 / dropout.factor);
        }
    }

    fn scale_rounds(&mut self, rounds: &[u32], factor: f64) {
        let per_round = self.trees_per_round();
        for &round in rounds {
            let trees = &mut self.0.trees[round as usize * per_round..][..per_round];
            trees.iter_mut().for_each(|tree| tree.scale(factor));
        }
    }
}
