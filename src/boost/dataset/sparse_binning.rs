//! The second pass over a table with few entries, which visits only those.

use rayon::prelude::*;

use super::column_entries::{ColumnEntries, TASK_FEATURES};
use super::findings::{SurveyedFeature, mend};
use super::rare::Watch;
use super::survey::Survey;
use crate::boost::encoding::encoder::code_of;
use crate::boost::encoding::matrix::ByteColumn;
use crate::boost::encoding::sparse::{SparseBins, Unfilled};
use crate::data::{ColumnKind, Entries};
use crate::device::tiles::narrow;
use crate::host_memory::SpillBudget;
use crate::primitives::host;
use crate::progress::Monitor;
use crate::{Result, Rows};

/// So many features are settled together, which bounds the copies of their values.
const SETTLED_FEATURES: usize = 1 << 14;

/// Those of each feature, if the table is best stored sparse.
pub(super) fn take_entries(rows: &Rows<'_>, survey: &mut Survey) -> Option<Vec<ColumnEntries>> {
    let is_numeric = survey.features.iter().all(|it| it.feature.cuts().is_some());
    let suit = |all: &Vec<ColumnEntries>| {
        SparseBins::suit(rows.len(), all.len(), all.iter().map(|it| it.len).sum())
    };
    survey.entries.take().filter(|it| is_numeric && suit(it))
}

/// Mends the features as passes over the table would. Returns each one's number of entries.
pub(super) fn settle(survey: &mut Survey, mut entries: Vec<ColumnEntries>) -> Result<Vec<u64>> {
    let team = &survey.share.team;
    // Another worker's table may be dense, and so be mended all at once.
    let step = if team.is_spread() { entries.len() } else { SETTLED_FEATURES };
    for (features, entries) in survey.features.chunks_mut(step).zip(entries.chunks_mut(step)) {
        loop {
            let both = || features.par_iter().zip(&*entries);
            let met_missing =
                both().map(|(it, own)| u64::from(it.fallback_cuts.is_some() && own.has_missing));
            let watches = both().map(|(surveyed, own)| {
                let (few, cuts) = surveyed.few.as_ref().zip(surveyed.feature.cuts())?;
                let (watch, bin) =
                    (Watch::new(few, cuts), |value| cuts.partition_point(|&cut| cut <= value));
                watch.check(own.values.iter().map(|&value| (bin(value), value)), |_| true);
                Some(watch)
            });
            let found = (met_missing.collect(), Watch::finish(watches.collect(), team)?);
            if mend(features, found, team)? {
                break;
            }
        }
        entries.iter_mut().for_each(|it| it.values = Vec::new());
    }
    Ok(entries.iter().map(|it| it.len).collect())
}

/// With cuts that are settled. `width` is the number of the table's own columns.
pub(super) fn bin(
    (rows, width): (&Rows<'_>, usize),
    (features, lens): (&[SurveyedFeature], &[u64]),
    columns: &[ByteColumn],
    spill_budget: &SpillBudget,
    monitor: &mut Monitor,
) -> Result<SparseBins> {
    let absent_bin = |column: &ByteColumn| {
        column.bin_of(code_of(&features[column.signal].feature, rows.absent()))
    };
    let lens: Vec<_> = columns.iter().map(|it| lens[it.signal]).collect();
    let mut bins =
        SparseBins::zeroed(columns.iter().map(absent_bin).collect(), &lens, spill_budget)?;
    let mut unfilled = bins.unfilled();
    let by_feature = || columns.chunk_by(|a, b| a.signal == b.signal);
    let mut parts =
        Vec::from_iter(by_feature().zip(host::split(&mut unfilled, by_feature().map(<[_]>::len))));
    for chunk in rows.chunks(&vec![Some(ColumnKind::Number); width])? {
        let chunk = chunk?;
        let (entries, first) = (chunk.entries(), narrow("rows", chunk.range().start)?);
        let features = features.par_iter().zip(&mut parts).with_max_len(TASK_FEATURES);
        let added =
            features.try_for_each_init(Vec::new, |codes, (surveyed, (columns, unfilled))| {
                add(surveyed, (entries?, first), (columns, unfilled), codes)
            });
        added.ok_or_else(|| rows.changed())?;
        monitor.advance(chunk.range().len() as u64, None)?;
    }
    if unfilled.iter().any(|it| !it.rows.is_empty()) {
        return Err(rows.changed());
    }
    Ok(bins)
}

/// Takes one feature's entries in the rows from the table's row `first`. Fails if the survey counted fewer.
fn add(
    surveyed: &SurveyedFeature,
    (entries, first): (&Entries, u32),
    (columns, unfilled): (&[ByteColumn], &mut [Unfilled<'_>]),
    codes: &mut Vec<u16>,
) -> Option<()> {
    let (rows, values) = entries.column(surveyed.column);
    codes.clear();
    codes.extend(values.iter().map(|&it| code_of(&surveyed.feature, it)));
    for (column, unfilled) in columns.iter().zip(unfilled) {
        let to_rows = unfilled.rows.split_off_mut(..rows.len())?;
        to_rows.iter_mut().zip(rows).for_each(|(to, row)| *to = first + row);
        let to_bins = unfilled.bins.split_off_mut(..rows.len())?;
        to_bins.iter_mut().zip(column.bins_of(codes)).for_each(|(to, bin)| *to = bin);
    }
    Some(())
}
