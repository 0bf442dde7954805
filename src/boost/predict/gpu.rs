//! Walks the trees in WGSL. Pages of trees that do not fit the budget are streamed.
//!
//! Neighbouring rows soon read different records, so a walk goes as fast as those are small. A page is therefore followed
//! by a short form of each record, in two words. A leaf has 0 and its value. A split has its left child above two flags, and
//! its column above its test; or else the flag [`LONG`], if only its record tells.

use std::collections::VecDeque;

use ndarray::{Array2, ShapeBuilder};

use super::forest::{CATEGORICAL, Forest, MISSING_RIGHT, Page, Record, Task};
use super::paths::gauss_legendre;
use super::run::{NAME, TILE_BYTES, Walker};
use crate::Result;
use crate::boost::encoding::encoder::MISSING_CODE;
use crate::boost::model::settings::MAX_DEPTH;
use crate::device::gpu::shader::{Shader, Zero, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Gpu, Kernel, Pager, Paging, RawBuffer, Stream, Ticket, Work};
use crate::device::tiles::{Tiling, narrow};

const THREADS: u32 = 128;
/// A workgroup's room for codes grows by so many words a row, which keeps the variants few.
const STAGE_STEP: u32 = 8;
/// An iteration of a run takes about as long as this many histogram cells.
const ITERATION_COST: u64 = 4;
/// So many rows fill a large GPU, and the host soon has the next ready.
const TILE_ROWS: u64 = 1 << 17;
const LONG: u32 = 2;

shared_struct! {
    struct PredictParams {
        rows: u32,
        words_per_row: u32,
        width: u32,
        /// Whether it finds the leaves' numbers, and not their sum.
        leaves: u32,
        /// The players, if it finds interactions; or else 0.
        partners: u32,
        // As in `Run`.
        first_record: u32,
        count: u32,
        first_short: u32,
        zero: Zero,
    }
}

#[cfg(feature = "internals")]
pub(crate) fn shaders() -> [Shader; 3] {
    [(Task::Margins, 0), (Task::Margins, 32), (Task::Shap, 0)].map(|it| shader(it.0, it.1))
}

/// The words of a row that are copied to workgroup memory: all, if they fit and that pays.
fn staged_words(gpu: &Gpu, forest: &Forest<'_>, words: u32) -> u32 {
    let words = words.next_multiple_of(STAGE_STEP);
    let fits = u64::from(words) * u64::from(4 * THREADS) <= gpu.limits().workgroup_bytes.into();
    let pays = 4 * forest.model.trees().len() >= words as usize;
    if fits && pays && !forest.task.takes_paths() { words } else { 0 }
}

fn shader(task: Task, staged_words: u32) -> Shader {
    Shader::new(if task.takes_paths() { wgsl!("boost/shap") } else { wgsl!("boost/predict") })
        .importable(&[wgsl!("boost/walk")])
        .constant("THREADS", THREADS)
        .constant("STAGED_WORDS", staged_words)
        .constant("MAX_DEPTH", MAX_DEPTH)
        .constant("MISSING_CODE", MISSING_CODE.into())
        .constant("MISSING_RIGHT", MISSING_RIGHT)
        .constant("LONG", LONG)
        .constant("CATEGORICAL", CATEGORICAL)
        .declare::<PredictParams>()
}

fn short_form(&[left, column, test, flags]: &Record) -> [u32; 2] {
    match left {
        0 => [0, column],
        _ if flags & CATEGORICAL != 0 || column > u16::MAX.into() => [left << 2 | LONG, 0],
        _ => [left << 2 | flags & MISSING_RIGHT, column << 16 | test],
    }
}

/// The room that so many `records` take, in records.
fn page_len(task: Task, records: u64) -> u64 {
    records + if task.takes_paths() { 0 } else { records.div_ceil(2) }
}

pub(super) struct GpuWalker<'a> {
    stream: Stream<'a>,
    kernel: Kernel,
    params: PredictParams,
    memory: Memory,
    /// The rules of integration, if it finds Shapley values.
    points: Option<Buffer<[f32; 2]>>,
    tickets: VecDeque<Ticket<f32>>,
}

