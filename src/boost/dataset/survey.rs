//! The first pass over a table: its weights, labels, categories, words, and a sample for the cuts.
//!
//! Rows of weight 0 add nothing to it. No result depends on where the table's batches end.

use arrow_array::ArrayRef;
use foldhash::HashMap;
use rayon::prelude::*;

use super::column_entries::{ColumnEntries, TASK_FEATURES};
use super::findings::{Findings, Rules, SurveyedFeature};
use super::label_scale::LabelScale;
use super::roles::{Question, Roles};
use super::targets::{LabelReader, QueryReader, Side, SideInput};
use super::{Sides, weights};
use crate::boost::collective::share::{Share, sorted, weight_of};
use crate::boost::encoding::encoder::BLOCK_ROWS;
use crate::boost::encoding::tokens::{Tokenizer, composed};
use crate::data::single;
use crate::data::{Chunk, Columns, Entries, arrow};
use crate::device::tiles::{host_index, narrow};
use crate::host_memory::SpillBudget;
use crate::primitives::host;
use crate::progress::Monitor;
use crate::{Error, Result, Rows, host_memory};

/// The sample has about this many values, within the bounds on its rows.
const SAMPLE_VALUES: u64 = 1 << 25;
const SAMPLE_ROWS: [u64; 2] = [1 << 14, 1 << 17];

/// So many columns are sampled together, since in a matrix they may share a cache line.
const NEIGHBOURS: usize = 16;
/// The fewest rows whose categories are worth a thread.
const MIN_SHARE_ROWS: usize = 4096;

pub(super) struct Survey {
    pub features: Vec<SurveyedFeature>,
    pub sides: Sides,
    pub share: Share,
    /// Whether the features are those of another data set, or of a model.
    pub has_known_features: bool,
    /// Those of each feature, if only entries were read.
    pub entries: Option<Vec<ColumnEntries>>,
}

/// What has been seen of one feature.
struct Seen<'a> {
    column: usize,
    question: Question,
    /// For numbers, an index for each sampled row.
    sample: &'a mut [f64],
    /// In place of that, if only entries are read: those of the sampled rows.
    sampled_entries: Vec<f64>,
    /// For categories and words, one for each thread that counts.
    counters: Vec<Counter>,
}

#[derive(Clone, Default)]
struct Counter {
    counts: Counts,
    /// The rows with each small number that was not spelled.
    by_number: Vec<u64>,
}

/// The rows with each category, or the sampled rows with each word; and the last of them.
type Counts = HashMap<String, (u64, usize)>;

