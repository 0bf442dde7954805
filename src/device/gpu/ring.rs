//! The staging ring: reused buffers that carry each submission's uploads, parameters and results.
//!
//! The host fills one slot while the GPU works through the others.

use std::collections::VecDeque;
use std::ops::Range;

use bytemuck::Pod;
use futures_channel::oneshot;
use rayon::prelude::*;
use wgpu::BufferUsages as Usage;

use super::shader::shared_struct;
use super::timing::Timer;
use super::{Buffer, Gpu, Kernel, RawBuffer, stamp};
use crate::threads::Threads;
use crate::{Error, Result};

const SLOTS: u64 = 3;
/// The room for one dispatch's parameters: the largest alignment that a dynamic offset can need.
pub(super) const PARAMS_BYTES: u64 = 256;
/// Dispatches in one submission.
pub(super) const MAX_DISPATCHES: u32 = 128;
const ALL_PARAMS_BYTES: u64 = PARAMS_BYTES * MAX_DISPATCHES as u64;

/// An upload buffer holds the parameters, then the submission's serial number, then data.
pub(super) const SERIAL_AT: u64 = ALL_PARAMS_BYTES;
pub(super) const UPLOADS_AT: u64 = SERIAL_AT + 256;
/// A readback buffer holds the status, then timestamps, then data.
pub(super) const TIMESTAMPS_AT: u64 = 256;
pub(super) const DOWNLOADS_AT: u64 = TIMESTAMPS_AT + Timer::BYTES;

shared_struct! {
    struct Status {
        /// The bits that kernels set.
        faults: u32,
        /// The number of the last submission to finish.
        serial: u32,
        /// The passes that were stamped, over the ring's life.
        passes: u32,
    }
}

/// Fills a piece of an array with the elements from an index.
pub(super) type Maker<'a, T> = dyn Fn(usize, &mut [T]) + Sync + 'a;

pub(super) struct Ring {
    pub size: RingSize,
    /// The first slot is the one being filled; the others are in flight, oldest first.
    pub slots: VecDeque<Slot>,
    pub params: RawBuffer,
    pub status: Buffer<Status>,
    pub timer: Option<Timer>,
    pub stamp: Option<Kernel>,
    /// The status once all that was submitted is done.
    pub expected: Status,
}

pub(super) struct Slot {
    pub upload: RawBuffer,
    pub readback: RawBuffer,
    mappings: Vec<oneshot::Receiver<Result<(), wgpu::BufferAsyncError>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct RingSize {
    upload: u64,
    timed: bool,
}

/// A bound on how far staging grows past its least size, in a budget that holds it and `bytes`.
pub(crate) fn most_staging_beside(bytes: u64) -> u64 {
    // The slots take 15/4 of an upload buffer, which is at most 1/64 of the budget.
    (bytes / 15).min(RingSize { upload: RingSize::UPLOAD_BYTES.end, timed: true }.bytes())
}

impl RingSize {
    const UPLOAD_BYTES: Range<u64> = 64 << 10..32 << 20;
    /// A ring of this size is hardly slower than the largest.
    pub const MODEST_BYTES: u64 = 32 << 20;

    /// A small share of the budget; or less, down to a floor, if that exceeds `room`.
    pub fn within(gpu: &Gpu, room: u64) -> Self {
        let Range { start: least, end: most } = Self::UPLOAD_BYTES;
        let upload = 1 << (gpu.budget.limit() / 64).clamp(least, most).ilog2();
        let mut size = Self { upload, timed: gpu.time_kernels };
        while size.bytes() > room && size.upload > least {
            size.upload /= 2;
        }
        size
    }

    fn readback(self) -> u64 {
        self.upload / 4
    }

    pub fn bytes(self) -> u64 {
        let timer = if self.timed { Timer::BYTES } else { 0 };
        SLOTS * (self.upload + self.readback())
            + ALL_PARAMS_BYTES
            + Buffer::<Status>::bytes(1)
            + timer
    }
}

impl Ring {
    /// Where the driver has little left, staging must not take it all.
    pub async fn smaller_if_refused(gpu: &Gpu, mut size: RingSize) -> Result<Self> {
        loop {
            match Self::new(gpu, size).await {
                Err(Error::OutOfMemory { .. }) if size.upload > RingSize::UPLOAD_BYTES.start => {
                    size.upload = (size.upload / 16).max(RingSize::UPLOAD_BYTES.start);
                }
                ring => return ring,
            }
        }
    }