struct Memory {
    tile_rows: u64,
    pages: Vec<Page>,
    paging: Paging,
    pager: Pager<Record>,
    codes: Buffer<[u16; 2]>,
    /// Row after row; but Shapley values column after column.
    results: Buffer<f32>,
}

impl Memory {
    /// The trees get up to half of the allowance, and a tile of rows the rest.
    async fn allocate(gpu: &Gpu, forest: &Forest<'_>, rows: u64, allowance: u64) -> Result<Self> {
        let (row_bytes, record_bytes) = (forest.row_bytes(), Buffer::<Record>::bytes(1));
        let for_pages = (allowance / 2)
            .min(allowance - row_bytes)
            .max(page_len(forest.task, forest.largest_tree()) * record_bytes);
        let capacity = (for_pages / 4).min(gpu.limits().buffer_bytes) / record_bytes;
        let pages = forest.pages(capacity / page_len(forest.task, 2) * 2)?;
        let page_records = pages.iter().map(|page| page.records.len() as u64).max().unwrap_or(1);
        let page_records = page_len(forest.task, page_records);
        let iterations =
            pages.iter().flat_map(|page| &page.runs).map(|run| run.iterations).max().unwrap_or(1);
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
            results: gpu.allocate("results", tile_rows * forest.width() as u64).await?,
        })
    }
}

impl<'a> GpuWalker<'a> {
    pub async fn new(gpu: &'a Gpu, forest: &Forest<'_>, rows: u64) -> Result<Self> {
        let least_bytes = Buffer::<Record>::bytes(page_len(forest.task, forest.largest_tree()))
            + forest.row_bytes();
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
        let shader = shader(forest.task, staged_words(gpu, forest, words_per_row));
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
            points,
            memory: gpu.fit(least_bytes, allocate).await?,
            tickets: VecDeque::new(),
        })
    }
}

impl Walker for GpuWalker<'_> {
    fn tile_rows(&self) -> u64 {
        self.memory.tile_rows
    }

    async fn walk(&mut self, codes: &[u16], start: Option<Vec<f32>>) -> Result<()> {
        let Self { stream, memory, .. } = self;
        let words = codes.as_chunks().0;
        let rows = narrow("rows", words.len() / self.params.words_per_row as usize)?;
        let (results, status) = (u64::from(rows) * u64::from(self.params.width), stream.status());
        stream.upload(&memory.codes, 0, words).await?;
        match start {
            Some(start) => stream.upload(&memory.results, 0, &start).await?,
            None => stream.clear(&memory.results, results),
        }
        for (tile, page) in memory.paging.tiling.tiles().zip(&memory.pages) {
            let (records, stale) = memory.pager.page(tile);
            if stale {
                stream.upload(&records, 0, &page.records).await?;
            }
            if stale && self.points.is_none() {
                let both =
                    |it: &[Record]| bytemuck::cast([&it[0], &it[it.len() - 1]].map(short_form));
                let shorts: Vec<Record> = page.records.chunks(2).map(both).collect();
                stream.upload(&records, page.records.len() as u64, &shorts).await?;
            }
            let buffers: &[&RawBuffer] = match &self.points {
                Some(points) => &[&memory.codes, &records, points, &memory.results],
                None => &[&memory.codes, &records, &memory.results, &status, &records],
            };
            for run in &page.runs {
                let params = PredictParams {
                    rows,
                    first_record: run.first_record,
                    count: run.count,
                    first_short: narrow("records", 2 * page.records.len())?,
                    ..self.params
                };
                let cost = u64::from(rows) * run.iterations * ITERATION_COST;
                let work = Work { workgroups: rows.div_ceil(THREADS).into(), cost };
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
        let (results, width) = (self.stream.take(ticket).await?, self.params.width as usize);
        let shape = (results.len() / width, width).set_f(self.points.is_some());
        Ok(Some(Array2::from_shape_vec(shape, results).expect("the rows are whole")))
    }

    async fn close(self) -> Result<()> {
        self.stream.finish().await
    }
}
