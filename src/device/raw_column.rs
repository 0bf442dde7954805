//! An untyped column: rows of a fixed number of 32-bit words, in pieces on the host or on a GPU.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use rayon::prelude::*;

use super::Device;
use super::gpu::{Buffer, Stream};
use super::tiles::{Tile, Tiling, host_index, saturate};
use crate::threads::Threads;
use crate::{Result, host_memory};

/// Host memory that is aligned for its rows, so that it can become a `Vec` of them as it is.
#[derive(Clone)]
pub(crate) enum Block {
    Narrow(Vec<u32>),
    Double(Vec<u64>),
    Quad(Vec<u128>),
}

impl Block {
    pub fn zeroed(rows: u64, width: u32, threads: &Threads) -> Result<Self> {
        const NAME: &str = "keys and results";
        let len = host_index(rows);
        threads.run(|| match width {
            2 => host_memory::zeroed(NAME, len).map(Self::Double),
            4 => host_memory::zeroed(NAME, len).map(Self::Quad),
            _ => host_memory::zeroed(NAME, len.saturating_mul(width as usize)).map(Self::Narrow),
        })
    }

    pub fn words(&self) -> &[u32] {
        match self {
            Self::Narrow(values) => values,
            Self::Double(values) => bytemuck::cast_slice(values),
            Self::Quad(values) => bytemuck::cast_slice(values),
        }
    }

    pub fn words_mut(&mut self) -> &mut [u32] {
        match self {
            Self::Narrow(values) => values,
            Self::Double(values) => bytemuck::cast_slice_mut(values),
            Self::Quad(values) => bytemuck::cast_slice_mut(values),
        }
    }

    /// Keeps the first `rows` rows of `width` words.
    pub fn truncate(&mut self, rows: usize, width: u32) {
        match self {
            Self::Narrow(values) => values.truncate(rows * width as usize),
            Self::Double(values) => values.truncate(rows),
            Self::Quad(values) => values.truncate(rows),
        }
    }

    pub fn into_vec<T: Pod>(self) -> Vec<T> {
        fn cast<A: Pod, T: Pod>(values: Vec<A>) -> Vec<T> {
            bytemuck::try_cast_vec(values)
                .unwrap_or_else(|(_, it)| bytemuck::pod_collect_to_vec(&it))
        }
        match self {
            Self::Narrow(values) => cast(values),
            Self::Double(values) => cast(values),
            Self::Quad(values) => cast(values),
        }
    }
}

/// Fills a slice with a column's words from an index on.
pub(crate) type WordMaker<'a> = dyn Fn(u64, &mut [u32]) + Sync + 'a;

#[derive(Clone)]
enum Piece<'a> {
    Borrowed(&'a [u32]),
    Owned(Arc<Block>),
    /// The first so many words of a buffer.
    Gpu(Buffer<u32>, u64),
    /// So many words, which are made on their way to a GPU. It is a column's only piece.
    Made(&'a WordMaker<'a>, u64),
}

impl Piece<'_> {
    fn host(&self) -> Option<&[u32]> {
        match self {
            Self::Borrowed(words) => Some(words),
            Self::Owned(block) => Some(block.words()),
            Self::Gpu(..) | Self::Made(..) => None,
        }
    }

    fn words(&self) -> u64 {
        match self {
            Self::Gpu(_, words) | Self::Made(_, words) => *words,
            _ => self.host().map_or(0, |words| words.len() as u64),
        }
    }
}

/// Where a job leaves its results.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Host,
    Device,
}

/// A clone shares the content.
#[derive(Clone)]
pub struct RawColumn<'a> {
    width: u32,
    /// None is empty.
    pieces: Vec<Piece<'a>>,
}

const NAME: &str = "a column";

impl<'a> RawColumn<'a> {
    pub(crate) fn empty(width: u32) -> Self {
        Self { width, pieces: Vec::new() }
    }

    fn of(width: u32, piece: Piece<'a>) -> Self {
        Self { width, pieces: Vec::from_iter((piece.words() > 0).then_some(piece)) }
    }

    /// Borrows `values`, unless they are not aligned as words.
    pub(crate) fn from_slice<T: Pod>(values: &'a [T]) -> Self {
        let copy = || Piece::Owned(Block::Narrow(bytemuck::pod_collect_to_vec(values)).into());
        let piece = bytemuck::try_cast_slice(values).map_or_else(|_| copy(), Piece::Borrowed);
        Self::of(width_of::<T>(), piece)
    }

    pub(crate) fn from_words(words: &'a [u32], width: u32) -> Self {
        Self::of(width, Piece::Borrowed(words))
    }

    /// A column that only [`Self::load`] and [`Self::on_host`] can read.
    pub(crate) fn made(make: &'a WordMaker<'a>, rows: u64, width: u32) -> Self {
        Self::of(width, Piece::Made(make, rows * u64::from(width)))
    }