    async fn new(gpu: &Gpu, size: RingSize) -> Result<Self> {
        const NAME: &str = "staging";
        let (upload, readback) = (size.upload, size.readback());
        let mut slots = VecDeque::new();
        for _ in 0..SLOTS {
            slots.push_back(Slot {
                upload: gpu.allocate_raw(NAME, upload, Usage::MAP_WRITE | Usage::COPY_SRC).await?,
                readback: gpu
                    .allocate_raw(NAME, readback, Usage::MAP_READ | Usage::COPY_DST)
                    .await?,
                mappings: Vec::new(),
            });
        }
        let timer = Timer::new(gpu).await?;
        Ok(Self {
            size,
            slots,
            params: gpu
                .allocate_raw(NAME, ALL_PARAMS_BYTES, Usage::UNIFORM | Usage::COPY_DST)
                .await?,
            status: gpu.allocate(NAME, 1).await?,
            timer,
            stamp: stamp::kernel(gpu).await?,
            expected: Status::default(),
        })
    }
}

impl Slot {
    /// Copies `parts` into the upload buffer, one after another, on several threads if they are long.
    pub fn write(&self, at: u64, parts: &[&[u8]], threads: &Threads) -> Result<()> {
        const PIECE: usize = 256 << 10;
        let len: usize = parts.iter().map(|part| part.len()).sum();
        let mut view =
            self.upload.wgpu().get_mapped_range_mut(mappable(at..at + len as u64)).map_err(lost)?;
        let mut rest = view.slice(..len);
        let pieces = parts.iter().flat_map(|part| part.chunks(PIECE));
        let pieces: Vec<_> =
            pieces.filter_map(|piece| Some((rest.split_off(..piece.len())?, piece))).collect();
        if len <= PIECE {
            pieces.into_iter().for_each(|(mut target, piece)| target.copy_from_slice(piece));
        } else {
            threads.run(|| {
                pieces.into_par_iter().for_each(|(mut target, piece)| target.copy_from_slice(piece))
            });
        }
        Ok(())
    }

    /// The same for the `items` of an array that `make` fills piece by piece, on all threads.
    pub fn write_made<T: Pod>(
        &self,
        at: u64,
        (items, step): (Range<usize>, usize),
        make: &Maker<'_, T>,
        threads: &Threads,
    ) -> Result<()> {
        let (step, len) = (step.min(items.len()), items.len() * size_of::<T>());
        let mut view =
            self.upload.wgpu().get_mapped_range_mut(mappable(at..at + len as u64)).map_err(lost)?;
        let mut rest = view.slice(..len);
        let pieces = items.clone().step_by(step).filter_map(|first| {
            let len = step.min(items.end - first);
            Some((rest.split_off(..len * size_of::<T>())?, first, len))
        });
        let (pieces, room) = (Vec::from_iter(pieces), || vec![T::zeroed(); step]);
        threads.run(|| {
            pieces.into_par_iter().for_each_init(room, |piece, (mut target, first, len)| {
                make(first, &mut piece[..len]);
                target.copy_from_slice(bytemuck::cast_slice(&piece[..len]));
            });
        });
        Ok(())
    }

    /// The first `len` bytes of the readback buffer.
    pub fn results(&self, len: u64) -> Result<wgpu::BufferView> {
        self.readback.wgpu().get_mapped_range(mappable(0..len)).map_err(lost)
    }

    /// Asks for both buffers back, once the submission that uses them is done.
    pub fn request_mapping(&mut self, readback_len: u64) {
        for (buffer, mode, len) in [
            (&self.upload, wgpu::MapMode::Write, self.upload.wgpu().size()),
            (&self.readback, wgpu::MapMode::Read, readback_len),
        ] {
            let (sender, receiver) = oneshot::channel();
            buffer.wgpu().map_async(mode, mappable(0..len), |result| drop(sender.send(result)));
            self.mappings.push(receiver);
        }
    }

    pub async fn mapped(&mut self) -> Result<()> {
        for mapping in self.mappings.drain(..) {
            mapping.await.map_err(lost)?.map_err(lost)?;
        }
        Ok(())
    }
}

fn mappable(range: Range<u64>) -> Range<u64> {
    range.start..range.end.next_multiple_of(wgpu::MAP_ALIGNMENT)
}

/// A staging buffer can only fail to map if its device is gone.
fn lost(error: impl ToString) -> Error {
    Error::DeviceLost(error.to_string())
}