impl Survey {
    pub fn take(
        rows: &Rows<'_>,
        columns: &Columns,
        roles: Roles,
        share: Share,
        budget: &SpillBudget,
        monitor: &mut Monitor,
    ) -> Result<Self> {
        let Roles { kinds, features, bins, subset_categories, has_known_features, .. } = roles;
        let len = host_index(rows.len());
        let read = |origin| weights::read(rows, columns, origin, &share.team, budget, monitor);
        let (weights, weight_unit) = roles.weights.map(read).transpose()?.unzip();
        let mut labels = LabelReader::new(roles.target, columns, &kinds, len, budget)?;
        let mut queries = roles.queries.map(QueryReader::new);
        let name_of = |origin: &SideInput| match origin {
            SideInput::Column(column) => Some(columns.name(*column).to_owned()),
            SideInput::Given(_) => None,
        };
        let base_margin_names = roles.base_margins.iter().filter_map(name_of).collect();
        let margins = roles.base_margins.into_iter();
        let margins = margins.map(|it| Side::new(it, "the base margin", columns, len, budget));
        let mut margins = margins.collect::<Result<Vec<_>>>()?;
        let more_target_names = roles.more_targets.iter().filter_map(name_of).collect();
        let more = roles
            .more_targets
            .into_iter()
            .map(|it| Side::new(it, "a target", columns, len, budget));
        let mut more_targets = more.collect::<Result<Vec<_>>>()?;

        let size = (SAMPLE_VALUES / features.len() as u64).clamp(SAMPLE_ROWS[0], SAMPLE_ROWS[1]);
        let whole_sample = share.sample(weights.as_deref(), size)?;
        let sample = &whole_sample.rows;
        if whole_sample.len == 0 {
            return Err(Error::Data(format!("every row of {} has weight zero", rows.name())));
        }
        let reads_entries = rows.has_entries();
        let numeric = features
            .iter()
            .filter(|it| matches!(it.1, Question::Cuts(_)) && !reads_entries)
            .count();
        let named = features.iter().filter(|it| matches!(it.1, Question::Categories(_))).count();
        let mut values = host_memory::zeroed("sampled values", sample.len() * numeric)?;
        let mut samples = values.chunks_mut(sample.len().max(1));
        let start = |(column, question)| {
            let sample = if let Question::Cuts(_) = question { samples.next() } else { None };
            let counters = match question {
                Question::Categories(_) => rayon::current_num_threads().div_ceil(named),
                Question::Words => 1,
                _ => 0,
            };
            let counters = vec![Counter::default(); counters];
            let (sample, sampled_entries) = (sample.unwrap_or_default(), Vec::new());
            Seen { column, question, sample, sampled_entries, counters }
        };
        let mut seen: Vec<_> = features.into_iter().map(start).collect();
        let mut entries =
            Vec::from_iter(seen.iter().filter(|_| reads_entries).map(|_| ColumnEntries::default()));
        // A sample of all rows misses no value.
        let most_values = if whole_sample.is_complete { 0 } else { bins + 1 };
        let note =
            |seen: &Seen<'_>, own: &mut ColumnEntries, values: &mut dyn Iterator<Item = f64>| {
                match seen.question.known() {
                    Some(feature) => own.add(values, feature.missing(), 0),
                    None => own.add(values, &roles.missing, most_values),
                }
            };

        for chunk in rows.chunks(&kinds)? {
            let (chunk, weights) = (chunk?, weights.as_deref());
            let range = chunk.range();
            labels.read(rows, &chunk, weights)?;
            queries.iter_mut().try_for_each(|queries| queries.read(rows, &chunk))?;
            more_targets.iter_mut().for_each(|side| side.take(&chunk));
            for side in &mut margins {
                side.read(rows, &chunk, |margin| single(margin).is_finite())?;
            }
            let [from, to] =
                [range.start, range.end].map(|row| sample.partition_point(|&other| other < row));
            let sampled: Vec<_> = sample[from..to].iter().map(|row| row - range.start).collect();
            match chunk.entries().filter(|_| reads_entries) {
                Some(block) => {
                    sample_entries(&mut seen, (block, range.len()), &sampled);
                    seen.par_iter().zip(&mut entries).with_max_len(TASK_FEATURES).for_each(
                        |(seen, own)| {
                            let (rows, values) = block.column(seen.column);
                            let has_weight =
                                |row: u32| weight_of(weights, range.start + row as usize) > 0.0;
                            let weighted = rows.iter().zip(values).filter(|it| has_weight(*it.0));
                            own.len += rows.len() as u64;
                            note(seen, own, &mut weighted.map(|it| *it.1));
                        },
                    );
                }
                None => sample_cells(&mut seen, &chunk, (from, &sampled)),
            }
            let named = seen.par_iter_mut().filter(|it| !it.counters.is_empty());
            named.for_each(|seen| seen.count(&chunk, &sampled, weights));
            monitor.advance(range.len() as u64, None)?;
        }

