//! The first pass over a table: its weights, labels, categories, and a sample for the cut points.
//!
//! Rows of weight 0 add nothing to it. No result depends on where the table's batches end.

use std::collections::HashMap;

use rayon::prelude::*;

use super::cuts::{add_outer_cuts, quantile_cuts};
use super::targets::{LabelReader, Origin, read_weights};
use super::{Dataset, Target, weight_of};
use crate::boost::Feature;
use crate::data::{Chunk, ColumnKind, Columns};
use crate::device::tiles::{host_index, saturate};
use crate::progress::Monitor;
use crate::{Result, Rows, host_memory, random};

/// The sample has about this many values, within the bounds on its rows.
const SAMPLE_VALUES: u64 = 1 << 25;
const SAMPLE_ROWS: [u64; 2] = [1 << 14, 1 << 17];

/// What a table's columns are for.
pub(super) struct Roles {
    /// For each column, how it is read, if at all.
    pub kinds: Vec<Option<ColumnKind>>,
    pub features: Vec<usize>,
    pub target: Origin,
    pub weights: Option<Origin>,
}

pub(super) struct Survey {
    pub features: Vec<SurveyedFeature>,
    pub target: Target,
    pub target_name: Option<String>,
    pub weights: Option<Vec<f32>>,
}

pub(super) struct SurveyedFeature {
    pub column: usize,
    pub feature: Feature,
    /// If the cuts leave no bin for missing values: fewer cuts, for when one turns up after all.
    pub fallback_cuts: Option<Vec<f64>>,
    pub crowded: bool,
}

/// What has been seen of one feature.
enum Seen<'a> {
    /// A place for each sampled row.
    Sample(&'a mut [f64]),
    Counts(HashMap<String, u64>),
}

impl Survey {
    pub fn take(
        rows: &Rows<'_>,
        columns: &Columns,
        roles: Roles,
        bins: usize,
        monitor: &mut Monitor,
    ) -> Result<Self> {
        let is_text = |column: usize| roles.kinds[column] == Some(ColumnKind::Text);
        let weights =
            roles.weights.map(|origin| read_weights(rows, columns, origin, monitor)).transpose()?;
        let mut labels = LabelReader::new(roles.target, columns, &roles.kinds);
        let (sample, is_complete) = match &weights {
            None => sample_rows(rows.len(), roles.features.len()),
            Some(weights) => {
                let weighted: Vec<_> =
                    (0..weights.len()).filter(|&row| weights[row] > 0.0).collect();
                let (places, is_complete) =
                    sample_rows(weighted.len() as u64, roles.features.len());
                (places.into_iter().map(|place| weighted[place]).collect(), is_complete)
            }
        };
        let mut values =
            host_memory::zeroed("sampled values", sample.len() * roles.features.len())?;
        let start = |(&column, values)| match is_text(column) {
            true => Seen::Counts(HashMap::new()),
            false => Seen::Sample(values),
        };
        let mut seen: Vec<_> =
            roles.features.iter().zip(values.chunks_mut(sample.len())).map(start).collect();

        for chunk in rows.chunks(&roles.kinds)? {
            let chunk = chunk?;
            let range = chunk.range();
            let weights = weights.as_deref();
            labels.read(rows, &chunk, weights)?;
            let [from, to] =
                [range.start, range.end].map(|row| sample.partition_point(|&other| other < row));
            let counts = |place: &usize| weight_of(weights, range.start + place) > 0.0;
            let sampled: Vec<_> = sample[from..to].iter().map(|row| row - range.start).collect();
            seen.par_iter_mut().zip(&roles.features).for_each(|(seen, &column)| {
                seen.read(&chunk, column, (from, &sampled), (0..range.len()).filter(counts));
            });
            monitor.advance(range.len() as u64, None)?;
        }

        let conclude = |(seen, &column): (Seen<'_>, &usize)| {
            seen.conclude(column, columns.name(column), bins, is_complete)
        };
        Ok(Self {
            features: seen.into_par_iter().zip(&roles.features).map(conclude).collect(),
            target_name: labels.column().map(|column| columns.name(column).into()),
            target: labels.finish(rows)?,
            weights,
        })
    }
}

impl Seen<'_> {
    /// `sampled` are the chunk's rows of the sample, of which `earlier` came before.
    fn read(
        &mut self,
        chunk: &Chunk<'_>,
        column: usize,
        (earlier, sampled): (usize, &[usize]),
        all: impl Iterator<Item = usize>,
    ) {
        match self {
            Self::Sample(values) => {
                chunk.numbers(column, sampled.iter().copied(), &mut values[earlier..]);
            }
            Self::Counts(counts) => {
                let mut scratch = String::new();
                for row in all {
                    let Some(text) = chunk.text(column, row, &mut scratch) else { continue };
                    match counts.get_mut(text) {
                        Some(count) => *count += 1,
                        None => _ = counts.insert(text.into(), 1),
                    }
                }
            }
        }
    }

    fn conclude(
        self,
        column: usize,
        name: &str,
        bins: usize,
        is_complete: bool,
    ) -> SurveyedFeature {
        match self {
            Self::Sample(sample) => {
                let (sampled, values) = (sample.len(), sorted(sample));
                let mut cuts = quantile_cuts(&values, bins - usize::from(values.len() < sampled));
                if !is_complete && cuts.len() + 4 <= bins {
                    add_outer_cuts(&mut cuts, &values);
                }
                let fallback_cuts =
                    (cuts.len() + 1 == bins).then(|| quantile_cuts(&values, bins - 1));
                SurveyedFeature {
                    column,
                    feature: Feature::numeric(name, cuts),
                    fallback_cuts,
                    crowded: false,
                }
            }
            Self::Counts(counts) => {
                let mut counts: Vec<_> = counts.into_iter().collect();
                counts.sort_unstable_by(|(a, a_count), (b, b_count)| {
                    b_count.cmp(a_count).then(a.cmp(b))
                });
                let crowded = counts.len() > Dataset::MAX_CATEGORIES;
                let categories = counts
                    .into_iter()
                    .take(Dataset::MAX_CATEGORIES)
                    .map(|(text, _)| text)
                    .collect();
                SurveyedFeature {
                    column,
                    feature: Feature::categorical(name, categories),
                    fallback_cuts: None,
                    crowded,
                }
            }
        }
    }
}

/// The values that are not missing, in order. Integers sort faster than floats compare.
fn sorted(values: &[f64]) -> Vec<f64> {
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let present = values.iter().filter(|value| !value.is_nan());
    let mut keys: Vec<_> = present.map(|value| flip(value.to_bits().cast_signed())).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| f64::from_bits(flip(key).cast_unsigned())).collect()
}

/// One row from each of so many equal ranges, chosen by a hash, in ascending order; and whether
/// that is all rows.
fn sample_rows(rows: u64, features: usize) -> (Vec<usize>, bool) {
    let size = (SAMPLE_VALUES / features as u64).clamp(SAMPLE_ROWS[0], SAMPLE_ROWS[1]).min(rows);
    let start = |range: u64| range * (rows / size) + range * (rows % size) / size;
    let pick = |range| {
        start(range) + u64::from(random::mix(saturate(range))) % (start(range + 1) - start(range))
    };
    ((0..size).map(|range| host_index(pick(range))).collect(), size == rows)
}