    /// A column of ones, which takes little memory however long it is.
    pub(crate) fn ones(rows: u64) -> Self {
        let (mut ones, pieces) = (Self::empty(1), Tiling::by_length(rows, 1 << 22));
        let block = |len: u32| Self::from_block(Block::Narrow(vec![1; len as usize]), 1);
        let whole = block(pieces.per_tile());
        for piece in pieces.tiles() {
            ones.append(if piece.len == pieces.per_tile() {
                whole.clone()
            } else {
                block(piece.len)
            });
        }
        ones
    }

    pub(crate) fn from_block(block: Block, width: u32) -> Self {
        Self::of(width, Piece::Owned(block.into()))
    }

    /// The first `rows` rows of `buffer`.
    pub(crate) fn from_buffer(buffer: Buffer<u32>, rows: u64, width: u32) -> Self {
        Self::of(width, Piece::Gpu(buffer, rows * u64::from(width)))
    }

    /// Puts the rows of `other` after these.
    pub(crate) fn append(&mut self, other: Self) {
        self.pieces.extend(other.pieces);
    }

    /// Whether both are the very same memory.
    pub(crate) fn is(&self, other: &RawColumn<'_>) -> bool {
        let same = |pair: (&Piece<'_>, &Piece<'_>)| match pair {
            (Piece::Gpu(a, _), Piece::Gpu(b, _)) => a.id() == b.id(),
            (a, b) => a.host().zip(b.host()).is_some_and(|(a, b)| std::ptr::eq(a, b)),
        };
        (self.width, self.len()) == (other.width, other.len())
            && self.pieces.iter().zip(&other.pieces).all(same)
    }

    /// The words in a row.
    pub(crate) fn width(&self) -> u32 {
        self.width
    }

    pub(crate) fn len(&self) -> u64 {
        self.pieces.iter().map(Piece::words).sum::<u64>() / u64::from(self.width.max(1))
    }

    pub(crate) fn bytes(&self) -> u64 {
        Buffer::<u32>::bytes(self.len() * u64::from(self.width))
    }

