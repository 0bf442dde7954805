//! The second pass over a table, which turns every value into a byte, a category or words.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::encoder::{BLOCK_ROWS, Encoder, MISSING_CODE};
use super::nominal::Nominal;
use super::survey::{Survey, SurveyedFeature};
use super::{BINS, BinMatrix, ByteColumn, Dataset, weight_of};
use crate::boost::Feature;
use crate::boost::model::Coding;
use crate::data::Columns;
use crate::device::tiles::host_index;
use crate::host_memory::Room;
use crate::progress::Monitor;
use crate::{Result, Rows};

/// The rows of a nominal feature that one thread takes at a time.
const NOMINAL_ROWS: usize = 2048;

/// A feature whose cuts take all its bins gets none for missing values. If one turns up, the feature
/// takes its fallback cuts and the pass is repeated.
pub(super) fn bin(
    rows: &Rows<'_>,
    table: &Columns,
    mut survey: Survey,
    room: Room,
    monitor: impl Fn() -> Result<Monitor>,
) -> Result<Dataset> {
    loop {
        let columns = byte_columns(&survey.features);
        let mut bins = BinMatrix::zeroed(host_index(rows.len()), columns.len(), &room)?;
        let (nominals, met_missing) =
            fill(&mut bins, rows, table, &survey, &columns, &mut monitor()?)?;
        if !met_missing.contains(&true) {
            let features = survey.features.into_iter().map(|it| it.feature).collect();
            let (rows, sides) = (host_index(rows.len()), survey.sides);
            return Ok(Dataset { rows, features, columns, bins, nominals, sides, room });
        }
        for (surveyed, _) in survey.features.iter_mut().zip(met_missing).filter(|it| it.1) {
            let cuts = surveyed.fallback_cuts.take().unwrap_or_default();
            surveyed.feature = Feature::new(surveyed.feature.name(), Coding::Cuts(cuts));
        }
    }
}

fn byte_columns(features: &[SurveyedFeature]) -> Vec<ByteColumn> {
    let mut columns = Vec::new();
    for (signal, surveyed) in features.iter().enumerate() {
        match surveyed.feature.coding() {
            Coding::Cuts(cuts) => {
                let has_missing = surveyed.fallback_cuts.is_none() || cuts.len() + 1 != BINS;
                columns.extend(ByteColumn::numeric(signal, cuts.len(), has_missing));
            }
            Coding::Categories(all) => columns.push(ByteColumn::categorical(signal, all.len())),
            Coding::ManyCategories(_) | Coding::Words(_) => {}
        }
    }
    columns
}

/// Returns, for each feature, its nominal form, and whether it needs its fallback cuts.
fn fill(
    bins: &mut BinMatrix,
    rows: &Rows<'_>,
    table: &Columns,
    survey: &Survey,
    columns: &[ByteColumn],
    monitor: &mut Monitor,
) -> Result<(Vec<Nominal>, Vec<bool>)> {
    let (features, weights) = (&survey.features, survey.sides.weights.as_deref());
    let encoders: Vec<_> = features.iter().map(|it| Encoder::new(&it.feature, it.column)).collect();
    let met_missing: Vec<_> = encoders.iter().map(|_| AtomicBool::new(false)).collect();
    let start = |(it, encoder): (&SurveyedFeature, &Encoder<'_>)| {
        if encoder.is_nominal() { Nominal::empty(&it.feature) } else { Nominal::Absent }
    };
    let mut nominals: Vec<_> = features.iter().zip(&encoders).map(start).collect();
    for chunk in rows.chunks(&Encoder::wanted(&encoders, table.len()))? {
        let chunk = chunk?;
        let range = chunk.range();
        bins.fill(range.clone(), |rows, block| {
            let mut codes = [0; BLOCK_ROWS];
            for (place, column) in columns.iter().enumerate() {
                if column.first == 0 {
                    let in_chunk = rows.start - range.start..rows.end - range.start;
                    encoders[column.signal].encode(&chunk, in_chunk, &mut codes);
                }
                let codes = &codes[..rows.len()];
                let is_missing =
                    |(row, &code)| code == MISSING_CODE && weight_of(weights, row) > 0.0;
                if features[column.signal].fallback_cuts.is_some()
                    && codes.contains(&MISSING_CODE)
                    && rows.clone().zip(codes).any(is_missing)
                {
                    met_missing[column.signal].store(true, Relaxed);
                }
                block.fill(place, column.bins_of(codes));
            }
        });
        let pairs = nominals.par_iter_mut().zip(&encoders).filter(|it| it.1.is_nominal());
        pairs.for_each(|(nominal, encoder)| {
            let starts = (0..range.len()).into_par_iter().step_by(NOMINAL_ROWS);
            let read =
                |start| encoder.nominal(&chunk, start..range.len().min(start + NOMINAL_ROWS));
            starts.map(read).collect::<Vec<_>>().into_iter().for_each(|it| nominal.append(it));
        });
        monitor.advance(range.len() as u64, None)?;
    }
    Ok((nominals, met_missing.into_iter().map(AtomicBool::into_inner).collect()))
}
