//! What `train` says about its data, its plan and its result.

use bytesize::ByteSize;
use indicatif::HumanCount;
use serde_json::{Value, json};
use tilewise::Dataset;
use tilewise::boost::{CrossValidation, Curve, Feature, MemoryPlan};

use crate::console::{Console, significant};

pub fn describe(data: &Dataset, console: &Console) {
    let (rows, features) = (data.rows(), data.features());
    console.note(format_args!("data: {} rows, {} features", HumanCount(rows), features.len()));
    let list = |kind: &str, names: fn(&Feature) -> Option<&[String]>| {
        let described =
            |it: &Feature| Some(format!("{} ({})", it.name(), HumanCount(names(it)?.len() as u64)));
        let described: Vec<_> = features.iter().filter_map(described).collect();
        if !described.is_empty() {
            console.note(format_args!("{kind}: {}", described.join(", ")));
        }
    };
    list("categorical", Feature::categories);
    list("text", Feature::words);
    let is_nearly_unique = |all: &[String]| all.len() > 255 && all.len() as u64 > rows / 10 * 9;
    for feature in features.iter().filter(|it| it.categories().is_some_and(is_nearly_unique)) {
        console.note(format_args!(
            "note: {:?} differs in almost every row; --ignore it if it is an identifier, or name it in --text",
            feature.name()
        ));
    }
    if data.spilled_bytes() > 0 {
        console.note(format_args!("in temporary files: {}", ByteSize(data.spilled_bytes())));
    }
}

/// As text and as JSON, like the next two.
pub fn of_plan(plan: &MemoryPlan) -> (String, Value) {
    let &MemoryPlan {
        tiles, resident_bytes, streamed_bytes, histograms, passes, peak_bytes, ..
    } = plan;
    let [resident, streamed, peak] = [resident_bytes, streamed_bytes, peak_bytes].map(ByteSize);
    let source = if plan.is_pinned { " from pinned memory" } else { "" };
    let manner = match plan.group_rows {
        0 => format!("in up to {passes} passes a tree"),
        rows => format!("by subtrees of up to {} rows", HumanCount(rows)),
    };
    let text = format!(
        "tiles:      {tiles}\nresident:   {resident}\nstreamed:   {streamed}{source}, {manner}\n\
         histograms: {histograms} at once\npeak:       {peak}"
    );
    let fields = json!({
        "tiles": tiles,
        "resident_bytes": resident_bytes,
        "streamed_bytes": streamed_bytes,
        "pinned": plan.is_pinned,
        "group_rows": plan.group_rows,
        "histograms": histograms,
        "passes": passes,
        "peak_bytes": peak_bytes,
    });
    (text, fields)
}

/// The validation scores after the round at `index` in the curves.
pub fn of_scores(curves: &[Curve], index: usize) -> (String, Value) {
    let scores = || curves.iter().skip(1).map(|it| (&it.set, &it.metric, it.values[index]));
    let text =
        scores().map(|(set, metric, value)| format!(" {set} {metric} {},", significant(value)));
    let fields =
        scores().map(|(set, metric, value)| json!({"set": set, "metric": metric, "value": value}));
    (text.collect(), fields.collect())
}

/// At the round whose mean is best.
pub fn of_folds(result: &CrossValidation) -> (String, Value) {
    let best = result.means.last().and_then(Curve::best).unwrap_or(0);
    let scores = || {
        let curves = result.means.iter().zip(&result.deviations).filter(|it| it.0.set == "fold");
        curves.map(|(mean, deviations)| (&mean.metric, mean.values[best], deviations[best]))
    };
    let text = scores().map(|(metric, mean, spread)| {
        format!("{metric} {} ± {}", significant(mean), significant(spread))
    });
    let text = format!(
        "{} folds, best after {} rounds: {}",
        result.folds.len(),
        best + 1,
        Vec::from_iter(text).join(", ")
    );
    let fields = scores()
        .map(|(metric, mean, spread)| json!({"metric": metric, "mean": mean, "deviation": spread}));
    (
        text,
        json!({"folds": result.folds.len(), "best_round": best + 1, "scores": Value::from_iter(fields)}),
    )
}