    /// Whether any of it is on a GPU.
    pub(crate) fn is_on_gpu(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Gpu(..)))
    }

    /// The words of its pieces on the host.
    pub(crate) fn host_pieces(&self) -> impl Iterator<Item = &[u32]> {
        self.pieces.iter().filter_map(Piece::host)
    }

    /// Its pieces on a GPU, each with its rows.
    pub(crate) fn gpu_pieces(&self) -> Vec<(&Buffer<u32>, u32)> {
        let pieces = self.pieces.iter().filter_map(|piece| match piece {
            Piece::Gpu(buffer, words) => Some((buffer, saturate(words / u64::from(self.width)))),
            _ => None,
        });
        pieces.collect()
    }

    /// The buffer of a column that is one piece on a GPU.
    pub(crate) fn buffer(&self) -> Option<&Buffer<u32>> {
        match self.pieces.as_slice() {
            [Piece::Gpu(buffer, _)] => Some(buffer),
            _ => None,
        }
    }

    /// The content, of a column that [`RawColumn::on_host`] gave.
    pub(crate) fn host(&self) -> &[u32] {
        assert!(self.is_whole_on_host(), "the column is in one piece on the host");
        self.pieces.first().and_then(Piece::host).unwrap_or_default()
    }

    fn is_whole_on_host(&self) -> bool {
        self.pieces.len() <= 1 && self.pieces.iter().all(|piece| piece.host().is_some())
    }

    /// The same, as typed values.
    pub(crate) fn into_vec<T: Pod>(mut self) -> Vec<T> {
        match self.pieces.as_mut_slice() {
            [Piece::Owned(block)] => {
                let block = std::mem::replace(block, Block::Narrow(Vec::new()).into());
                Arc::unwrap_or_clone(block).into_vec()
            }
            _ => bytemuck::pod_collect_to_vec(self.host()),
        }
    }

    /// For each piece that has some of `rows`: those words of it, and their place among the rows'.
    fn spans(&self, rows: Range<u64>) -> Vec<(&Piece<'a>, Range<u64>, u64)> {
        let [start, end] = [rows.start, rows.end].map(|row| row * u64::from(self.width));
        let mut next = 0;
        let spans = self.pieces.iter().filter_map(|piece| {
            let first = next;
            next += piece.words();
            let (from, to) = (start.max(first), end.min(next));
            (from < to).then(|| (piece, from - first..to - first, from - start))
        });
        spans.collect()
    }

    /// A buffer that starts with the tile's rows, which is only for kernels to read. It is the column's
    /// own where that is possible.
    pub(crate) async fn load(&self, stream: &mut Stream<'_>, tile: Tile) -> Result<Buffer<u32>> {
        let spans = self.spans(tile.start..tile.start + u64::from(tile.len));
        if let [(Piece::Gpu(buffer, _), range, _)] = spans.as_slice()
            && let Some(tail) = buffer.tail(range.start)
        {
            return Ok(tail);
        }
        let loaded = stream.scratch(NAME, u64::from(tile.len) * u64::from(self.width)).await?;
        for (piece, range, at) in spans {
            match piece {
                Piece::Gpu(buffer, _) => stream.copy(buffer, range, &loaded, at),
                Piece::Made(make, _) => {
                    let make =
                        |first: usize, out: &mut [u32]| make(range.start + first as u64, out);
                    stream.upload_made(&loaded, range.end - range.start, &make).await?;
                }
                _ => {
                    let words = piece.host().unwrap_or_default();
                    let words = &words[host_index(range.start)..host_index(range.end)];
                    stream.upload(&loaded, at, words).await?;
                }
            }
        }
        Ok(loaded)
    }

    /// The column in one piece on the host, through a stream that is open if it is on a GPU.
    pub(crate) async fn gather(
        &self,
        mut stream: Option<&mut Stream<'_>>,
        threads: &Threads,
    ) -> Result<RawColumn<'static>> {
        let mut block = Block::zeroed(self.len(), self.width, threads)?;
        for (piece, range, at) in self.spans(0..self.len()) {
            let out = &mut block.words_mut()[host_index(at)..][..host_index(range.end)];
            match (piece, &mut stream) {
                (Piece::Gpu(buffer, _), Some(stream)) => stream.read(buffer, 0, out).await?,
                (Piece::Made(make, _), _) => {
                    const RUN: usize = 1 << 13;
                    let runs = out.par_chunks_mut(RUN).enumerate();
                    threads.run(|| runs.for_each(|(run, out)| make((run * RUN) as u64, out)));
                }
                _ => host_memory::copy(out, piece.host().unwrap_or_default(), threads),
            }
        }
        Ok(RawColumn::from_block(block, self.width))
    }

    /// The column in one piece on the host.
    pub(crate) async fn on_host(self, device: &Device) -> Result<Self> {
        match device.gpu().filter(|_| self.is_on_gpu()) {
            _ if self.is_whole_on_host() => Ok(self),
            None => self.gather(None, device.threads()).await,
            Some(gpu) => {
                let mut stream = gpu.stream(NAME, 0).await?;
                let whole = self.gather(Some(&mut stream), device.threads()).await?;
                stream.finish().await?;
                Ok(whole)
            }
        }
    }

    /// The column in the device's memory, which for the native back end is the host's.
    pub(crate) async fn on_device(
        &self,
        device: &Device,
        what: &str,
    ) -> Result<RawColumn<'static>> {
        let Some(gpu) = device.gpu() else {
            return match self.pieces.as_slice() {
                [Piece::Owned(block)] => Ok(RawColumn::of(self.width, Piece::Owned(block.clone()))),
                _ => self.gather(None, device.threads()).await,
            };
        };
        let (mut moved, width) = (RawColumn::empty(self.width), u64::from(self.width));
        let uploads = self.pieces.iter().filter(|piece| piece.host().is_some());
        let mut stream =
            gpu.stream(what, Buffer::<u32>::bytes(uploads.map(Piece::words).sum())).await?;
        for piece in &self.pieces {
            if let Piece::Gpu(buffer, words) = piece {
                moved.pieces.push(Piece::Gpu(buffer.clone(), *words));
                continue;
            }
            let row_bytes = Buffer::<u32>::bytes(width);
            for tile in Tiling::new(what, piece.words() / width, row_bytes, gpu.limits())?.tiles() {
                let (rows, words) = (tile.range(), piece.host().unwrap_or_default());
                let words = &words[rows.start * host_index(width)..rows.end * host_index(width)];
                let buffer = gpu.allocate(what, words.len() as u64).await?;
                stream.upload(&buffer, 0, words).await?;
                moved.pieces.push(Piece::Gpu(buffer, words.len() as u64));
            }
        }
        stream.finish().await?;
        Ok(moved)
    }

    /// A copy of the column in scratch.
    pub(crate) async fn load_whole(&self, stream: &mut Stream<'_>) -> Result<RawColumn<'static>> {
        let mut loaded = RawColumn::empty(self.width);
        let row_bytes = Buffer::<u32>::bytes(self.width.into());
        for tile in Tiling::new(NAME, self.len(), row_bytes, stream.gpu().limits())?.tiles() {
            loaded.append(RawColumn::from_buffer(
                self.load(stream, tile).await?,
                tile.len.into(),
                self.width,
            ));
        }
        Ok(loaded)
    }

    /// The column where a caller wants it.
    pub(crate) async fn at(self, place: Place, device: &Device) -> Result<Self> {
        match place {
            Place::Host => self.on_host(device).await,
            Place::Device => self.on_device(device, "a result").await,
        }
    }
}

/// The words in a `T`.
pub(crate) const fn width_of<T>() -> u32 {
    match size_of::<T>() {
        4 => 1,
        8 => 2,
        16 => 4,
        _ => panic!("an element has 32, 64 or 128 bits"),
    }
}
