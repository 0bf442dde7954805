//! Sets a model's predictions beside the truth: a confusion matrix, or a residual plot.

use indicatif::HumanCount;
use maud::{Markup, html};
use num_traits::AsPrimitive;
use tilewise::Model;
use tilewise::ndarray::Array2;

use super::chart::{self, COLOURS, Plane};
use super::sample::Sample;
use super::section;

const MOST_CLASSES: usize = 30;
const MOST_DOTS: usize = 4000;

/// `rows` says which the sample has.
pub fn draw(
    model: &Model,
    sample: &Sample,
    predictions: &Array2<f64>,
    rows: &str,
) -> Option<Markup> {
    let target = model.target()?;
    if !model.classes().is_empty() {
        return Some(confusion(model, &sample.texts(target)?, &predictions.mapv(f64::as_), rows));
    }
    // A censored time has no residual.
    if model.objective().metric() == tilewise::boost::EvalMetric::Survival {
        return None;
    }
    let truths = sample.numbers(target).filter(|_| !sample.is_temporal(target))?;
    let is_ranked = model.objective().is_ranking();
    // Of several quantiles it draws the middle one, and of several targets the first.
    let column = model.quantiles().len() / 2;
    let point = |(&predicted, truth): (&f64, &f64)| {
        [predicted, truth - if is_ranked { 0.0 } else { predicted }]
    };
    let points = predictions
        .column(column)
        .into_iter()
        .zip(&truths)
        .map(point)
        .filter(|it: &[f64; 2]| it[1].is_finite());
    let points = points.step_by(truths.len().div_ceil(MOST_DOTS).max(1));
    let plane = Plane::over(points.clone());
    let dots = chart::dots(points.map(|[x, y]| [plane.x.at(x), plane.y.at(y)]), COLOURS[0]);
    let (title, what, axes) = match is_ranked {
        true => ("Scores", "A good ranking rises to the right", ["score", "relevance"]),
        false => ("Residuals", "The target less its prediction", ["prediction", "residual"]),
    };
    Some(section(title, &format!("{what}, drawn from {rows}."), plane.draw(axes, dots)))
}

/// `1.0` may be the class `1`, and `True` the class `true`.
fn class_of(label: &str, classes: &[String]) -> Option<usize> {
    let is_alike = |class: &String| match [label, class].map(str::parse::<f64>) {
        [Ok(label), Ok(class)] => label == class,
        _ => label.eq_ignore_ascii_case(class),
    };
    classes.iter().position(|class| class == label).or_else(|| classes.iter().position(is_alike))
}

fn confusion(model: &Model, labels: &[String], predictions: &Array2<f32>, rows: &str) -> Markup {
    let classes = model.classes();
    let pair = |(label, row): (&String, _)| {
        class_of(label, classes).zip(class_of(model.class_of(row)?, classes))
    };
    let pairs: Vec<_> = labels.iter().zip(predictions.rows()).filter_map(pair).collect();
    let mut totals = vec![0.0; classes.len()];
    pairs.iter().for_each(|pair| totals[pair.0] += 1.0);
    let mut shown = chart::largest(&totals, MOST_CLASSES);
    shown.sort_unstable();
    let mut counts = Array2::<u64>::zeros((shown.len(), shown.len()));
    for (truth, predicted) in &pairs {
        if let [Ok(row), Ok(column)] = [truth, predicted].map(|it| shown.binary_search(it)) {
            counts[[row, column]] += 1;
        }
    }
    let right =
        pairs.iter().filter(|pair| pair.0 == pair.1).count() as f64 / pairs.len().max(1) as f64;
    let part =
        if shown.len() < classes.len() { " Only the commonest classes are shown." } else { "" };
    let caption = format!(
        "A line for each true class and a column for each predicted one, counted in {rows}. \
         {:.1}% are right.{part}",
        100.0 * right
    );
    let shade = |count: u64, class: usize| {
        format!(
            "background:rgba(0,114,178,{:.2})",
            0.55 * (count as f64 / totals[class].max(1.0)).sqrt()
        )
    };
    let table = html! {
        .scroll { table.dense[shown.len() > 10] {
            tr { td {} @for &class in &shown { th scope="col" { (classes[class]) } } }
            @for (&class, counts) in shown.iter().zip(counts.rows()) {
                tr {
                    th scope="row" { (classes[class]) }
                    @for &count in counts { td style=(shade(count, class)) { (HumanCount(count)) } }
                }
            }
        } }
    };
    section("Confusion matrix", &caption, table)
}
