//! The SHAP summary: a swarm of rows for each of the features that move predictions most.

use maud::{Markup, html};
use num_traits::AsPrimitive;
use tilewise::boost::Importance;
use tilewise::ndarray::{Array2, Axis};
use tilewise::{Device, Model};

use super::chart::{self, GREY, NAMES, Scale, WIDTH, tenth};
use super::sample::Sample;
use super::section;

const FEATURES: usize = 15;
const ROW: f64 = 30.0;
/// For each fifth of a feature's values, and for the rest.
const SHADES: [&str; 6] = ["#0072b2", "#5d7fc0", "#a379a6", "#c9685f", "#d55e00", GREY];

/// Fewer for a large model, whose rows take long and have many values.
fn rows_for(model: &Model) -> u64 {
    let splits: f64 = model.importances(Importance::Splits).iter().sum();
    let values = (model.outputs() * model.features().len()) as f64;
    (5e7 / splits).min(3e7 / values).clamp(30.0, 600.0).as_()
}

pub fn draw(
    device: &Device,
    model: &Model,
    sample: &Sample,
    table: &str,
) -> anyhow::Result<Markup> {
    let sample = sample.thinned(rows_for(model))?;
    let all = model.shap_values_f64(device, &sample.batches)?;
    let margins = all.sum_axis(Axis(2));
    let best = |row: usize| {
        (0..model.outputs().min(model.classes().len()))
            .max_by(|&a, &b| margins[[row, a]].total_cmp(&margins[[row, b]]))
    };
    let best: Vec<_> = (0..margins.nrows()).map(|row| best(row).unwrap_or(0)).collect();
    let values = Array2::from_shape_fn((best.len(), model.features().len()), |(row, feature)| {
        all[[row, best[row], feature]]
    });
    let shown = chart::largest(&values.mapv(f64::abs).sum_axis(Axis(0)).to_vec(), FEATURES);
    let scale = Scale::new(
        values.select(Axis(1), &shown).into_iter().chain([0.0]),
        [NAMES + 6.0, WIDTH - 20.0],
    );
    let bottom = shown.len() as f64 * ROW;
    let swarm = |(place, &feature): (usize, &usize)| {
        let (middle, it) = ((place as f64 + 0.5) * ROW, &model.features()[feature]);
        let places = spread(values.column(feature).iter().map(|&value| scale.at(value)), middle);
        let fifths = it.cuts().and_then(|_| sample.numbers(it.name())).map(|it| fifths(&it));
        let shade = |row: usize| fifths.as_ref().map_or(5, |fifths| fifths[row]);
        html! {
            (chart::name(it.name(), middle))
            @for (number, colour) in SHADES.iter().enumerate().rev() {
                (chart::dots((0..places.len()).filter(|&row| shade(row) == number).map(|row| places[row]), colour))
            }
        }
    };
    let whose = if model.outputs() > 1 && model.classes().is_empty() {
        "the margin of the row's first output"
    } else if model.outputs() > 1 {
        "the margin of the row's predicted class"
    } else {
        "the row's margin"
    };
    let caption = format!(
        "A dot for each of {} rows of {table}: what the feature adds to {whose}.",
        best.len()
    );
    let swarms = html! {
        (scale.across("SHAP value", [bottom, 0.0]))
        @for feature in shown.iter().enumerate() { (swarm(feature)) }
    };
    let legend =
        [("low value", SHADES[0]), ("high value", SHADES[4]), ("category or missing", GREY)];
    let content =
        html! { (chart::picture("SHAP values", bottom + 44.0, swarms)) (chart::legend(legend)) };
    Ok(section("SHAP summary", &caption, content))
}

/// Stacks dots that would cover each other, to both sides of `middle`.
fn spread(places: impl Iterator<Item = f64>, middle: f64) -> Vec<[f64; 2]> {
    let mut stacks = std::collections::HashMap::<i32, i32>::new();
    let stack = |x: f64| {
        let height = stacks.entry((x / 3.0).as_()).or_default();
        *height += 1;
        (x, f64::from(*height / 2 * if *height % 2 == 0 { 1 } else { -1 }))
    };
    let stacked: Vec<_> = places.map(stack).collect();
    let step = (0.38 * ROW / stacked.iter().fold(1.0, |most, it| it.1.abs().max(most))).min(2.0);
    stacked.into_iter().map(|(x, level)| [x, tenth(middle + level * step)]).collect()
}

/// Which fifth of the values each is in, by the middle of its equals; or 5 for NaN.
fn fifths(values: &[f64]) -> Vec<usize> {
    let mut sorted: Vec<_> = values.iter().copied().filter(|it| !it.is_nan()).collect();
    sorted.sort_by(f64::total_cmp);
    let fifth = |&value: &f64| {
        let twice =
            sorted.partition_point(|&it| it < value) + sorted.partition_point(|&it| it <= value);
        if value.is_nan() { 5 } else { 5 * twice / (2 * sorted.len()) }
    };
    values.iter().map(fifth).collect()
}
