//! Walks the trees in WGSL. Pages of trees that do not fit the budget are streamed.
//!
//! Neighbouring rows soon read different records, so a walk goes as fast as those are small. A page is therefore followed
//! by a short form of each record, in two words. The first is the left child, above the flag for missing values. The second
//! is the test, above the word of a row that has the column, and the shift that takes the code to that word's upper half.
//! A leaf is its own left child, with a test that no code passes. [`LONG`] marks a split that only its record tells.

use std::collections::VecDeque;

use ndarray::{Array2, ShapeBuilder};
use rayon::prelude::*;

use super::codes::Codes;
use super::forest::{CATEGORICAL, Forest, MISSING_RIGHT, Page, Record, Task};
use super::paths::{Points, gauss_legendre};
use super::run::{NAME, TILE_BYTES, Walker};
use crate::Result;
use crate::boost::encoding::encoder::{BLOCK_ROWS, MISSING_CODE};
use crate::boost::model::settings::MAX_DEPTH;
use crate::data::single;
use crate::device::gpu::shader::{Shader, Zero, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Gpu, Kernel, Pager, Paging, RawBuffer, Stream, Ticket, Work};
use crate::device::tiles::{Tiling, host_index, narrow, saturate};

const THREADS: u32 = 128;
/// A workgroup's room for codes grows by so many words a row, which keeps the variants few.
const STAGE_STEP: u32 = 8;
/// An iteration of a page takes about as long as this many histogram cells.
const ITERATION_COST: u64 = 4;
/// So many rows fill a large GPU, and the host soon has the next ready.
const TILE_ROWS: u64 = 1 << 17;
const LONG: u32 = 1;
/// Those of the columns that a short form can name.
const SHORT_COLUMNS: u32 = 1 << 12;
/// The records of short forms that a thread makes at a time.
const SHORTS_AT_ONCE: usize = 2048;
/// A Shapley value is an integer with so many bits below its output's unit.
const FRACTION_BITS: u32 = 56;

shared_struct! {
    struct PredictParams {
        rows: u32,
        words_per_row: u32,
        width: u32,
        /// Whether it finds the leaves' numbers, and not their sum.
        leaves: u32,
        /// The players, if it finds interactions; or else 0.
        partners: u32,
        /// The entries of the directory that it serves.
        first_entry: u32,
        count: u32,
        first_short: u32,
        zero: Zero,
    }
}

#[cfg(feature = "internals")]
pub(crate) fn shaders() -> [Shader; 4] {
    [(Task::Margins, 0, 0), (Task::Margins, 32, 0), (Task::Shap, 0, MAX_DEPTH), (Task::Shap, 32, 8)]
        .map(|it| shader(it.0, it.1, it.2))
}

/// The words of a row that are copied to workgroup memory: all, if they fit and that pays.
fn staged_words(gpu: &Gpu, forest: &Forest<'_>, memory: &Memory, words: u32) -> u32 {
    let words = words.next_multiple_of(STAGE_STEP);
    let fits = u64::from(words) * u64::from(4 * THREADS) <= gpu.limits().workgroup_bytes.into();
    let pays = iterations(forest.task, &memory.pages) > words.into();
    if fits && pays { words } else { 0 }
}

/// About those of one invocation, which takes a whole page, or for Shapley values one entry.
fn iterations(task: Task, pages: &[Page]) -> u64 {
    let shares = |page: &Page| if task.takes_paths() { page.directory().len().max(1) } else { 1 };
    pages.iter().map(|page| page.iterations / shares(page) as u64).fold(1, u64::max)
}

fn shader(task: Task, staged_words: u32, depth: u32) -> Shader {
    Shader::new(if task.takes_paths() { wgsl!("boost/shap") } else { wgsl!("boost/predict") })
        .importable(&[wgsl!("boost/walk")])
        .constant("THREADS", THREADS)
        .constant("STAGED_WORDS", staged_words)
        .constant("MAX_DEPTH", MAX_DEPTH)
        .constant("DEPTH", depth.max(8).next_power_of_two())
        .constant("FRACTION_BITS", FRACTION_BITS)
        .constant("MISSING_CODE", MISSING_CODE.into())
        .constant("MISSING_RIGHT", MISSING_RIGHT)
        .constant("LONG", LONG)
        .constant("CATEGORICAL", CATEGORICAL)
        .declare::<PredictParams>()
}

/// Of the record `at` an index.
fn short_form(at: usize, &[left, column, test, flags]: &Record) -> [u32; 2] {
    match left {
        0 => [saturate(at as u64) << 1, u32::MAX << 16],
        _ if flags & CATEGORICAL != 0 || column >= SHORT_COLUMNS => [left << 1, LONG],
        _ => {
            [left << 1 | flags & MISSING_RIGHT, test << 16 | (column / 2) << 5 | (!column & 1) << 4]
        }
    }
}

