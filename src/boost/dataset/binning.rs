//! The second pass over a table, which turns every value into a byte, a category or words.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::findings::{SurveyedFeature, mend};
use super::rare::{PlaneWatch, Watch};
use super::survey::Survey;
use super::{Dataset, sparse_binning};
use crate::boost::collective::share::weight_of;
use crate::boost::encoding::encoder::{BLOCK_ROWS, Encoder, MISSING_CODE};
use crate::boost::encoding::feature::Coding;
use crate::boost::encoding::matrix::{BINS, BinMatrix, ByteColumn, PLANE_COLUMNS};
use crate::boost::encoding::nominal::Nominal;
use crate::boost::encoding::plane_search::{PlaneBlock, PlaneSearch};
use crate::boost::encoding::stored::StoredBins;
use crate::data::Columns;
use crate::device::tiles::host_index;
use crate::host_memory::{self, SpillBudget};
use crate::progress::Monitor;
use crate::{Result, Rows};

/// The rows of a text that one thread takes at a time.
const NOMINAL_ROWS: usize = 2048;

/// What a pass has found beside the bins, for each feature.
struct Pass {
    nominals: Vec<Nominal>,
    /// 1 if it needs its fallback cuts.
    met_missing: Vec<u64>,
    /// All its values, if they are few and the sample missed some.
    values: Vec<Option<Vec<f64>>>,
}

