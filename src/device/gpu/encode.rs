//! Turns the recorded commands of one submission into a command buffer.

use std::collections::HashMap;
use std::ops::Range;

use super::ring::{PARAMS_BYTES, Ring, SERIAL_AT, Status, TIMESTAMPS_AT};
use super::timing::Timer;
use super::{Buffer, Gpu, Kernel, RawBuffer};

pub(super) enum Command {
    Dispatch(Dispatch),
    Copy { from: RawBuffer, from_offset: u64, to: RawBuffer, to_offset: u64, bytes: u64 },
    Clear(RawBuffer, Range<u64>),
}

pub(super) struct Dispatch {
    pub kernel: Kernel,
    pub buffers: Vec<RawBuffer>,
    pub grid: [u32; 2],
    pub layers: u32,
    /// Its index among the submission's dispatches, and so among their parameters.
    pub number: u32,
}

/// Bind groups by the ids of their kernel and buffers. A job repeats the same few.
#[derive(Default)]
pub(super) struct BindGroups(HashMap<Vec<u64>, wgpu::BindGroup>);

impl BindGroups {
    fn get(&mut self, gpu: &Gpu, ring: &Ring, dispatch: &Dispatch) -> &wgpu::BindGroup {
        let kernel = &dispatch.kernel.0;
        let key = dispatch
            .buffers
            .iter()
            .flat_map(|it| [it.id(), it.offset])
            .chain([kernel.id])
            .collect();
        self.0.entry(key).or_insert_with(|| {
            let params = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer: ring.params.wgpu(),
                offset: 0,
                size: wgpu::BufferSize::new(PARAMS_BYTES),
            });
            let buffers = dispatch.buffers.iter().map(|it| {
                wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer: it.wgpu(),
                    offset: it.offset,
                    size: None,
                })
            });
            let entries: Vec<_> = (0..)
                .zip([params].into_iter().chain(buffers))
                .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
                .collect();
            gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some(kernel.name),
                layout: &kernel.layout,
                entries: &entries,
            })
        })
    }
}

/// Encodes `commands`, of which `dispatches` are dispatches, around the ring's first slot. Also
/// returns how many passes it stamps.
pub(super) fn encode(
    gpu: &Gpu,
    ring: &Ring,
    bind_groups: &mut BindGroups,
    commands: &[Command],
    dispatches: u32,
) -> (wgpu::CommandBuffer, u32) {
    let (upload, readback) = (ring.slots[0].upload.wgpu(), ring.slots[0].readback.wgpu());
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    let params_bytes = u64::from(dispatches) * PARAMS_BYTES;
    encoder.copy_buffer_to_buffer(upload, 0, ring.params.wgpu(), 0, params_bytes);

    // Dispatches share a pass, which is cheaper and which Metal needs, unless each is timed.
    let share_a_pass = |a: &Command, b: &Command| {
        ring.timer.is_none() && matches!((a, b), (Command::Dispatch(_), Command::Dispatch(_)))
    };
    let stamp = ring.stamp.clone().map(|kernel| Dispatch {
        kernel,
        buffers: vec![RawBuffer::clone(&ring.status)],
        grid: [1, 1],
        layers: 1,
        number: 0,
    });
    let mut stamped = 0;
    for run in commands.chunk_by(share_a_pass) {
        match &run[0] {
            Command::Copy { from, from_offset, to, to_offset, bytes } => {
                encoder.copy_buffer_to_buffer(
                    from.wgpu(),
                    *from_offset,
                    to.wgpu(),
                    *to_offset,
                    *bytes,
                );
            }
            Command::Clear(buffer, range) => {
                encoder.clear_buffer(buffer.wgpu(), range.start, Some(range.end - range.start));
            }
            Command::Dispatch(first) => {
                let timestamp_writes =
                    ring.timer.as_ref().map(|timer| wgpu::ComputePassTimestampWrites {
                        query_set: &timer.queries,
                        beginning_of_pass_write_index: Some(2 * first.number),
                        end_of_pass_write_index: Some(2 * first.number + 1),
                    });
                let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
                let mut pass = encoder.begin_compute_pass(&descriptor);
                let own = run.iter().filter_map(|command| match command {
                    Command::Dispatch(dispatch) => Some(dispatch),
                    _ => None,
                });
                stamped += u32::from(stamp.is_some());
                for dispatch in own.chain(&stamp) {
                    let offset =
                        crate::device::tiles::saturate(u64::from(dispatch.number) * PARAMS_BYTES);
                    pass.set_pipeline(&dispatch.kernel.0.pipeline);
                    pass.set_bind_group(0, bind_groups.get(gpu, ring, dispatch), &[offset]);
                    pass.dispatch_workgroups(dispatch.grid[0], dispatch.grid[1], dispatch.layers);
                }
            }
        }
    }

    if let Some(timer) = ring.timer.as_ref().filter(|_| dispatches > 0) {
        encoder.resolve_query_set(&timer.queries, 0..2 * dispatches, timer.resolved.wgpu(), 0);
        encoder.copy_buffer_to_buffer(
            timer.resolved.wgpu(),
            0,
            readback,
            TIMESTAMPS_AT,
            Timer::BYTES,
        );
    }
    // The serial number comes back last. A killed submission can look like a finished one
    // otherwise.
    let word = Buffer::<u32>::bytes(1);
    encoder.copy_buffer_to_buffer(upload, SERIAL_AT, ring.status.wgpu(), word, word);
    encoder.copy_buffer_to_buffer(ring.status.wgpu(), 0, readback, 0, Buffer::<Status>::bytes(1));
    (encoder.finish(), stamped)
}