        if reads_entries {
            let weighted = (0..len).filter(|&row| weight_of(weights.as_deref(), row) > 0.0).count();
            let with_absent =
                seen.par_iter().zip(&mut entries).filter(|it| it.1.weighted < weighted as u64);
            with_absent
                .for_each(|(seen, own)| note(seen, own, &mut std::iter::once(rows.absent())));
        }
        let entries = reads_entries.then_some(entries);
        let zeros_among = if reads_entries && rows.absent() == 0.0 { sample.len() } else { 0 };
        let mut findings: Vec<_> =
            seen.into_par_iter().map(|it| it.findings(zeros_among)).collect();
        Findings::all_reduce(&mut findings, &share.team)?;
        let (sampled, is_complete) = (whole_sample.len, whole_sample.is_complete);
        let rules =
            Rules { bins, subset_categories, missing: &roles.missing, sampled, is_complete };
        for column in &findings {
            narrow("categories", column.counts.len() + 1)?;
        }
        for column in &mut findings {
            if column.becomes_text() {
                rows.note(&format!(
                    "{:?} holds running text, so it counts by its words; name it as categorical or as text to decide that yourself",
                    columns.name(column.column)
                ));
            }
        }
        let features: Vec<_> =
            findings.into_par_iter().map(|it| it.conclude(columns, rules)).collect();
        let with_missing = (0..features.len()).filter(|&it| features[it].has_missing);
        let target_column = labels.column();
        let target = labels.finish(rows, &share)?;
        let sides = Sides {
            target_name: target_column.map(|column| columns.name(column).into()),
            labels_are_text: target_column.is_some_and(|column| columns.is_typed_text(column)),
            label_scale: LabelScale::of(&target, weights.as_deref(), &whole_sample, &share.team)?,
            target,
            more_targets: more_targets.into_iter().map(|it| it.numbers).collect(),
            more_target_names,
            weights,
            weight_unit: weight_unit.unwrap_or(1.0),
            base_margins: margins.into_iter().map(|it| it.numbers).collect(),
            base_margin_names,
            absent_is_missing: rows.absent_is_missing(),
            sparse: (rows.is_sparse() && !rows.absent_is_missing()).then(|| with_missing.collect()),
            conventions: rows.conventions(),
            queries: queries.map(|queries| queries.finish(len, &share)).transpose()?,
        };
        Ok(Self { features, sides, share, has_known_features, entries })
    }
}

