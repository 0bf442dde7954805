//! One job's ordered sequence of uploads, dispatches and downloads.
//!
//! The stream cuts the sequence into short submissions. A call waits only when the whole ring is
//! in flight, or when it takes a result that has not come back yet.

use std::collections::{HashMap, VecDeque};
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use super::encode::{BindGroups, Command, Dispatch, encode};
use super::ring::{self, Maker, Ring, Slot, Status};
use super::shader::{FAULT_OVERFLOW, Shader, Shared};
use super::{Buffer, Gpu, Kernel, RawBuffer, lock, poller};
use crate::device::blocking::is_blocking;
use crate::device::tiles::{self, host_index};
use crate::{Error, Result, host_memory};

/// The size of a dispatch.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub workgroups: u64,
    /// An estimate of its time, in units of one histogram cell.
    pub cost: u64,
}

impl Work {
    /// `items` shared out `per_workgroup`, each costing about one access to a random address.
    pub fn over(items: impl Into<u64>, per_workgroup: u32) -> Self {
        let items = items.into();
        Self { workgroups: items.div_ceil(per_workgroup.into()), cost: items * 8 }
    }
}

/// A claim on a download.
#[must_use]
pub(crate) struct Ticket<T> {
    id: u64,
    bytes: u64,
    element: PhantomData<T>,
}

/// A submission, from its first command until its results are read.
struct Submission {
    commands: Vec<Command>,
    params: Vec<u8>,
    kernels: Vec<&'static str>,
    cost: u64,
    upload_end: u64,
    readback_end: u64,
    /// The ticket that each range of the readback buffer belongs to.
    downloads: Vec<(u64, Range<u64>)>,
    /// A range of the readback buffer, and its start in the slice that [`Stream::read`] fills.
    direct: Option<(Range<u64>, usize)>,
    expected: Status,
    waiter: poller::Waiter,
}

impl Default for Submission {
    fn default() -> Self {
        Self {
            commands: Vec::new(),
            params: Vec::new(),
            kernels: Vec::new(),
            cost: 0,
            upload_end: ring::UPLOADS_AT,
            readback_end: ring::DOWNLOADS_AT,
            downloads: Vec::new(),
            direct: None,
            expected: Status::default(),
            waiter: poller::Waiter::default(),
        }
    }
}

pub(crate) struct Stream<'g> {
    gpu: &'g Gpu,
    ring: Ring,
    bind_groups: BindGroups,
    open: Submission,
    /// Oldest first. They use the last slots of the ring.
    in_flight: VecDeque<Submission>,
    arrived: HashMap<u64, Vec<u8>>,
    tickets: u64,
}

impl<'g> Stream<'g> {
    pub(super) fn new(gpu: &'g Gpu, ring: Ring) -> Self {
        Self {
            gpu,
            ring,
            bind_groups: BindGroups::default(),
            open: Submission::default(),
            in_flight: VecDeque::new(),
            arrived: HashMap::new(),
            tickets: 0,
        }
    }