/// The room that so many `records` take, in records.
fn page_len(task: Task, records: u64) -> u64 {
    records + if task.takes_paths() { 0 } else { records.div_ceil(2) }
}

/// The words of a row's results.
fn result_words(forest: &Forest<'_>) -> u64 {
    (forest.width() as u64) << u32::from(forest.task.takes_paths())
}

fn row_bytes(forest: &Forest<'_>) -> u64 {
    Buffer::<u32>::bytes(forest.row_codes() as u64 / 2 + result_words(forest))
}

pub(super) struct GpuWalker<'a> {
    stream: Stream<'a>,
    kernel: Kernel,
    params: PredictParams,
    memory: Memory,
    /// The rules of integration, if it finds Shapley values.
    rules: Option<Buffer<Points>>,
    forest: &'a Forest<'a>,
    tickets: VecDeque<Ticket<f32>>,
}

struct Memory {
    tile_rows: u64,
    pages: Vec<Page>,
    paging: Paging,
    pager: Pager<Record>,
    codes: Buffer<[u16; 2]>,
    /// Row after row; but Shapley values as `shap.wgsl` has them.
    results: Buffer<f32>,
}

impl Memory {
    /// The trees get up to half of the allowance, and a tile of rows the rest.
    async fn allocate(gpu: &Gpu, forest: &Forest<'_>, rows: u64, allowance: u64) -> Result<Self> {
        let (row_bytes, record_bytes) = (row_bytes(forest), Buffer::<Record>::bytes(1));
        let for_pages = (allowance / 2)
            .min(allowance - row_bytes)
            .max(page_len(forest.task, forest.largest_tree()) * record_bytes);
        let capacity = (for_pages / 4).min(gpu.limits().buffer_bytes) / record_bytes;
        let pages = gpu.threads().run(|| forest.pages(capacity / page_len(forest.task, 2) * 2))?;
        let page_records = pages.iter().map(|page| page.records.len() as u64).max().unwrap_or(1);
        let page_records = page_len(forest.task, page_records);
        let iterations = iterations(forest.task, &pages);
        let paging = Paging::within(
            Tiling::by_length(pages.len() as u64, 1),
            page_records * record_bytes,
            for_pages,
        );

        let tiling = Tiling::new("one row", rows, row_bytes, gpu.limits())?
            .at_most((allowance - for_pages).min(TILE_BYTES) / row_bytes)
            .at_most((gpu.submission_cost() / (iterations * ITERATION_COST)).max(THREADS.into()))
            .at_most(gpu.limits().tile_rows.min(TILE_ROWS));
        let tile_rows = u64::from(tiling.per_tile());
        Ok(Self {
            tile_rows,
            pages,
            paging,
            pager: Pager::new(gpu, "trees", paging, page_records).await?,
            codes: gpu.allocate("codes", tile_rows * forest.row_codes() as u64 / 2).await?,
            results: gpu.allocate("results", tile_rows * result_words(forest)).await?,
        })
    }
}

impl<'a> GpuWalker<'a> {
    pub async fn new(gpu: &'a Gpu, forest: &'a Forest<'a>, rows: u64) -> Result<Self> {
        let least_bytes = Buffer::<Record>::bytes(page_len(forest.task, forest.largest_tree()))
            + row_bytes(forest);
        let rules = if forest.task.takes_paths() { gauss_legendre() } else { Vec::new() };
        let mut stream = gpu.stream(NAME, least_bytes + size_of_val(&rules[..]) as u64).await?;
        let mut points = None;
        if !rules.is_empty() {
            stream
                .upload(points.insert(gpu.allocate("rules", rules.len() as u64).await?), 0, &rules)
                .await?;
        }
        let allocate = |allowance| Memory::allocate(gpu, forest, rows, allowance);
        let words_per_row = narrow("features", forest.row_codes() / 2)?;
        let memory = gpu.fit(least_bytes, allocate).await?;
        let depth =
            memory.pages.iter().flat_map(Page::directory).fold(0, |most, it| it[3].max(most));
        let shader = shader(forest.task, staged_words(gpu, forest, &memory, words_per_row), depth);
        Ok(Self {
            stream,
            kernel: gpu.kernel(&shader).await?,
            params: PredictParams {
                words_per_row,
                width: narrow("results", forest.width())?,
                leaves: (forest.task == Task::Leaves).into(),
                partners: narrow("features", forest.partners())?,
                ..PredictParams::default()
            },
            rules: points,
            forest,
            memory,
            tickets: VecDeque::new(),
        })
    }
}