/// Takes the numbers of a chunk's `sampled` rows, which so many `earlier` ones come before.
fn sample_cells(seen: &mut [Seen<'_>], chunk: &Chunk<'_>, (earlier, sampled): (usize, &[usize])) {
    seen.par_chunks_mut(NEIGHBOURS).for_each(|group| {
        for (earlier, rows) in (earlier..).step_by(BLOCK_ROWS).zip(sampled.chunks(BLOCK_ROWS)) {
            for seen in group.iter_mut().filter(|it| !it.sample.is_empty()) {
                chunk.numbers(seen.column, rows.iter().copied(), &mut seen.sample[earlier..]);
            }
        }
    });
}

/// Takes the entries of the `sampled` ones among so many `rows`.
fn sample_entries(seen: &mut [Seen<'_>], (entries, rows): (&Entries, usize), sampled: &[usize]) {
    let mut is_sampled = vec![false; rows];
    sampled.iter().for_each(|&row| is_sampled[row] = true);
    seen.par_iter_mut().with_max_len(TASK_FEATURES).for_each(|seen| {
        let (rows, values) = entries.column(seen.column);
        if let Question::Cuts(_) = seen.question {
            let sampled = rows.iter().zip(values).filter(|it| is_sampled[*it.0 as usize]);
            seen.sampled_entries.extend(sampled.map(|it| it.1));
        }
    });
}

/// Counts the rows that have each of a dictionary's `values`.
fn add_keys(counts: &mut Counts, values: &ArrayRef, by_key: &[u64]) {
    let (found, mut scratch) = (by_key.iter().enumerate().filter(|it| *it.1 > 0), String::new());
    counts.reserve(found.clone().count().saturating_sub(counts.len()));
    for (key, &rows) in found {
        let Some(text) = arrow::text(values, key, &mut scratch) else { continue };
        match counts.get_mut(text) {
            Some((count, _)) => *count += rows,
            None => _ = counts.insert(text.into(), (rows, usize::MAX)),
        }
    }
}

impl Seen<'_> {
    /// Counts the chunk's categories, or the words of its `sampled` rows.
    fn count(&mut self, chunk: &Chunk<'_>, sampled: &[usize], weights: Option<&[f32]>) {
        let (column, range) = (self.column, chunk.range());
        let count = |counts: &mut Counts, text: &str, row| match counts.get_mut(text) {
            Some((count, last)) => *count += u64::from(std::mem::replace(last, row) != row),
            None => _ = counts.insert(text.into(), (1, row)),
        };
        if let Question::Words = self.question {
            let (mut tokenizer, mut scratch) = (Tokenizer::default(), String::new());
            for &row in sampled {
                let text = chunk.text(column, row, &mut scratch).unwrap_or_default();
                let counts = &mut self.counters[0].counts;
                tokenizer
                    .for_each_word(&composed(text), |word| count(counts, word, range.start + row));
            }
            return;
        }
        let share = range.len().div_ceil(self.counters.len()).max(MIN_SHARE_ROWS);
        let counters = self.counters.par_iter_mut().zip(host::ranges(range.len(), share));
        let is_weighted = |row: usize| weight_of(weights, range.start + row) > 0.0;
        counters.for_each(|(Counter { counts, by_number }, rows)| {
            if let Some(values) = chunk.dictionary(column) {
                let (mut keys, mut by_key) = ([0; BLOCK_ROWS], vec![0; values.len() + 1]);
                for start in rows.clone().step_by(BLOCK_ROWS) {
                    let rows = start..rows.end.min(start + BLOCK_ROWS);
                    chunk.keys(column, rows.clone(), &mut keys);
                    for (row, key) in rows.zip(keys) {
                        by_key[key.min(values.len())] += u64::from(is_weighted(row));
                    }
                }
                return add_keys(counts, values, &by_key[..values.len()]);
            }
            let mut numbers = [0; BLOCK_ROWS];
            for start in rows.clone().step_by(BLOCK_ROWS) {
                let rows = start..rows.end.min(start + BLOCK_ROWS);
                if !chunk.small_numbers(column, rows.clone(), &mut numbers) {
                    chunk.texts(column, rows, |row, text| {
                        if let Some(text) = text.filter(|_| is_weighted(row)) {
                            count(counts, text, range.start + row);
                        }
                    });
                    continue;
                }
                let most = numbers[..rows.len()].iter().max().map_or(0, |&it| it as usize);
                by_number.resize(by_number.len().max(most + 1), 0);
                for (row, &number) in rows.zip(&numbers) {
                    by_number[number as usize] += u64::from(is_weighted(row));
                }
            }
        });
    }

    /// Of so many sampled `rows`, those without an entry are 0.
    fn findings(mut self, rows: usize) -> Findings {
        let is_numeric = matches!(self.question, Question::Cuts(_));
        let zeros = if is_numeric { rows.saturating_sub(self.sampled_entries.len()) } else { 0 };
        self.sampled_entries.extend((zeros > 0).then_some(0.0));
        let spelled = |Counter { mut counts, by_number }| {
            for (number, rows) in by_number.into_iter().enumerate().filter(|it| it.1 > 0) {
                counts.entry(number.to_string()).or_default().0 += rows;
            }
            counts
        };
        let merged = self.counters.into_par_iter().map(spelled).reduce_with(|mut all, more| {
            more.into_iter().for_each(|(text, it)| all.entry(text).or_default().0 += it.0);
            all
        });
        let counts = merged.into_iter().flatten().map(|it| (it.0, it.1.0)).collect();
        Findings {
            column: self.column,
            question: self.question,
            values: sorted(if self.sample.is_empty() {
                &self.sampled_entries
            } else {
                self.sample
            }),
            more_zeros: zeros.saturating_sub(1),
            counts,
        }
    }
}
