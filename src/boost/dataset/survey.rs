//! The first pass over a table: its weights, labels, categories, and a sample for the cut points.
//!
//! Rows of weight 0 add nothing to it. No result depends on where the table's batches end.

use std::collections::HashMap;

use rayon::prelude::*;

use super::cuts::quantile_cuts;
use super::{Dataset, Target, describe, weight_of};
use crate::boost::{Feature, single};
use crate::data::{Chunk, ColumnKind, Columns};
use crate::device::tiles::{host_index, narrow, saturate};
use crate::progress::Monitor;
use crate::{Error, Result, Rows, random};

/// The sample has about this many values, within the bounds on its rows.
const SAMPLE_VALUES: u64 = 1 << 25;
const SAMPLE_ROWS: [u64; 2] = [1 << 14, 1 << 17];

/// Where labels or weights come from.
pub(super) enum Origin<Column = usize> {
    Column(Column),
    Given(Vec<f64>),
}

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
enum Seen {
    Sample(Vec<f64>),
    Counts(HashMap<String, u64>),
}

/// Labels or weights, as far as they have been read.
struct Side {
    column: Option<usize>,
    description: String,
    numbers: Vec<f64>,
}

impl Side {
    fn new(origin: Origin, role: &str, columns: &Columns) -> Self {
        let (column, numbers) = match origin {
            Origin::Column(column) => (Some(column), Vec::new()),
            Origin::Given(numbers) => (None, numbers),
        };
        Self {
            column,
            description: describe(role, column.map(|column| columns.name(column))),
            numbers,
        }
    }

    /// The chunk's values, each of which must be finite and `valid`.
    fn read(
        &mut self,
        rows: &Rows<'_>,
        chunk: &Chunk<'_>,
        valid: fn(f64) -> bool,
    ) -> Result<&[f64]> {
        let range = chunk.range();
        if let Some(column) = self.column {
            self.numbers.resize(range.end, 0.0);
            chunk.numbers(column, 0..range.len(), &mut self.numbers[range.start..]);
        }
        let values = &self.numbers[range.clone()];
        match values.par_iter().position_first(|&value| !(value.is_finite() && valid(value))) {
            None => Ok(values),
            Some(row) if values[row].is_nan() => {
                Err(self.fault(rows, range.start + row, "is empty or NaN"))
            }
            Some(row) if values[row].is_infinite() => {
                Err(self.fault(rows, range.start + row, "is infinite"))
            }
            Some(row) if values[row] < 0.0 => {
                Err(self.fault(rows, range.start + row, "is negative"))
            }
            Some(row) => {
                Err(self.fault(rows, range.start + row, "is beyond the range of 32-bit floats"))
            }
        }
    }

    fn fault(&self, rows: &Rows<'_>, row: usize, what: &str) -> Error {
        Error::Data(format!("{}: {} {what}", rows.locate(row as u64), self.description))
    }
}

/// A text target: a code for each row, given out in order of appearance.
#[derive(Default)]
struct TextLabels {
    codes: Vec<u32>,
    known: HashMap<String, u32>,
}

impl TextLabels {
    fn read(
        &mut self,
        rows: &Rows<'_>,
        chunk: &Chunk<'_>,
        side: &Side,
        weights: Option<&[f32]>,
    ) -> Result<()> {
        let mut scratch = String::new();
        for (place, row) in chunk.range().enumerate() {
            let text = side.column.and_then(|column| chunk.text(column, place, &mut scratch));
            let text = text.ok_or_else(|| side.fault(rows, row, "is empty or NaN"))?;
            let code = match self.known.get(text) {
                _ if weight_of(weights, row) == 0.0 => 0,
                Some(&code) => code,
                None => {
                    let code = narrow("different labels", self.known.len())?;
                    *self.known.entry(text.into()).or_insert(code)
                }
            };
            self.codes.push(code);
        }
        Ok(())
    }

