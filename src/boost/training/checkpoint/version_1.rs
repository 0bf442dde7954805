//! Decides whether a run can go on from a checkpoint of format version 1.
//!
//! Its checksums cover cuts, weights and settings as that version held them. Cuts have since moved
//! by a rounding step, weights are kept in a unit of their own, and L2 can be left unstated.

use super::File;
use super::identity::{checksum_of_json, checksum_of_table};
use crate::Result;
use crate::boost::job::{Job, labels};
use crate::boost::model::Model;
use crate::boost::model::settings::Settings;
use crate::boost::training::Recipe;

/// A table of no more rows was sampled whole, so every row has the bin that it had.
const FEWEST_SAMPLED_ROWS: u64 = 1 << 14;

pub(super) fn has_settings(file: &File<'_>, saved: &Model, recipe: &Recipe<'_>) -> bool {
    let own = &recipe.booster.settings;
    let own = Settings { rounds: 0, l2: own.l2.or(Some(1.0)), ..own.clone() };
    let Some(start) = recipe.start else {
        let metrics = Vec::from_iter(recipe.measures.iter().map(|it| it.curve("").metric));
        let all = (own, metrics, recipe.booster.gradients.is_some(), None::<()>);
        return checksum_of_json(&all) == file.settings;
    };
    // The checksum covers the start's own file, but the saved model holds its trees as well.
    let is_continued = saved.trees().iter().zip(start.trees()).all(|(a, b)| a.value == b.value);
    is_continued && own == Settings { rounds: 0, ..saved.0.settings.clone() }
}

/// Where a row's bins or weight may have other bits now, the table is known by its cuts and
/// categories, and by the constant that its labels and weights start from.
pub(super) fn has_data(
    checksums: &[u32],
    saved: &Model,
    job: &Job<'_>,
    is_continued: bool,
) -> Result<bool> {
    let mut is_same = checksums.len() == job.tables.len();
    for (index, (table, &checksum)) in job.tables.iter().zip(checksums).enumerate() {
        let data = table.data;
        let may_differ = index > 0
            || data.share.all_rows > FEWEST_SAMPLED_ROWS
            || data.team().any(data.sides.weights.is_some() && data.rows() > 0)?;
        is_same &= checksum_of_table(data, saved.features())? == checksum || may_differ;
    }
    let table = job.training();
    if !is_continued && !table.data.sides.has_base_margins() {
        let (objective, classes) = (job.settings.objective, saved.classes().len());
        let constants = labels::best_constants(
            &table.data.share,
            objective,
            &table.labels,
            table.weights(),
            classes,
        )?;
        let is_near = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-6 * a.abs().max(1.0);
        is_same &= constants.iter().zip(saved.base_margins()).all(is_near);
    }
    Ok(is_same)
}
