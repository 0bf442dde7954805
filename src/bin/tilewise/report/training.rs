//! The page about a trained model.

use std::path::Path;

use bytesize::ByteSize;
use indicatif::HumanCount;
use maud::{Markup, html};
use tilewise::boost::{Curve, Fitted, Importance, MemoryPlan};
use tilewise::{Device, Model, TableFile};

use super::chart::{self, Bar, COLOURS, GREY, Plane};
use super::sample::Sample;
use super::{fact, fit, list, name_of, section, shap};
use crate::console::{Console, significant};

const SAMPLE_ROWS: u64 = 20_000;
const FEATURES: usize = 20;
const CURVE_POINTS: usize = 600;

pub struct Run<'a> {
    pub fitted: &'a Fitted,
    /// The rounds that the model had before, which are not in the curves.
    pub earlier_rounds: u32,
    pub plan: MemoryPlan,
    pub training: &'a TableFile,
    pub validation: Option<&'a TableFile>,
}

pub fn write(path: &Path, run: &Run<'_>, device: &Device, console: &Console) -> anyhow::Result<()> {
    let Fitted { model, curves, .. } = run.fitted;
    let memory = memory(&run.plan, device);
    let (device, table) =
        (&device.with_progress(console.watcher("")), run.validation.unwrap_or(run.training));
    let sample = Sample::of(&**table, model, SAMPLE_ROWS, console)?;
    let predictions = model.predict_f64(device, &sample.batches)?;
    let role = if run.validation.is_some() { "validation" } else { "training" };
    let name = format!("{} ({role} data)", name_of(table));
    let rows = format!("{} rows of {name}", HumanCount(sample.rows));

    let mut facts = vec![
        fact("objective", model.describe_objective()),
        fact("training rows", HumanCount(run.training.rows())),
        fact("features", HumanCount(model.features().len() as u64)),
        fact("rounds", HumanCount(model.rounds().into())),
    ];
    let last = (model.rounds() - run.earlier_rounds) as usize - 1;
    facts.extend(
        curves
            .iter()
            .map(|it| fact(&format!("{} {}", it.set, it.metric), significant(it.values[last]))),
    );
    let sections = html! {
        (learning(curves, run.earlier_rounds, model.rounds()))
        @if let Some(fit) = fit::draw(model, &sample, &predictions, &rows) { (fit) }
        (importances(model))
        (shap::draw(device, model, &sample, &name)?)
        (memory)
    };
    let title = format!(
        "A model of {} from {}",
        model.target().unwrap_or("the labels"),
        name_of(run.training)
    );
    Ok(super::write(path, &title, &facts, sections)?)
}

/// A chart for each metric, with a line for each set of rows.
fn learning(curves: &[Curve], earlier_rounds: u32, kept_rounds: u32) -> Markup {
    let firsts = |key: fn(&Curve) -> &str| {
        let is_first =
            |&place: &usize| curves[..place].iter().all(|it| key(it) != key(&curves[place]));
        (0..curves.len()).filter(is_first).map(|place| key(&curves[place])).collect::<Vec<_>>()
    };
    let (metrics, sets) = (firsts(|it| &it.metric), firsts(|it| &it.set));
    let colour =
        |set: &str| COLOURS[sets.iter().position(|it| *it == set).unwrap_or(0) % COLOURS.len()];
    let points = |curve: &Curve| {
        let (len, step) = (curve.values.len(), curve.values.len().div_ceil(CURVE_POINTS));
        let places =
            (0..len).step_by(step).chain([len - 1]).filter(|&it| curve.values[it].is_finite());
        places
            .map(|it| [f64::from(earlier_rounds) + it as f64 + 1.0, curve.values[it]])
            .collect::<Vec<_>>()
    };
    let was_cut = earlier_rounds as usize + curves[0].values.len() > kept_rounds as usize;
    let draw = |metric: &str| {
        let lines: Vec<_> =
            curves.iter().filter(|it| it.metric == metric).map(|it| (it, points(it))).collect();
        let plane = Plane::over(lines.iter().flat_map(|it| it.1.iter().copied()));
        let (kept, [bottom, top]) = (plane.x.at(kept_rounds.into()), plane.y.places);
        let content = html! {
            @for (curve, points) in &lines {
                polyline points={ @for &[x, y] in points { (plane.x.at(x)) "," (plane.y.at(y)) " " } }
                    fill="none" stroke=(colour(&curve.set)) stroke-width="2" stroke-linecap="round" {}
            }
            @if was_cut { line.zero x1=(kept) x2=(kept) y1=(top) y2=(bottom) stroke-dasharray="4" {} }
        };
        plane.draw(["round", metric], content)
    };
    let caption = match was_cut {
        true => "The scores after each round. The model ends at the dashed line.",
        false => "The scores after each round.",
    };
    let legend = chart::legend(sets.iter().map(|&set| (set, colour(set))));
    section(
        "Learning curves",
        caption,
        html! { @for metric in metrics { (draw(metric)) } (legend) },
    )
}

fn importances(model: &Model) -> Markup {
    let gains = model.importances(Importance::Gain);
    let total = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let bar = |feature: usize| Bar {
        name: model.features()[feature].name().into(),
        value: gains[feature],
        label: format!("{:.1}%", 100.0 * gains[feature] / total),
        colour: COLOURS[0].into(),
    };
    let bars: Vec<_> = chart::largest(&gains, FEATURES).into_iter().map(bar).collect();
    let caption = "The features with the largest share of the gain of all splits.";
    section("Importances", caption, chart::bars("The gain of each feature", &bars))
}

fn memory(plan: &MemoryPlan, device: &Device) -> Markup {
    let bar = |name: &str, bytes: u64, colour: &str| Bar {
        name: name.into(),
        value: bytes as f64,
        label: ByteSize(bytes).to_string(),
        colour: colour.into(),
    };
    let bars = [
        bar("planned peak", plan.peak_bytes, COLOURS[0]),
        bar("rows kept on the device", plan.resident_bytes, COLOURS[2]),
        bar("rows streamed to it", plan.streamed_bytes, COLOURS[1]),
    ];
    let budget = device.memory_budget().map(|bytes| bar("budget", bytes, GREY));
    let bars: Vec<_> = budget.into_iter().chain(bars).filter(|it| it.value > 0.0).collect();
    let facts = vec![
        fact("tiles", HumanCount(plan.tiles)),
        fact("histograms at once", HumanCount(plan.histograms)),
        fact("most passes for a tree", HumanCount(plan.passes)),
    ];
    let content = html! { (chart::bars("The use of memory", &bars)) br; (list(&facts)) };
    section("Memory plan", &format!("On {device}."), content)
}