/// The pass is repeated if it shows that the sample misled. A feature whose cuts take all its bins
/// has none for missing values, and takes its fallback cuts if one turns up. A feature of few values
/// gets cuts for those that were not sampled.
pub(super) fn bin(
    rows: &Rows<'_>,
    table: &Columns,
    mut survey: Survey,
    spill_budget: SpillBudget,
    monitor: impl Fn() -> Result<Monitor>,
) -> Result<Dataset> {
    let (bins, columns, nominals) = loop {
        if let Some(entries) = sparse_binning::take_entries(rows, &mut survey) {
            let lens = sparse_binning::settle(&mut survey, entries)?;
            let (columns, features) = (byte_columns(&survey.features), &survey.features[..]);
            let (table, monitor) = ((rows, table.len()), &mut monitor()?);
            let bins =
                sparse_binning::bin(table, (features, &lens), &columns, &spill_budget, monitor)?;
            let nominals = std::iter::repeat_n(Arc::default(), features.len());
            break (StoredBins::Sparse(bins), columns, nominals.collect());
        }
        let columns = byte_columns(&survey.features);
        let mut bins = BinMatrix::zeroed(host_index(rows.len()), columns.len(), &spill_budget)?;
        let Pass { nominals, met_missing, values } =
            fill(&mut bins, rows, table, &survey, &columns, &spill_budget, &mut monitor()?)?;
        if mend(&mut survey.features, (met_missing, values), &survey.share.team)? {
            break (StoredBins::Dense(bins), columns, nominals.into_iter().map(Arc::new).collect());
        }
    };
    let (rows, Survey { features, sides, share, .. }) = (host_index(rows.len()), survey);
    let features = features.into_iter().map(|it| it.feature).collect();
    Ok(Dataset { rows, features, columns, bins, nominals, sides, spill_budget, share })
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

fn fill(
    bins: &mut BinMatrix,
    rows: &Rows<'_>,
    table: &Columns,
    survey: &Survey,
    columns: &[ByteColumn],
    spill_budget: &SpillBudget,
    monitor: &mut Monitor,
) -> Result<Pass> {
    let (features, weights) = (&survey.features, survey.sides.weights.as_deref());
    let encoders: Vec<_> =
        features.iter().map(|it| Encoder::new(&it.feature, it.column, rows)).collect();
    let watches: Vec<_> =
        features.iter().map(|it| Some(Watch::new(it.few.as_ref()?, it.feature.cuts()?))).collect();
    let lane = |column: &ByteColumn| {
        let missing_bin = u8::try_from(column.bins() - 1).ok()?;
        encoders[column.signal].lane(missing_bin).filter(|it| it.cuts.len() < column.value_bins)
    };
    let searches: Vec<_> =
        columns.par_chunks(PLANE_COLUMNS).map(|it| PlaneSearch::new(it.iter().map(lane))).collect();
    let of_plane =
        |plane: &[ByteColumn]| PlaneWatch::new(plane.iter().map(|it| watches[it.signal].as_ref()));
    let plane_watches = Vec::from_iter(columns.chunks(PLANE_COLUMNS).map(of_plane));
    let met_missing: Vec<_> = encoders.iter().map(|_| AtomicBool::new(false)).collect();
    let zeroed =
        |it: &SurveyedFeature| Nominal::zeroed(&it.feature, host_index(rows.len()), spill_budget);
    let mut nominals = features.iter().map(zeroed).collect::<Result<Vec<_>>>()?;
    for chunk in rows.chunks(&Encoder::wanted(&encoders, table.len()))? {
        let chunk = chunk?;
        let range = chunk.range();
        // Categories are found beside the bins, while their rows are in the cache.
        let shared = nominals.iter_mut().map(|it| host_memory::shared(it.categories_mut()));
        let shared: Vec<_> = shared.zip(&encoders).filter(|it| !it.0.is_empty()).collect();
        bins.fill(range.clone(), |rows, block| {
            let in_chunk = rows.start - range.start..rows.end - range.start;
            let (mut codes, mut plane) = ([0; BLOCK_ROWS], PlaneBlock::new(rows.len()));
            let (mut values, mut cleared) = ([0.0; BLOCK_ROWS], [false; PLANE_COLUMNS]);
            let has_weight = |at: usize| weight_of(weights, rows.start + at) > 0.0;
            let note_missing = |signal: usize, is_missing: &dyn Fn(usize) -> bool| {
                let counts = |at| is_missing(at) && has_weight(at);
                if features[signal].fallback_cuts.is_some() && (0..rows.len()).any(counts) {
                    met_missing[signal].store(true, Relaxed);
                }
            };
            for (index, column) in columns.iter().enumerate() {
                let (search, lane) = (&searches[index / PLANE_COLUMNS], index % PLANE_COLUMNS);
                if lane == 0 {
                    search.run(&chunk, in_chunk.clone(), &mut plane);
                    block.fill_plane(index / PLANE_COLUMNS, plane.bins.iter().copied());
                    let watch = plane_watches[index / PLANE_COLUMNS].as_ref();
                    cleared = watch.map(|it| it.clears(&plane.values)).unwrap_or_default();
                }
                let encoder = &encoders[column.signal];
                let watch = watches[column.signal].as_ref().filter(|it| it.is_open());
                if search.serves(lane) {
                    let bins = plane.bins.iter().map(|bins| usize::from(bins[lane]));
                    match watch {
                        Some(_) if cleared[lane] && chunk.is_single(encoder.column) => {}
                        Some(watch) if chunk.is_single(encoder.column) => {
                            let values = plane.values.iter().map(|it| f64::from(it[lane]));
                            watch.check(bins.zip(values), has_weight);
                        }
                        Some(watch) => {
                            encoder.numbers(&chunk, in_chunk.clone(), &mut values);
                            watch.check(bins.zip(values.iter().copied()), has_weight);
                        }
                        None => {}
                    }
                    if plane.has_missing[lane] {
                        note_missing(column.signal, &|at| plane.values[at][lane].is_nan());
                    }
                    continue;
                }
                if column.first == 0 {
                    encoder.encode(&chunk, in_chunk.clone(), &mut codes);
                    note_missing(column.signal, &|at| codes[at] == MISSING_CODE);
                    if let Some(watch) = watch {
                        encoder.numbers(&chunk, in_chunk.clone(), &mut values);
                        let bins = codes[..rows.len()].iter().map(|&code| usize::from(code));
                        watch.check(bins.zip(values.iter().copied()), has_weight);
                    }
                }
                block.fill(index, column.bins_of(&codes));
            }
            for (indices, encoder) in &shared {
                let found = encoder.nominal(&chunk, in_chunk.clone());
                let pairs = indices[rows.clone()].iter().zip(found.categories());
                pairs.for_each(|(index, &found)| index.store(found, Relaxed));
            }
        });
        let pairs = nominals.par_iter_mut().zip(&encoders);
        pairs.filter(|it| matches!(it.0, Nominal::Words { .. })).try_for_each(
            |(nominal, encoder)| {
                let starts = (0..range.len()).into_par_iter().step_by(NOMINAL_ROWS);
                let read = |start| {
                    (
                        range.start + start,
                        encoder.nominal(&chunk, start..range.len().min(start + NOMINAL_ROWS)),
                    )
                };
                let blocks: Vec<_> = starts.map(read).collect();
                blocks
                    .iter()
                    .try_for_each(|(first, it)| nominal.write_words(*first, it, spill_budget))
            },
        )?;
        monitor.advance(range.len() as u64, None)?;
    }
    let values = Watch::finish(watches, &survey.share.team)?;
    if survey.has_known_features {
        Encoder::judge(&encoders, rows)?;
    }
    let met_missing = met_missing.into_iter().map(|met| met.into_inner().into()).collect();
    Ok(Pass { nominals, met_missing, values })
}
