//! The second pass over a table with few entries, which visits only those.

use rayon::prelude::*;

use super::findings::SurveyedFeature;
use super::rare::Watch;
use super::survey::Survey;
use crate::boost::collective::share::weight_of;
use crate::boost::encoding::encoder::{MISSING_CODE, code_of};
use crate::boost::encoding::matrix::ByteColumn;
use crate::boost::encoding::sparse::{SparseBins, Unfilled};
use crate::data::{ColumnKind, Entries};
use crate::device::tiles::{host_index, narrow};
use crate::host_memory::SpillBudget;
use crate::primitives::host;
use crate::progress::Monitor;
use crate::{Result, Rows};

/// One feature on its way into its byte columns.
struct Filling<'a, 'b> {
    surveyed: &'a SurveyedFeature,
    columns: &'a [ByteColumn],
    unfilled: &'a mut [Unfilled<'b>],
    watch: Option<Watch<'a>>,
    /// Among the entries so far, those in rows with a weight.
    weighted: usize,
    met_missing: bool,
}

/// For each feature: 1 if it needs its fallback cuts; and all its values, if the sample missed some of few.
type Surprises = (Vec<u64>, Vec<Option<Vec<f64>>>);

/// Empty bins for the table, if it is best stored sparse.
pub(super) fn room_for(
    rows: &Rows<'_>,
    survey: &Survey,
    columns: &[ByteColumn],
    spill_budget: &SpillBudget,
) -> Result<Option<SparseBins>> {
    let is_numeric = survey.features.iter().all(|it| it.feature.cuts().is_some());
    let Some(entries) = survey.entries.as_ref().filter(|_| is_numeric) else { return Ok(None) };
    let lens: Vec<_> = columns.iter().map(|it| entries[it.signal]).collect();
    let absent_bin = |column: &ByteColumn| {
        column.bin_of(code_of(&survey.features[column.signal].feature, rows.absent()))
    };
    let zeroed =
        || SparseBins::zeroed(columns.iter().map(absent_bin).collect(), &lens, spill_budget);
    SparseBins::suit(rows.len(), &lens).then(zeroed).transpose()
}

/// `width` is the number of the table's own columns.
pub(super) fn fill(
    bins: &mut SparseBins,
    (rows, width): (&Rows<'_>, usize),
    survey: &Survey,
    columns: &[ByteColumn],
    monitor: &mut Monitor,
) -> Result<Surprises> {
    let (weights, mut unfilled) = (survey.sides.weights.as_deref(), bins.unfilled());
    let by_feature = || columns.chunk_by(|a, b| a.signal == b.signal);
    let parts = by_feature().zip(host::split(&mut unfilled, by_feature().map(<[_]>::len)));
    let start = |(surveyed, (columns, unfilled))| Filling::new(surveyed, columns, unfilled);
    let mut features: Vec<_> = survey.features.iter().zip(parts).map(start).collect();
    let wanted = vec![Some(ColumnKind::Number); width];
    for chunk in rows.chunks(&wanted)? {
        let chunk = chunk?;
        let (entries, first) = (chunk.entries(), narrow("rows", chunk.range().start)?);
        let add = |it: &mut Filling<'_, '_>| it.add(entries?, first, weights);
        features.par_iter_mut().try_for_each(add).ok_or_else(|| rows.changed())?;
        monitor.advance(chunk.range().len() as u64, None)?;
    }
    let weighted = (0..host_index(rows.len())).filter(|&it| weight_of(weights, it) > 0.0).count();
    if features.iter().any(|it| !it.unfilled[0].rows.is_empty()) {
        return Err(rows.changed());
    }
    features.par_iter_mut().filter(|it| it.weighted < weighted).for_each(|it| {
        it.look_at(&[rows.absent()], &[code_of(&it.surveyed.feature, rows.absent())], |_| true);
    });
    let (met_missing, watches) =
        features.into_iter().map(|it| (u64::from(it.met_missing), it.watch)).unzip();
    Ok((met_missing, Watch::finish(watches, &survey.share.team)?))
}

impl<'a, 'b> Filling<'a, 'b> {
    fn new(
        surveyed: &'a SurveyedFeature,
        columns: &'a [ByteColumn],
        unfilled: &'a mut [Unfilled<'b>],
    ) -> Self {
        let watch = surveyed.few.as_ref().zip(surveyed.feature.cuts());
        let watch = watch.map(|(few, cuts)| Watch::new(few, cuts));
        Self { surveyed, columns, unfilled, watch, weighted: 0, met_missing: false }
    }

    /// Takes rows from the table's row `first`. Fails if the survey counted fewer entries.
    fn add(&mut self, entries: &Entries, first: u32, weights: Option<&[f32]>) -> Option<()> {
        let (rows, values) = entries.column(self.surveyed.column);
        let codes: Vec<_> = values.iter().map(|&it| code_of(&self.surveyed.feature, it)).collect();
        for (column, unfilled) in self.columns.iter().zip(&mut *self.unfilled) {
            let to_rows = unfilled.rows.split_off_mut(..rows.len())?;
            to_rows.iter_mut().zip(rows).for_each(|(to, row)| *to = first + row);
            let to_bins = unfilled.bins.split_off_mut(..rows.len())?;
            to_bins.iter_mut().zip(column.bins_of(&codes)).for_each(|(to, bin)| *to = bin);
        }
        let has_weight = |at: usize| weight_of(weights, (first + rows[at]) as usize) > 0.0;
        self.weighted += (0..rows.len()).filter(|&at| has_weight(at)).count();
        self.look_at(values, &codes, has_weight);
        Some(())
    }

    /// Notes what the sample did not show, among the values that `count`.
    fn look_at(&mut self, values: &[f64], codes: &[u16], counts: impl Fn(usize) -> bool) {
        let SurveyedFeature { feature, fallback_cuts, .. } = self.surveyed;
        self.met_missing |= fallback_cuts.is_some()
            && (0..codes.len()).any(|at| codes[at] == MISSING_CODE && counts(at));
        if let Some(watch) = self.watch.as_ref().filter(|it| it.is_open()) {
            let pairs = codes.iter().zip(values);
            watch.check(pairs.map(|(&code, &it)| (code.into(), feature.number(it))), counts);
        }
    }
}
