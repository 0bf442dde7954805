//! What a job has on either back end: its device, a stream if that is a GPU, and results
//! that arrive tile by tile.

use crate::device::budget::Reservation;
use crate::device::gpu::Stream;
use crate::device::raw_column::{Block, Place, RawColumn};
use crate::device::tiles::host_index;
use crate::{Device, Result, host_memory};

pub(crate) struct Job<'d> {
    pub device: &'d Device,
    stream: Option<Stream<'d>>,
}

impl<'d> Job<'d> {
    /// Starts a job that needs at least `least_bytes`, or refuses it with the budget that would do.
    pub async fn start(device: &'d Device, what: &str, least_bytes: u64) -> Result<Self> {
        device.take_turn();
        let stream = match device.gpu() {
            Some(gpu) => Some(gpu.stream(what, least_bytes).await?),
            None if least_bytes <= device.budget().available() => None,
            None => return Err(device.budget().refusal(what, least_bytes)),
        };
        Ok(Self { device, stream })
    }

    /// For code that only runs on a GPU.
    pub fn stream(&mut self) -> &mut Stream<'d> {
        self.stream.as_mut().expect("the job is on a GPU")
    }

    /// The bytes that the budget has left, once dropped buffers are out of use.
    pub async fn room(&mut self) -> Result<u64> {
        if let Some(stream) = &mut self.stream {
            stream.wait().await?;
        }
        Ok(self.device.budget().available())
    }

    /// Draws the native back end's scratch from the budget.
    pub fn reserve(&self, what: &str, bytes: u64) -> Result<Reservation> {
        self.device.budget().reserve(what, bytes)
    }

    /// The column in one piece on the host.
    pub async fn on_host<'a>(&mut self, words: RawColumn<'a>) -> Result<RawColumn<'a>> {
        match words.is_on_gpu() {
            true => words.gather(self.stream.as_mut(), self.device.threads()).await,
            false => words.on_host(self.device).await,
        }
    }

    pub async fn finish(self) -> Result<()> {
        match self.stream {
            Some(stream) => stream.finish().await,
            None => Ok(()),
        }
    }
}

/// Collects a result of a known size. One that is bound for the host leaves the GPU as it comes.
pub(crate) struct Sink {
    place: Place,
    rows: u64,
    filled: u64,
    pieces: RawColumn<'static>,
    block: Option<Block>,
}

impl Sink {
    pub fn new(place: Place, rows: u64, width: u32) -> Self {
        Self { place, rows, filled: 0, pieces: RawColumn::empty(width), block: None }
    }

    /// Adds the next rows, which are in one piece.
    pub async fn push(&mut self, job: &mut Job<'_>, piece: RawColumn<'static>) -> Result<()> {
        let (start, width) = (self.filled, piece.width());
        self.filled += piece.len();
        let stays = match piece.is_on_gpu() {
            true => self.place == Place::Device,
            false => piece.len() == self.rows || piece.len() == 0,
        };
        if stays {
            self.pieces.append(piece);
            return Ok(());
        }
        let threads = job.device.threads();
        let block = match &mut self.block {
            Some(block) => block,
            none => none.insert(Block::zeroed(self.rows, width, threads)?),
        };
        let [start, end] = [start, self.filled].map(|row| host_index(row * u64::from(width)));
        let out = &mut block.words_mut()[start..end];
        match piece.buffer() {
            Some(buffer) => job.stream().read(buffer, 0, out).await?,
            None => host_memory::copy(out, piece.host(), threads),
        }
        Ok(())
    }

    pub fn finish(self) -> RawColumn<'static> {
        let width = self.pieces.width();
        self.block.map_or(self.pieces, |block| RawColumn::from_block(block, width))
    }
}
