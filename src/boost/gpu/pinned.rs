//! A copy of the streamed bins in pinned memory, from which the device fetches the rows that it wants.

use super::bins::TileBins;
use super::buffers::TreeBuffers;
use super::kernels::{Queue, THREADS, kernel};
use super::params::{PassNodes, RowTile};
use crate::Result;
use crate::boost::grow::schedule::Pass;
use crate::boost::job::Job;
use crate::device::gpu::{Buffer, Gpu, Pinned, Work};
use crate::device::tiles::{Tile, narrow};

/// A word crosses the bus in the time of so many histogram cells.
const WORD_COST: u64 = 64;

kernel! {
    "boost/pin", THREADS;
    struct PinParams {
        tile: RowTile,
        planes: u32,
        row_words: u32,
        first_word: u32,
    }
}

kernel! {
    "boost/fetch_rows", THREADS;
    struct FetchRowsParams {
        tile: RowTile,
        planes: u32,
        row_words: u32,
        first_word: u32,
        is_listed: u32,
        first_listed: u32,
    }
}

kernel! {
    "boost/fetch_built", THREADS;
    struct FetchBuiltParams {
        tile: RowTile,
        pass_nodes: PassNodes,
        planes: u32,
        row_words: u32,
        first_word: u32,
    }
}

pub(super) struct PinnedBins {
    words: Pinned<u32>,
    row_words: u32,
    /// Tiles are first read in order. Those before this one have been copied.
    next_tile: u64,
    /// Counts the rows that the device has chosen itself.
    fetched_rows: Buffer<u64>,
}

/// Some of a tile's rows: a list on the device, the index of the first one there, and their number.
pub(super) type Listed<'a> = (&'a Buffer<u32>, u32, u32);

impl PinnedBins {
    /// On the device.
    pub const BYTES: u64 = Buffer::<u64>::bytes(1);

    /// For the training table's streamed `tiles`.
    pub async fn allocate(gpu: &Gpu, job: &Job<'_>, tiles: &[Tile]) -> Result<Self> {
        const NAME: &str = "pinned bins";
        let row_words = narrow("columns", job.training().columns.len().div_ceil(size_of::<u32>()))?;
        Ok(Self {
            words: Pinned::new(gpu, NAME, tiles, row_words.into()).await?,
            row_words,
            next_tile: tiles[0].index,
            fetched_rows: gpu.allocate(NAME, 1).await?,
        })
    }

    pub fn has(&self, tile: Tile) -> bool {
        tile.index < self.next_tile
    }

    fn work(&self, rows: u32) -> Work {
        let words = u64::from(rows) * u64::from(self.row_words);
        Work { workgroups: words.div_ceil(THREADS.into()), cost: words * WORD_COST }
    }

    fn place(&self, tile: Tile) -> Result<(&Buffer<u32>, u32)> {
        let (buffer, first_word) = self.words.of(tile);
        Ok((buffer, narrow("words", first_word)?))
    }

    /// Keeps the tile that has just been uploaded to `window`.
    pub async fn keep(
        &mut self,
        queue: &mut Queue<'_>,
        tile: Tile,
        window: &TileBins,
    ) -> Result<()> {
        self.next_tile += u64::from(tile.index == self.next_tile);
        let ((pinned, first_word), row_words) = (self.place(tile)?, self.row_words);
        let params =
            PinParams { tile: RowTile::of(tile), planes: window.planes, row_words, first_word };
        queue.run(&params, &[&window.buffer, pinned], self.work(tile.len)).await
    }

    /// Brings all of a tile's rows to `window`, or the `listed` ones as a shorter tile.
    pub async fn fetch(
        &self,
        queue: &mut Queue<'_>,
        (tile, listed): (Tile, Option<Listed<'_>>),
        window: &TileBins,
    ) -> Result<()> {
        let (pinned, first_word) = self.place(tile)?;
        let (rows, first_listed, len) = listed.unwrap_or((pinned, 0, tile.len));
        let params = FetchRowsParams {
            tile: RowTile::of(Tile { len, ..tile }),
            planes: window.planes,
            row_words: self.row_words,
            first_word,
            is_listed: listed.is_some().into(),
            first_listed,
        };
        self.count(queue, len.into());
        queue.run(&params, &[pinned, rows, &window.buffer], self.work(len)).await
    }

    /// Puts the rows that `pass` adds up in their places in `window`, and leaves the others as they are.
    pub async fn fetch_built(
        &self,
        (queue, b): (&mut Queue<'_>, &TreeBuffers),
        (tile, pass): (Tile, Pass),
        row_nodes: &Buffer<u32>,
        window: &TileBins,
    ) -> Result<()> {
        let (pinned, first_word) = self.place(tile)?;
        let params = FetchBuiltParams {
            tile: RowTile::of(tile),
            pass_nodes: PassNodes::of(pass),
            planes: window.planes,
            row_words: self.row_words,
            first_word,
        };
        let buffers = [
            &**pinned,
            row_nodes,
            &b.nodes,
            &b.levels,
            &b.totals,
            &self.fetched_rows,
            &window.buffer,
        ];
        queue.run(&params, &buffers, self.work(tile.len)).await
    }

    fn count(&self, queue: &Queue<'_>, rows: u64) {
        queue.stream.gpu().count_upload(Buffer::<u32>::bytes(rows * u64::from(self.row_words)));
    }

    /// Adds the rows that the device has chosen to its count of uploads. Waits for the device.
    pub async fn close(&self, queue: &mut Queue<'_>) -> Result<()> {
        let rows = queue.stream.fetch(&self.fetched_rows).await?[0];
        self.count(queue, rows);
        Ok(())
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::{KernelParams, Variant};
    vec![
        PinParams::shader(Variant::ONLY, limits),
        FetchRowsParams::shader(Variant::ONLY, limits),
        FetchBuiltParams::shader(Variant::ONLY, limits),
    ]
}