    fn into_target(self) -> Target {
        let mut texts: Vec<_> = self.known.into_iter().collect();
        texts.sort_by_key(|&(_, code)| code);
        Target::Texts {
            codes: self.codes,
            texts: texts.into_iter().map(|(text, _)| text).collect(),
        }
    }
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
        let mut target = Side::new(roles.target, "the target", columns);
        let mut text_labels = target.column.is_some_and(is_text).then(TextLabels::default);
        let mut weight_side = roles.weights.map(|origin| Side::new(origin, "the weight", columns));
        let mut weights = weight_side.as_ref().map(|_| Vec::new());
        let sample = sample_rows(rows.len(), roles.features.len());
        let start = |&column: &usize| match is_text(column) {
            true => Seen::Counts(HashMap::new()),
            false => Seen::Sample(Vec::with_capacity(sample.len())),
        };
        let mut seen: Vec<_> = roles.features.iter().map(start).collect();

        for chunk in rows.chunks(&roles.kinds)? {
            let chunk = chunk?;
            let range = chunk.range();
            if let (Some(side), Some(weights)) = (&mut weight_side, &mut weights) {
                let values =
                    side.read(rows, &chunk, |weight| weight >= 0.0 && single(weight).is_finite())?;
                // GPUs take subnormal numbers for zero, so the host does too.
                weights.extend(
                    values.iter().map(|&weight| {
                        Some(single(weight)).filter(|w| w.is_normal()).unwrap_or(0.0)
                    }),
                );
            }
            let weights = weights.as_deref();
            match &mut text_labels {
                Some(labels) => labels.read(rows, &chunk, &target, weights)?,
                None => _ = target.read(rows, &chunk, |_| true)?,
            }
            let [from, to] =
                [range.start, range.end].map(|row| sample.partition_point(|&other| other < row));
            let counts = |place: &usize| weight_of(weights, range.start + place) > 0.0;
            let sampled: Vec<_> =
                sample[from..to].iter().map(|row| row - range.start).filter(counts).collect();
            seen.par_iter_mut().zip(&roles.features).for_each(|(seen, &column)| {
                seen.read(&chunk, column, &sampled, (0..range.len()).filter(counts));
            });
            monitor.advance(range.len() as u64, None)?;
        }
        if weights.as_ref().is_some_and(|weights| weights.iter().all(|&weight| weight == 0.0)) {
            return Err(Error::Data(format!("every row of {} has weight 0", rows.name())));
        }

        let conclude =
            |(seen, &column): (Seen, &usize)| seen.conclude(column, columns.name(column), bins);
        Ok(Self {
            features: seen.into_par_iter().zip(&roles.features).map(conclude).collect(),
            target_name: target.column.map(|column| columns.name(column).into()),
            target: text_labels.map_or(Target::Numbers(target.numbers), TextLabels::into_target),
            weights,
        })
    }
}

impl Seen {
    fn read(
        &mut self,
        chunk: &Chunk<'_>,
        column: usize,
        sampled: &[usize],
        all: impl Iterator<Item = usize>,
    ) {
        match self {
            Self::Sample(values) => {
                let start = values.len();
                values.resize(start + sampled.len(), 0.0);
                chunk.numbers(column, sampled.iter().copied(), &mut values[start..]);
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

    fn conclude(self, column: usize, name: &str, bins: usize) -> SurveyedFeature {
        match self {
            Self::Sample(mut values) => {
                let sampled = values.len();
                values.retain(|value| !value.is_nan());
                values.sort_unstable_by(f64::total_cmp);
                let cuts = quantile_cuts(&values, bins - usize::from(values.len() < sampled));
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

/// One row from each of so many equal ranges, chosen by a hash, in ascending order.
fn sample_rows(rows: u64, features: usize) -> Vec<usize> {
    let size = (SAMPLE_VALUES / features as u64).clamp(SAMPLE_ROWS[0], SAMPLE_ROWS[1]).min(rows);
    let start = |range: u64| range * (rows / size) + range * (rows % size) / size;
    let pick = |range| {
        start(range) + u64::from(random::mix(saturate(range))) % (start(range + 1) - start(range))
    };
    (0..size).map(|range| host_index(pick(range))).collect()
}
