//! Walks the trees in WGSL. Pages of trees that do not fit the budget are streamed.

use std::collections::VecDeque;

use super::forest::{CATEGORICAL, Forest, MISSING_RIGHT, Page, Record};
use super::{NAME, TILE_BYTES, Walker};
use crate::Result;
use crate::boost::MAX_DEPTH;
use crate::boost::dataset::encoder::MISSING_CODE;
use crate::device::gpu::shader::{Shader, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Gpu, Kernel, Pager, Paging, Stream, Ticket, Work};
use crate::device::tiles::{Tiling, narrow};

const THREADS: u32 = 256;
/// Walking one row through one tree takes about as long as this many histogram cells.
const TREE_COST: u64 = 16;

shared_struct! {
    struct PredictParams {
        rows: u32,
        words_per_row: u32,
        outputs: u32,
        directory: u32,
        trees: u32,
    }
}

pub(crate) fn shader() -> Shader {
    Shader::new(wgsl!("boost/predict"))
        .constant("THREADS", THREADS)
        .constant("MAX_DEPTH", MAX_DEPTH)
        .constant("MISSING_CODE", MISSING_CODE.into())
        .constant("MISSING_RIGHT", MISSING_RIGHT)
        .constant("CATEGORICAL", CATEGORICAL)
        .declare::<PredictParams>()
}

pub(super) struct GpuWalker<'a> {
    stream: Stream<'a>,
    kernel: Kernel,
    params: PredictParams,
    memory: Memory,
    tickets: VecDeque<Ticket<f32>>,
}

struct Memory {
    tile_rows: u64,
    pages: Vec<Page>,
    paging: Paging,
    pager: Pager<Record>,
    codes: Buffer<[u16; 2]>,
    margins: Buffer<f32>,
}

impl Memory {
    /// The trees get up to half of the allowance, and a tile of rows the rest.
    async fn allocate(gpu: &Gpu, forest: &Forest<'_>, rows: u64, allowance: u64) -> Result<Self> {
        let (row_bytes, record_bytes) = (super::row_bytes(forest), Buffer::<Record>::bytes(1));
        let for_pages =
            (allowance / 2).min(allowance - row_bytes).max(forest.largest_tree() * record_bytes);
        let pages = forest.pages((for_pages / 4).min(gpu.limits().buffer_bytes) / record_bytes)?;
        let page_records = pages.iter().map(|page| page.records.len() as u64).max().unwrap_or(1);
        let page_trees = pages.iter().map(|page| page.entries().len() as u64).max().unwrap_or(1);
        let paging = Paging::within(
            Tiling::by_length(pages.len() as u64, 1),
            page_records * record_bytes,
            for_pages,
        );

        let tiling = Tiling::new("one row", rows, row_bytes, gpu.limits())?
            .at_most((allowance - for_pages).min(TILE_BYTES) / row_bytes)
            .at_most((gpu.submission_cost() / (page_trees * TREE_COST)).max(THREADS.into()))
            .at_most(gpu.limits().tile_rows);
        let tile_rows = u64::from(tiling.per_tile());
        Ok(Self {
            tile_rows,
            pages,
            paging,
            pager: Pager::new(gpu, "trees", paging, page_records).await?,
            codes: gpu.allocate("codes", tile_rows * forest.row_codes() as u64 / 2).await?,
            margins: gpu.allocate("margins", tile_rows * forest.outputs() as u64).await?,
        })
    }
}

impl<'a> GpuWalker<'a> {
    pub async fn new(gpu: &'a Gpu, forest: &Forest<'_>, rows: u64) -> Result<Self> {
        let least_bytes = Buffer::<Record>::bytes(forest.largest_tree()) + super::row_bytes(forest);
        let stream = gpu.stream(NAME, least_bytes).await?;
        let allocate = |allowance| Memory::allocate(gpu, forest, rows, allowance);
        Ok(Self {
            stream,
            kernel: gpu.kernel(&shader()).await?,
            params: PredictParams {
                words_per_row: narrow("features", forest.row_codes() / 2)?,
                outputs: narrow("classes", forest.outputs())?,
                ..PredictParams::default()
            },
            memory: gpu.fit(least_bytes, allocate).await?,
            tickets: VecDeque::new(),
        })
    }
}

impl Walker for GpuWalker<'_> {
    fn tile_rows(&self) -> u64 {
        self.memory.tile_rows
    }

    async fn walk(&mut self, codes: &[u16]) -> Result<()> {
        let Self { stream, memory, .. } = self;
        let words = codes.as_chunks().0;
        let rows = narrow("rows", words.len() / self.params.words_per_row as usize)?;
        let (margins, status) = (u64::from(rows) * u64::from(self.params.outputs), stream.status());
        stream.upload(&memory.codes, 0, words).await?;
        stream.clear(&memory.margins, margins);
        for (tile, page) in memory.paging.tiling.tiles().zip(&memory.pages) {
            let (buffer, stale) = memory.pager.page(tile);
            if stale {
                stream.upload(&buffer, 0, &page.records).await?;
            }
            let (directory, trees) =
                (narrow("records", page.directory)?, narrow("trees", page.entries().len())?);
            let params = PredictParams { rows, directory, trees, ..self.params };
            let cost = u64::from(rows) * u64::from(trees) * TREE_COST;
            let work = Work { workgroups: rows.div_ceil(THREADS).into(), cost };
            stream
                .dispatch(
                    &self.kernel,
                    &params,
                    &[&memory.codes, &buffer, &memory.margins, &status],
                    work,
                )
                .await?;
        }
        self.tickets.push_back(stream.download(&memory.margins, margins).await?);
        stream.submit().await
    }

    async fn next_margins(&mut self, wait: bool) -> Result<Option<Vec<f32>>> {
        match self.tickets.pop_front_if(|ticket| wait || self.stream.has_arrived(ticket)) {
            Some(ticket) => self.stream.take(ticket).await.map(Some),
            None => Ok(None),
        }
    }

    async fn close(self) -> Result<()> {
        self.stream.finish().await
    }
}
