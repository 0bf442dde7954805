//! What a job takes from the scale of its weights and labels, so that no default depends on a unit.

use rayon::prelude::*;

use super::table::Table;
use crate::boost::dataset::Dataset;
use crate::boost::dataset::label_scale::LabelScale;
use crate::boost::loss::objective::{Link, Objective, Task};
use crate::boost::loss::quantize::SplitLimits;
use crate::boost::model::Origin;
use crate::boost::model::settings::Settings;
use crate::data::single;
use crate::{Error, Result};

/// Labels this many spreads from 0 are counted from an origin, since f32 margins would lose a late
/// round's small steps.
const FAR: f64 = (1 << 8) as f64;
/// Past this many spreads, rounding a prediction to f32 would cost over a 256th of one.
const TOO_FAR: f64 = (1 << 16) as f64;
/// Past this many spreads, f32 has only a few values for all the labels.
const INDISTINCT: f64 = (1 << 20) as f64;
/// Smaller labels leave f32 no room for the steps toward them.
const SMALLEST: f64 = 1e-33;

/// The objective with every parameter stated.
pub(crate) fn settled(objective: Objective, data: &Dataset) -> Objective {
    let LabelScale { centre, spread, .. } = data.sides.label_scale;
    let scales = [spread, centre.abs()].map(single).into_iter();
    match objective {
        Objective::Binary if data.targets() > 1 => Objective::Logistic,
        Objective::ScaledHuber => {
            Objective::Huber({ scales }.find(|it| it.is_normal()).unwrap_or(1.0))
        }
        stated => stated,
    }
}

/// The origin that a new model needs, if any; or an error for labels that it could not tell apart.
pub(super) fn origin(objective: Objective, data: &Dataset) -> Result<Option<Origin>> {
    let LabelScale { centre, spread, .. } = data.sides.label_scale;
    if objective.definition().task != Task::Number {
        return Ok(None);
    }
    let (size, target) = (centre.abs().max(spread), data.describe_target());
    if size > 0.0 && size < SMALLEST {
        return Err(Error::Data(format!(
            "{target} is about {size:e}, too small for 32-bit floats; give it in a smaller unit"
        )));
    }
    // Labels that are all alike in the sample may differ by whole numbers in a few other rows.
    let distance = centre.abs() / if spread > 0.0 { spread } else { TOO_FAR };
    if objective.link() == Link::Exp && spread > 0.0 && distance > INDISTINCT {
        return Err(Error::Data(format!(
            "{target} varies by about {spread:.3} around {centre}, too little for the logarithms of \
             the objective {objective}; use squared loss"
        )));
    }
    // Base margins are each row's own origin.
    let value = if data.sides.has_base_margins() { 0.0 } else { centre };
    let origin = Origin { value, fits_f32: distance <= TOO_FAR };
    // Several outputs cannot share an origin, unless they share their labels and start alike.
    let is_shared = data.targets() == 1 && data.sides.base_margins.len() <= 1;
    let is_plain = [Link::Identity, Link::Sorted].contains(&objective.link());
    Ok((is_plain && is_shared && distance > FAR).then_some(origin))
}

/// For each output, what brings its gradients to the unit of the first one's. It refuses a target that f32 would blur.
pub(super) fn gradient_scales(
    objective: Objective,
    table: &Table<'_>,
    outputs: usize,
) -> Result<Vec<f64>> {
    if table.label_columns() == 1 || objective.link() != Link::Identity {
        return Ok(vec![1.0; outputs]);
    }
    let spread = |column: usize| {
        let (spread, labels) = (table.label_variance(column)?.sqrt(), table.labels_at(column));
        let mean = table.weighted_sum(|row| labels[row].into())? / table.weight_sum();
        if spread == 0.0 || mean.abs() <= TOO_FAR * spread {
            return Ok(spread);
        }
        let name = if column == 0 {
            table.data.describe_target()
        } else {
            table.data.describe_target_at(column)
        };
        Err(Error::Data(format!(
            "{name} lies too far from 0 for the 32-bit floats of several targets; subtract {mean} from it"
        )))
    };
    let spreads = (0..outputs).map(spread).collect::<Result<Vec<_>>>()?;
    let unit =
        spreads.iter().copied().find(|&it| it > 0.0).filter(|_| objective == Objective::Squared);
    Ok(spreads
        .into_iter()
        .map(|it| unit.filter(|_| it > 0.0).map_or(1.0, |unit| unit / it))
        .collect())
}

/// The margin whose prediction is this `score`. Classes that all have one margin are equally likely.
pub(super) fn margin_of(score: f64, link: Link, origin: Option<Origin>) -> f32 {
    single(match link {
        Link::Identity | Link::Sorted => score - origin.map_or(0.0, |it| it.value),
        Link::Logistic => libm::log(score / (1.0 - score)),
        Link::Exp => libm::log(score),
        Link::Softmax => score,
    })
}

/// The limits on splits, in the unit of the table's weights.
///
/// What the user has set is taken as given. L2 and the least child weight are otherwise the hessian
/// of an ordinary row, which is 1 for squared loss without weights. So many `sharers` divide the latter.
pub(super) fn limits(
    settings: &Settings,
    table: &Table<'_>,
    sharers: usize,
) -> Result<SplitLimits> {
    let LabelScale { spread, small, .. } = table.data.sides.label_scale;
    let by_labels = settings.objective.ordinary_hessian(spread, small);
    let weighted = |weights: &[f32]| weights.par_iter().filter(|&&it| it > 0.0).count() as u64;
    let mut rows = [table.weights().map_or(table.rows(), weighted)];
    table.data.team().sum(&mut rows)?;
    let hessian = single(table.weight_sum() / rows[0] as f64 * by_labels).min(f32::MAX);
    let given = |value: f32| single(f64::from(value) / table.data.sides.weight_unit).min(f32::MAX);
    Ok(SplitLimits {
        l1: given(settings.l1),
        l2: settings.l2.map_or(hessian, given),
        min_child_weight: settings.min_child_weight.map_or(hessian / sharers as f32, given),
        min_gain: given(settings.min_gain),
        max_step: settings.leaf_step(),
    })
}
