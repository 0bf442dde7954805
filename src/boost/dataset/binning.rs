//! The second pass over a table, which turns every value into a byte.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::encoder::{BLOCK_ROWS, Encoder, MISSING_CODE};
use super::matrix::Block;
use super::survey::{Survey, SurveyedFeature};
use super::{BINS, BinMatrix, ByteColumn, Dataset, weight_of};
use crate::boost::Feature;
use crate::data::Columns;
use crate::progress::Monitor;
use crate::{Result, Rows};

/// A feature whose sample had no missing value gets no bin for one. If one turns up, the feature
/// gives a bin up and the pass is repeated.
pub(super) fn bin(
    rows: &Rows<'_>,
    table: &Columns,
    mut survey: Survey,
    monitor: impl Fn() -> Result<Monitor>,
) -> Result<Dataset> {
    let mut columns = byte_columns(&survey.features);
    let mut bins = BinMatrix::zeroed(rows.len(), columns.len())?;
    let needs_missing_bin = fill(&mut bins, rows, table, &survey, &columns, &mut monitor()?)?;
    if needs_missing_bin.contains(&true) {
        for (surveyed, _) in
            survey.features.iter_mut().zip(needs_missing_bin).filter(|(_, needs)| *needs)
        {
            let cuts = surveyed.fallback_cuts.take().unwrap_or_default();
            surveyed.feature = Feature::numeric(surveyed.feature.name(), cuts);
        }
        columns = byte_columns(&survey.features);
        fill(&mut bins, rows, table, &survey, &columns, &mut monitor()?)?;
    }
    let crowded = survey.features.iter().filter(|surveyed| surveyed.crowded);
    Ok(Dataset {
        crowded_features: crowded.map(|surveyed| surveyed.feature.name().into()).collect(),
        features: survey.features.into_iter().map(|surveyed| surveyed.feature).collect(),
        columns,
        bins,
        target: survey.target,
        target_name: survey.target_name,
        weights: survey.weights,
    })
}

/// One for a numeric feature, and one for every 255 categories.
fn byte_columns(features: &[SurveyedFeature]) -> Vec<ByteColumn> {
    let mut columns = Vec::new();
    for (feature, surveyed) in features.iter().enumerate() {
        if let Some(categories) = surveyed.feature.categories() {
            columns.extend((0..categories.len().max(1)).step_by(BINS - 1).map(|first| {
                ByteColumn {
                    feature,
                    first_category: Some(first),
                    value_bins: (categories.len() - first).min(BINS - 1),
                    has_missing: true,
                }
            }));
        } else {
            let value_bins = surveyed.feature.cuts().unwrap_or_default().len() + 1;
            let has_missing = surveyed.fallback_cuts.is_none();
            columns.push(ByteColumn { feature, first_category: None, value_bins, has_missing });
        }
    }
    columns
}

/// Returns, for each feature, whether it met a missing value that it has no bin for.
fn fill(
    bins: &mut BinMatrix,
    rows: &Rows<'_>,
    table: &Columns,
    survey: &Survey,
    columns: &[ByteColumn],
    monitor: &mut Monitor,
) -> Result<Vec<bool>> {
    let encoders: Vec<_> =
        survey.features.iter().map(|it| Encoder::new(&it.feature, it.column)).collect();
    let needs_missing_bin: Vec<_> = encoders.iter().map(|_| AtomicBool::new(false)).collect();
    for chunk in rows.chunks(&Encoder::wanted(&encoders, table.len()))? {
        let chunk = chunk?;
        let range = chunk.range();
        let fill_block = |(index, mut block): (usize, Block<'_>)| {
            let rows = index * BLOCK_ROWS..range.len().min((index + 1) * BLOCK_ROWS);
            let mut codes = [0; BLOCK_ROWS];
            for (place, column) in columns.iter().enumerate() {
                if column.first_category.unwrap_or(0) == 0 {
                    encoders[column.feature].encode(&chunk, rows.clone(), &mut codes);
                }
                let codes = &codes[..rows.len()];
                let counts = |row| weight_of(survey.weights.as_deref(), range.start + row) > 0.0;
                if !column.has_missing
                    && codes.contains(&MISSING_CODE)
                    && rows
                        .clone()
                        .zip(codes)
                        .any(|(row, &code)| code == MISSING_CODE && counts(row))
                {
                    needs_missing_bin[column.feature].store(true, Relaxed);
                }
                // Whatever lies outside the column's codes lands in its last bin.
                let (first, last_bin) = (column.first_category.unwrap_or(0), column.bins() - 1);
                let bin =
                    |&code| usize::from(code).wrapping_sub(first).min(last_bin).to_le_bytes()[0];
                block.fill(place, codes.iter().map(bin));
            }
        };
        bins.blocks(range.clone(), BLOCK_ROWS).into_par_iter().enumerate().for_each(fill_block);
        monitor.advance(range.len() as u64, None)?;
    }
    Ok(needs_missing_bin.into_iter().map(AtomicBool::into_inner).collect())
}
