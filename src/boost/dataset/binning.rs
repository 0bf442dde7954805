//! The second pass over a table, which turns every value into a byte, a category or words.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::encoder::{BLOCK_ROWS, Encoder, MISSING_CODE};
use super::findings::SurveyedFeature;
use super::nominal::Nominal;
use super::plane_search::{PlaneBlock, PlaneSearch};
use super::survey::Survey;
use super::{BINS, BinMatrix, ByteColumn, Dataset, PLANE_COLUMNS, weight_of};
use crate::boost::model::Coding;
use crate::data::Columns;
use crate::device::tiles::host_index;
use crate::host_memory::{self, Room};
use crate::progress::Monitor;
use crate::{Result, Rows};

/// The rows of a text that one thread takes at a time.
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
        let (nominals, mut met_missing) =
            fill(&mut bins, rows, table, &survey, &columns, &mut monitor()?)?;
        survey.share.team.sum(&mut met_missing)?;
        if met_missing.iter().all(|&met| met == 0) {
            let (rows, Survey { features, sides, share }) = (host_index(rows.len()), survey);
            let features = features.into_iter().map(|it| it.feature).collect();
            return Ok(Dataset { rows, features, columns, bins, nominals, sides, room, share });
        }
        for (surveyed, _) in survey.features.iter_mut().zip(met_missing).filter(|it| it.1 > 0) {
            let cuts = surveyed.fallback_cuts.take().unwrap_or_default();
            surveyed.feature = surveyed.feature.with_cuts(cuts);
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

/// Returns, for each feature, its nominal form, and 1 if it needs its fallback cuts.
fn fill(
    bins: &mut BinMatrix,
    rows: &Rows<'_>,
    table: &Columns,
    survey: &Survey,
    columns: &[ByteColumn],
    monitor: &mut Monitor,
) -> Result<(Vec<Nominal>, Vec<u64>)> {
    let (features, weights) = (&survey.features, survey.sides.weights.as_deref());
    let encoders: Vec<_> = features.iter().map(|it| Encoder::new(&it.feature, it.column)).collect();
    let lane = |column: &ByteColumn| {
        let missing_bin = u8::try_from(column.bins() - 1).ok()?;
        encoders[column.signal].lane(missing_bin).filter(|it| it.cuts.len() < column.value_bins)
    };
    let searches: Vec<_> =
        columns.par_chunks(PLANE_COLUMNS).map(|it| PlaneSearch::new(it.iter().map(lane))).collect();
    let met_missing: Vec<_> = encoders.iter().map(|_| AtomicBool::new(false)).collect();
    // Categories are found beside the bins, while their rows are in the cache.
    let room = |it: &SurveyedFeature| match it.feature.coding() {
        Coding::ManyCategories(_) => host_memory::zeroed("categories", host_index(rows.len())),
        _ => Ok(Vec::new()),
    };
    let mut categories: Vec<Vec<u32>> = features.iter().map(room).collect::<Result<_>>()?;
    let shared = categories.iter_mut().map(|places| host_memory::shared(places)).zip(&encoders);
    let shared: Vec<_> = shared.filter(|(places, _)| !places.is_empty()).collect();
    let start = |it: &SurveyedFeature| it.feature.words().map(|_| Nominal::empty(&it.feature));
    let mut texts: Vec<_> = features.iter().map(start).collect();
    for chunk in rows.chunks(&Encoder::wanted(&encoders, table.len()))? {
        let chunk = chunk?;
        let range = chunk.range();
        bins.fill(range.clone(), |rows, block| {
            let in_chunk = rows.start - range.start..rows.end - range.start;
            let (mut codes, mut plane) = ([0; BLOCK_ROWS], PlaneBlock::new(rows.len()));
            let note_missing = |signal: usize, is_missing: &dyn Fn(usize) -> bool| {
                let counts = |(at, row)| is_missing(at) && weight_of(weights, row) > 0.0;
                if features[signal].fallback_cuts.is_some() && rows.clone().enumerate().any(counts)
                {
                    met_missing[signal].store(true, Relaxed);
                }
            };
            for (place, column) in columns.iter().enumerate() {
                let (search, lane) = (&searches[place / PLANE_COLUMNS], place % PLANE_COLUMNS);
                if lane == 0 {
                    search.run(&chunk, in_chunk.clone(), &mut plane);
                    block.fill_plane(place / PLANE_COLUMNS, plane.bins.iter().copied());
                }
                if search.serves(lane) {
                    if plane.has_missing[lane] {
                        note_missing(column.signal, &|at| plane.values[at][lane].is_nan());
                    }
                    continue;
                }
                if column.first == 0 {
                    encoders[column.signal].encode(&chunk, in_chunk.clone(), &mut codes);
                    note_missing(column.signal, &|at| codes[at] == MISSING_CODE);
                }
                block.fill(place, column.bins_of(&codes));
            }
            for (places, encoder) in &shared {
                let found = encoder.nominal(&chunk, in_chunk.clone());
                let pairs = places[rows.clone()].iter().zip(found.categories());
                pairs.for_each(|(place, &found)| place.store(found, Relaxed));
            }
        });
        let pairs =
            texts.par_iter_mut().zip(&encoders).filter_map(|it| Some((it.0.as_mut()?, it.1)));
        pairs.for_each(|(nominal, encoder)| {
            let starts = (0..range.len()).into_par_iter().step_by(NOMINAL_ROWS);
            let read =
                |start| encoder.nominal(&chunk, start..range.len().min(start + NOMINAL_ROWS));
            starts.map(read).collect::<Vec<_>>().into_iter().for_each(|it| nominal.append(it));
        });
        monitor.advance(range.len() as u64, None)?;
    }
    let nominal = |(words, places): (Option<_>, Vec<_>)| match words {
        None if !places.is_empty() => Nominal::Categories(places),
        words => words.unwrap_or_default(),
    };
    let nominals = texts.into_iter().zip(categories).map(nominal).collect();
    Ok((nominals, met_missing.into_iter().map(|met| met.into_inner().into()).collect()))
}
