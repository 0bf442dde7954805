//! Reads the text that LightGBM saves a model as. The caller checks the result.
//!
//! There a row goes left if its value is at most the threshold, or its category is listed.

mod features;
mod trees;

use std::collections::HashMap;
use std::str::FromStr;

use super::format::Contents;
use super::settings::Settings;
use crate::boost::loss::objective::{MAX_CLASSES, Objective};
use trees::ReadTree;

/// What a model can be that predicts as one of ours does, but that Tilewise cannot go on training.
pub(super) const PREDICTION_ONLY: [&str; 6] =
    ["fair", "mape", "custom", "multiclassova", "rf", "binary with a sigmoid"];

/// The lines `key=value` of one part of the file.
struct Section<'t>(HashMap<&'t str, &'t str>);

impl<'t> Section<'t> {
    fn of(text: &'t str) -> Self {
        Self(text.lines().map(|line| line.split_once('=').unwrap_or((line, ""))).collect())
    }

    /// An absent list is empty.
    fn list<T: FromStr>(&self, key: &str) -> Result<Vec<T>, String> {
        let items =
            self.0.get(key).into_iter().flat_map(|it| it.split(' ').filter(|it| !it.is_empty()));
        items.map(|it| it.parse().map_err(|_| format!("its {key} has {it:?}"))).collect()
    }

    fn number(&self, key: &str) -> Result<usize, String> {
        self.list(key)?.pop().ok_or_else(|| format!("it has no {key}"))
    }
}

pub(super) fn is_lightgbm(bytes: &[u8]) -> bool {
    bytes.starts_with(b"tree\n") || bytes.starts_with(b"tree\r\n")
}

/// The objective, and the factor on the margins within its link. `line` is as `binary sigmoid:1`.
fn objective(line: &str, parameters: &str) -> Result<(Objective, f64), String> {
    let mut words = line.split(' ');
    let name = words.next().unwrap_or_default();
    let sigmoid = words.find_map(|it| it.strip_prefix("sigmoid:")?.parse().ok()).unwrap_or(1.0);
    let parameter = |key: &str, default: f32| {
        let stated =
            |line: &str| line.strip_prefix(&format!("[{key}: "))?.strip_suffix(']')?.parse().ok();
        parameters.lines().find_map(stated).unwrap_or(default)
    };
    let objective = match name {
        _ if line.ends_with(" sqrt") => {
            return Err("it predicts a root that LightGBM squares".into());
        }
        "regression" | "fair" | "mape" | "custom" => Objective::Squared,
        "regression_l1" => Objective::Mae,
        "huber" => Objective::Huber(parameter("alpha", 0.9)),
        "quantile" => Objective::Quantile(parameter("alpha", 0.9)),
        "poisson" => Objective::Poisson,
        "gamma" => Objective::Gamma,
        "tweedie" => Objective::Tweedie(parameter("tweedie_variance_power", 1.5)),
        "binary" => Objective::Binary,
        "multiclass" => Objective::Multiclass,
        "cross_entropy" | "multiclassova" => Objective::Logistic,
        "lambdarank" | "rank_xendcg" => Objective::Rank,
        _ => return Err(format!("Tilewise has no objective like LightGBM's {name:?}")),
    };
    Ok((objective, sigmoid))
}

pub(super) fn import(bytes: &[u8]) -> Result<Contents, String> {
    let text = str::from_utf8(bytes).map_err(|error| error.to_string())?.replace("\r\n", "\n");
    let (model, rest) =
        text.split_once("\nend of trees").ok_or("it is cut off before the end of its trees")?;
    if rest.contains("\nparameters:") && !rest.contains("\nend of parameters") {
        return Err("it is cut off among its parameters".into());
    }
    let mut sections = model.split("\nTree=").map(Section::of);
    let header = sections.next().ok_or("it is empty")?;
    let line = header.0.get("objective").copied().unwrap_or("custom");
    let ((objective, sigmoid), outputs) =
        (objective(line, rest)?, header.number("num_tree_per_iteration")?);
    let read =
        |(index, section)| ReadTree::of(&section).map_err(|it| format!("tree {index}: {it}"));
    let trees = sections.enumerate().map(read).collect::<Result<Vec<_>, _>>()?;
    if !(1..=MAX_CLASSES).contains(&outputs)
        || trees.is_empty()
        || !trees.len().is_multiple_of(outputs)
    {
        return Err("it has no trees, or more for one class than for another".into());
    }
    let (rounds, is_averaged) = (trees.len() / outputs, header.0.contains_key("average_output"));
    let factor = if is_averaged { sigmoid / rounds as f64 } else { sigmoid };
    let features = features::read(&header, rest, &trees)?;

    let mut contents = Contents::new(Settings::new(objective), features.into());
    contents.trees = trees.into_iter().map(|it| it.over(&contents.features, factor)).collect();
    contents.settings.rounds = u32::try_from(rounds).map_err(|_| "it has too many trees")?;
    contents.base_margins = vec![0.0; outputs];
    if objective.has_classes() {
        contents.classes = (0..outputs.max(2)).map(|it| it.to_string()).collect();
    }
    contents.imported = Some(match line.split(' ').next().unwrap_or_default() {
        _ if is_averaged => "rf".into(),
        "binary" if sigmoid != 1.0 => "binary with a sigmoid".into(),
        name => name.into(),
    });
    Ok(contents)
}