impl GpuWalker<'_> {
    /// Shapley values, column after column, from the `words` that the kernel leaves for so many `rows`.
    fn shapley_values(&self, words: &[f32], rows: usize) -> Vec<f32> {
        let (units, mut values) = (&self.forest.units, vec![0.0; words.len() / 2]);
        let per_output = self.forest.width() / units.len();
        let columns = values.par_chunks_mut(rows).zip(words.par_chunks(2 * rows)).enumerate();
        self.stream.gpu().threads().run(|| {
            columns.for_each(|(column, (values, words))| {
                let unit = units[column / per_output] / (1_u64 << FRACTION_BITS) as f64;
                for (row, value) in values.iter_mut().enumerate() {
                    let [low, high] = [row, rows + row].map(|at| u64::from(words[at].to_bits()));
                    *value = single((high << 32 | low).cast_signed() as f64 * unit);
                }
            });
        });
        values
    }
}

impl Walker for GpuWalker<'_> {
    fn tile_rows(&self) -> u64 {
        self.memory.tile_rows
    }

    async fn walk(&mut self, codes: Codes<'_>, start: Option<Vec<f32>>) -> Result<()> {
        let Self { stream, memory, .. } = self;
        let (rows, words) = (narrow("rows", codes.rows())?, u64::from(self.params.words_per_row));
        let (results, status) = (u64::from(rows) * result_words(self.forest), stream.status());
        let fill =
            |first, piece: &mut [[u16; 2]]| codes.fill_from(2 * first, piece.as_flattened_mut());
        let block = BLOCK_ROWS * host_index(words);
        stream.upload_in_pieces(&memory.codes, 0..u64::from(rows) * words, block, &fill).await?;
        match start {
            Some(start) => stream.upload(&memory.results, 0, &start).await?,
            None => stream.clear(&memory.results, results),
        }
        for (tile, page) in memory.paging.tiling.tiles().zip(&memory.pages) {
            let ((records, stale), len) = (memory.pager.page(tile), page.records.len() as u64);
            if stale {
                stream.upload(&records, 0, &page.records).await?;
            }
            if stale && self.rules.is_none() {
                let shorten = |first: usize, piece: &mut [Record]| {
                    let records = (2 * first..).zip(&page.records[2 * first..]);
                    for (to, (at, record)) in
                        piece.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(records)
                    {
                        *to = short_form(at, record);
                    }
                };
                stream
                    .upload_in_pieces(
                        &records,
                        len..len + len.div_ceil(2),
                        SHORTS_AT_ONCE,
                        &shorten,
                    )
                    .await?;
            }
            let entries = (page.directory().len() as u64).max(1);
            let entry_cost =
                u64::from(rows) * page.iterations.div_ceil(entries).max(1) * ITERATION_COST;
            let (buffers, at_once): (&[&RawBuffer], _) = match &self.rules {
                Some(rules) => (
                    &[&memory.codes, &records, rules, &memory.results],
                    stream.gpu().submission_cost() / entry_cost,
                ),
                None => (&[&memory.codes, &records, &memory.results, &status, &records], entries),
            };
            for first in
                (page.first_entry as u64..len).step_by(host_index(at_once.clamp(1, entries)))
            {
                let count = at_once.clamp(1, len - first);
                let params = PredictParams {
                    rows,
                    first_entry: saturate(first),
                    count: saturate(count),
                    first_short: narrow("records", 2 * page.records.len())?,
                    ..self.params
                };
                let copies = if self.rules.is_some() { count } else { 1 };
                let work = Work {
                    workgroups: u64::from(rows.div_ceil(THREADS)) * copies,
                    cost: entry_cost * count,
                };
                stream.dispatch(&self.kernel, &params, buffers, work).await?;
            }
        }
        self.tickets.push_back(stream.download(&memory.results, results).await?);
        stream.submit().await
    }

    async fn next_results(&mut self, wait: bool) -> Result<Option<Array2<f32>>> {
        let Some(ticket) = self.tickets.pop_front_if(|it| wait || self.stream.has_arrived(it))
        else {
            return Ok(None);
        };
        let mut results = self.stream.take(ticket).await?;
        let rows = results.len() / host_index(result_words(self.forest));
        if self.rules.is_some() {
            results = self.shapley_values(&results, rows);
        }
        let shape = (rows, self.forest.width()).set_f(self.rules.is_some());
        Ok(Some(Array2::from_shape_vec(shape, results).expect("the rows are whole")))
    }

    async fn close(self) -> Result<()> {
        self.stream.finish().await
    }
}