    pub fn gpu(&self) -> &'g Gpu {
        self.gpu
    }

    /// The buffer to bind for a kernel that imports `common/status`.
    pub fn status(&self) -> RawBuffer {
        RawBuffer::clone(&self.ring.status)
    }

    /// Runs `kernel` with `params` at binding 0 and `buffers` from binding 1.
    pub async fn dispatch<P: Shared>(
        &mut self,
        kernel: &Kernel,
        params: &P,
        buffers: &[&RawBuffer],
        work: Work,
    ) -> Result<()> {
        self.dispatch_layers(kernel, params, buffers, (work, 1)).await
    }

    /// The same with the work repeated in so many `layers`, which are the grid's third dimension.
    pub async fn dispatch_layers<P: Shared>(
        &mut self,
        kernel: &Kernel,
        params: &P,
        buffers: &[&RawBuffer],
        (work, layers): (Work, u32),
    ) -> Result<()> {
        let work = Work { cost: work.cost.saturating_mul(layers.into()), ..work };
        const { assert!(size_of::<P>() as u64 <= ring::PARAMS_BYTES) };
        if self.open.kernels.len() == ring::MAX_DISPATCHES as usize
            || self.open.cost.saturating_add(work.cost) > self.gpu.submission_cost
        {
            self.submit().await?;
        }
        let open = &mut self.open;
        open.commands.push(Command::Dispatch(Dispatch {
            kernel: kernel.clone(),
            buffers: buffers.iter().copied().cloned().collect(),
            grid: tiles::grid(work.workgroups, &self.gpu.limits)?,
            layers,
            number: tiles::narrow("dispatches", open.kernels.len())?,
        }));
        open.kernels.push(kernel.0.name);
        open.params.extend(bytemuck::bytes_of(params));
        open.params.resize(open.kernels.len() * host_index(ring::PARAMS_BYTES), 0);
        open.cost = open.cost.saturating_add(work.cost);
        Ok(())
    }

    /// Zeroes the first `len` elements.
    pub fn clear<T>(&mut self, buffer: &Buffer<T>, len: u64) {
        self.open
            .commands
            .push(Command::Clear(RawBuffer::clone(buffer), 0..Buffer::<T>::bytes(len)));
    }

    /// Copies the elements `range` of `from` to `to`, from its element `start`.
    pub fn copy<T>(&mut self, from: &Buffer<T>, range: Range<u64>, to: &Buffer<T>, start: u64) {
        self.open.commands.push(Command::Copy {
            from: RawBuffer::clone(from),
            from_offset: Buffer::<T>::bytes(range.start),
            to: RawBuffer::clone(to),
            to_offset: Buffer::<T>::bytes(start),
            bytes: Buffer::<T>::bytes(range.end - range.start),
        });
    }

    /// A buffer of `len` elements with any content, which is reused once it is dropped.
    pub async fn scratch<T: Pod>(&mut self, what: &str, len: u64) -> Result<Buffer<T>> {
        match self.gpu.scratch(what, len).await {
            Err(Error::Budget { .. } | Error::OutOfMemory { .. }) => {
                // Recorded commands hold on to buffers that the job has dropped.
                self.wait().await?;
                self.gpu.scratch(what, len).await
            }
            buffer => buffer,
        }
    }

    /// The same, zeroed.
    pub async fn zeros<T: Pod>(&mut self, what: &str, len: u64) -> Result<Buffer<T>> {
        let buffer = self.scratch(what, len).await?;
        self.clear(&buffer, len);
        Ok(buffer)
    }

    /// Compiles `shader` if that is still to do, and dispatches it.
    pub async fn run<P: Shared>(
        &mut self,
        shader: &Shader,
        params: &P,
        buffers: &[&RawBuffer],
        work: Work,
    ) -> Result<()> {
        let kernel = self.gpu.kernel(shader).await?;
        self.dispatch(&kernel, params, buffers, work).await
    }

    /// Writes `values` to `buffer`, from its element `start`.
    pub async fn upload<T: Pod + Sync>(
        &mut self,
        buffer: &Buffer<T>,
        start: u64,
        values: &[T],
    ) -> Result<()> {
        self.upload_parts(buffer, start, &[values]).await
    }

    /// The same for values that lie in several slices. Short parts still go on all threads.
    pub async fn upload_parts<T: Pod + Sync>(
        &mut self,
        buffer: &Buffer<T>,
        start: u64,
        parts: &[&[T]],
    ) -> Result<()> {
        let mut parts: VecDeque<&[u8]> =
            parts.iter().map(|part| bytemuck::cast_slice(part)).collect();
        let len = parts.iter().map(|part| (part.len() / size_of::<T>()) as u64).sum();
        let threads = &self.gpu.threads;
        let write = |slot: &Slot, at, items: Range<usize>| {
            slot.write(at, &take_front(&mut parts, items.len() * size_of::<T>()), threads)
        };
        self.stage(buffer, start, len, write).await
    }

    /// Writes the first `len` elements of `buffer`, which the host never holds whole.
    pub async fn upload_made<T: Pod + Sync>(
        &mut self,
        buffer: &Buffer<T>,
        len: u64,
        make: &Maker<'_, T>,
    ) -> Result<()> {
        // A piece stays in a core's cache until it is copied.
        self.upload_in_pieces(buffer, 0..len, (32 << 10) / size_of::<T>(), make).await
    }

    /// The same for any `range` of it, in pieces of up to `step` elements. `make` counts from the range's start.
    pub async fn upload_in_pieces<T: Pod + Sync>(
        &mut self,
        buffer: &Buffer<T>,
        range: Range<u64>,
        step: usize,
        make: &Maker<'_, T>,
    ) -> Result<()> {
        let threads = &self.gpu.threads;
        let write = |slot: &Slot, at, items| slot.write_made(at, (items, step), make, threads);
        self.stage(buffer, range.start, range.end - range.start, write).await
    }

    /// Has `write` put one range of `len` elements after another into staging, at an offset.
    async fn stage<T: Sync>(
        &mut self,
        buffer: &Buffer<T>,
        start: u64,
        len: u64,
        mut write: impl FnMut(&Slot, u64, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        self.gpu.count_upload(Buffer::<T>::bytes(len));
        let mut done = 0;
        while done < len {
            let (slot, open) = (&self.ring.slots[0], &mut self.open);
            let room = (slot.upload.wgpu().size() - open.upload_end) / Buffer::<T>::bytes(1);
            let count = room.min(len - done);
            if count == 0 {
                self.submit().await?;
                continue;
            }
            write(slot, open.upload_end, host_index(done)..host_index(done + count))?;
            let [to_offset, bytes] = [start + done, count].map(Buffer::<T>::bytes);
            let (from, to) = (slot.upload.clone(), RawBuffer::clone(buffer));
            open.commands.push(Command::Copy {
                from,
                from_offset: open.upload_end,
                to,
                to_offset,
                bytes,
            });
            open.upload_end += bytes.next_multiple_of(wgpu::MAP_ALIGNMENT);
            done += count;
        }
        Ok(())
    }

    /// Reads the first `len` elements as they are at this point of the stream.
    pub async fn download<T: Pod + Sync>(
        &mut self,
        buffer: &Buffer<T>,
        len: u64,
    ) -> Result<Ticket<T>> {
        self.tickets += 1;
        let (id, total) = (self.tickets, Buffer::<T>::bytes(len));
        self.arrived.insert(id, Vec::with_capacity(host_index(total)));
        let mut from_offset = 0;
        while from_offset < total {
            let (slot, open) = (&self.ring.slots[0], &mut self.open);
            let bytes = (slot.readback.wgpu().size() - open.readback_end).min(total - from_offset);
            if bytes == 0 {
                self.submit().await?;
                continue;
            }
            let (from, to, to_offset) =
                (RawBuffer::clone(buffer), slot.readback.clone(), open.readback_end);
            open.commands.push(Command::Copy { from, from_offset, to, to_offset, bytes });
            open.downloads.push((id, to_offset..to_offset + bytes));
            open.readback_end += bytes;
            from_offset += bytes;
        }
        Ok(Ticket { id, bytes: total, element: PhantomData })
    }

    /// Fills `out` from `buffer`, from its element `start`, with no copy in between, and waits.
    pub async fn read<T: Pod + Send>(
        &mut self,
        buffer: &Buffer<T>,
        start: u64,
        out: &mut [T],
    ) -> Result<()> {
        let out: &mut [u8] = bytemuck::cast_slice_mut(out);
        let mut done = 0;
        while done < out.len() {
            let (to, open) = (self.ring.slots[0].readback.clone(), &mut self.open);
            let to_offset = open.readback_end;
            let bytes = (to.wgpu().size() - to_offset).min((out.len() - done) as u64);
            let (from, from_offset) =
                (RawBuffer::clone(buffer), Buffer::<T>::bytes(start) + done as u64);
            open.commands.push(Command::Copy { from, from_offset, to, to_offset, bytes });
            open.direct = Some((to_offset..to_offset + bytes, done));
            open.readback_end += bytes;
            done += host_index(bytes);
            self.submit_reading(out).await?;
        }
        while !self.in_flight.is_empty() {
            self.retire_oldest(out).await?;
        }
        Ok(())
    }

    /// The whole of a small buffer, once all work so far is done.
    pub async fn fetch<T: Pod + Send>(&mut self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); host_index(buffer.len())];
        self.read(buffer, 0, &mut values).await?;
        Ok(values)
    }

    /// Whether [`Stream::take`] would return at once.
    pub fn has_arrived<T>(&self, ticket: &Ticket<T>) -> bool {
        self.arrived.get(&ticket.id).is_some_and(|bytes| bytes.len() as u64 == ticket.bytes)
    }

    /// Waits for a download.
    pub async fn take<T: Pod>(&mut self, ticket: Ticket<T>) -> Result<Vec<T>> {
        Ok(bytemuck::pod_collect_to_vec(&self.take_bytes(ticket).await?))
    }

    /// The same into `out`, which is as long as the download.
    pub async fn take_into<T: Pod>(&mut self, ticket: Ticket<T>, out: &mut [T]) -> Result<()> {
        let bytes = self.take_bytes(ticket).await?;
        host_memory::copy(bytemuck::cast_slice_mut(out), &bytes, &self.gpu.threads);
        Ok(())
    }

    async fn take_bytes<T>(&mut self, ticket: Ticket<T>) -> Result<Vec<u8>> {
        if self.open.downloads.iter().any(|(id, _)| *id == ticket.id) {
            self.submit().await?;
        }
        while !self.has_arrived(&ticket) {
            self.retire_oldest(&mut []).await?;
        }
        Ok(self.arrived.remove(&ticket.id).unwrap_or_default())
    }

    /// Hands what has been recorded to the GPU, and makes sure of a free slot for what follows.
    pub async fn submit(&mut self) -> Result<()> {
        self.submit_reading(&mut []).await
    }

    /// The same, unless the work would take little longer than submitting it does.
    pub async fn submit_unless_slight(&mut self) -> Result<()> {
        match self.open.cost < self.gpu.submission_cost / 16 {
            true => Ok(()),
            false => self.submit().await,
        }
    }

    async fn submit_reading(&mut self, out: &mut [u8]) -> Result<()> {
        if self.open.commands.is_empty() {
            return Ok(());
        }
        let (gpu, ring, bind_groups) = (self.gpu, &mut self.ring, &mut self.bind_groups);
        let mut submission = std::mem::take(&mut self.open);
        ring.expected.serial = ring.expected.serial.wrapping_add(1);
        let dispatches = tiles::narrow("dispatches", submission.kernels.len())?;
        gpu.dispatches.fetch_add(dispatches.into(), std::sync::atomic::Ordering::Relaxed);
        let index = gpu.scoped(|| {
            if dispatches > 0 {
                ring.slots[0].write(0, &[&submission.params], &gpu.threads)?;
            }
            ring.slots[0].write(
                ring::SERIAL_AT,
                &[bytemuck::bytes_of(&ring.expected.serial)],
                &gpu.threads,
            )?;
            ring.slots[0].upload.wgpu().unmap();
            let (commands, stamped) =
                encode(gpu, ring, bind_groups, &submission.commands, dispatches);
            ring.expected.passes = ring.expected.passes.wrapping_add(stamped);
            submission.expected = ring.expected;
            let index = gpu.queue.submit([commands]);
            ring.slots[0].request_mapping(submission.readback_end);
            Ok(index)
        });
        submission.waiter = match index.await?? {
            Some(index) if is_blocking() => poller::Waiter::Caller(index),
            index => gpu.poller.watch(index)?,
        };
        self.ring.slots.rotate_left(1);
        self.in_flight.push_back(submission);
        if self.in_flight.len() == self.ring.slots.len() {
            self.retire_oldest(out).await?;
        }
        Ok(())
    }

    /// Waits for all work.
    pub async fn wait(&mut self) -> Result<()> {
        self.submit().await?;
        while !self.in_flight.is_empty() {
            self.retire_oldest(&mut []).await?;
        }
        // Those of scratch that has since been freed would pile up.
        self.bind_groups = BindGroups::default();
        Ok(())
    }

    /// Waits for all work, and keeps the ring for the next job. A stream that is dropped instead
    /// frees its ring.
    pub async fn finish(mut self) -> Result<()> {
        self.wait().await?;
        // One idle ring serves jobs that come one after another; more would only hold memory.
        *lock(&self.gpu.idle_ring) = Some(self.ring);
        Ok(())
    }

    async fn retire_oldest(&mut self, out: &mut [u8]) -> Result<()> {
        let index = self.ring.slots.len() - self.in_flight.len();
        let Some(submission) = self.in_flight.pop_front() else {
            return Err(Error::Device("a result was awaited that no submission carries".into()));
        };
        let slot = &mut self.ring.slots[index];
        submission.waiter.wait(self.gpu).await?;
        slot.mapped().await?;
        {
            let results = slot.results(submission.readback_end)?;
            check(
                bytemuck::pod_read_unaligned(&results[..size_of::<Status>()]),
                submission.expected,
            )?;
            for (id, range) in submission.downloads {
                let bytes = &results[host_index(range.start)..host_index(range.end)];
                self.arrived.entry(id).or_default().extend_from_slice(bytes);
            }
            if let Some((range, at)) = submission.direct {
                let bytes = &results[host_index(range.start)..host_index(range.end)];
                host_memory::copy(&mut out[at..at + bytes.len()], bytes, &self.gpu.threads);
            }
            if self.ring.timer.is_some() {
                let timestamps = &results[host_index(ring::TIMESTAMPS_AT)..];
                let period = self.gpu.queue.get_timestamp_period();
                self.gpu.kernel_times.add(&submission.kernels, timestamps, period);
            }
        }
        self.gpu.scoped(|| slot.readback.wgpu().unmap()).await
    }
}

/// Takes the first `bytes` off `parts`.
fn take_front<'p>(parts: &mut VecDeque<&'p [u8]>, mut bytes: usize) -> Vec<&'p [u8]> {
    let mut taken = Vec::new();
    while let Some(part) = parts.pop_front_if(|_| bytes > 0) {
        let (front, rest) = part.split_at(part.len().min(bytes));
        bytes -= front.len();
        taken.push(front);
        if !rest.is_empty() {
            parts.push_front(rest);
        }
    }
    taken
}

fn check(Status { faults, serial, passes }: Status, expected: Status) -> Result<()> {
    if (serial, passes) != (expected.serial, expected.passes) {
        Err(Error::DeviceLost("a submission was stopped before its end".into()))
    } else if faults & FAULT_OVERFLOW != 0 {
        Err(Error::Overflow)
    } else if faults != 0 {
        Err(Error::Device("a kernel reached a bound that valid input cannot reach".into()))
    } else {
        Ok(())
    }
}
