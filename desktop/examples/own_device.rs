//! An application on plain wgpu lends Tilewise its device.
//!
//! Its compute pass fills a buffer with the slots that a million balls fall into. Tilewise counts
//! them, and the application's render pass draws a bar for each slot straight from the results. Only
//! the finished picture comes to the host, since this program has a terminal for a window.

use std::error::Error;

use tilewise::Device;
use tilewise::device::DeviceArray;
use tilewise::hash::arrays;
use tilewise::wgpu_31::{array_from, buffers_of, share, wgpu};
use wgpu::{BufferUsages, TextureUsages};

const BALLS: u32 = 1 << 20;
/// The balls that one line of the picture stands for.
const BALLS_PER_LINE: u32 = 10_000;
const PICTURE: wgpu::Extent3d = wgpu::Extent3d { width: 64, height: 16, depth_or_array_layers: 1 };
const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::R8Unorm;

struct Application {
    device: wgpu::Device,
    queue: wgpu::Queue,
    shader: wgpu::ShaderModule,
}

fn main() -> Result<(), Box<dyn Error>> {
    picture()?.iter().for_each(|line| println!("{line}"));
    Ok(())
}

fn picture() -> Result<Vec<String>, Box<dyn Error>> {
    let application = Application::start()?;
    let tilewise = share(Device::builder(), &application.device, &application.queue)?;

    let landings = array_from::<u32>(&tilewise, application.drop_balls().slice(..))?;
    let (slots, counts) = arrays::value_counts(&tilewise, &landings)?;
    let texture = application.draw_bars(&slots, &counts);

    application.as_text(&texture)
}

impl Application {
    fn start() -> Result<Self, Box<dyn Error>> {
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
        let shader = device.create_shader_module(wgpu::include_wgsl!("own_device.wgsl"));
        Ok(Self { device, queue, shader })
    }

    fn buffer(&self, size: u32, usage: BufferUsages) -> wgpu::Buffer {
        let size = size.into();
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    fn bind(
        &self,
        layout: &wgpu::BindGroupLayout,
        buffers: &[(u32, wgpu::BufferSlice<'_>)],
    ) -> wgpu::BindGroup {
        let entries = Vec::from_iter(buffers.iter().map(|&(binding, slice)| {
            let (buffer, offset) = (slice.buffer(), slice.offset());
            let resource =
                wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset, size: None });
            wgpu::BindGroupEntry { binding, resource }
        }));
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        })
    }

    fn submit(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        self.queue.submit([encoder.finish()]);
    }

    fn drop_balls(&self) -> wgpu::Buffer {
        let landings = self.buffer(4 * BALLS, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &self.shader,
            entry_point: Some("fall"),
            compilation_options: Default::default(),
            cache: None,
        });
        let bindings = self.bind(&pipeline.get_bind_group_layout(0), &[(0, landings.slice(..))]);
        self.submit(|encoder| {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            pass.dispatch_workgroups(BALLS / 256, 1, 1);
        });
        landings
    }

    fn bar_pipeline(&self) -> wgpu::RenderPipeline {
        let constants = &[("FULL", f64::from(BALLS_PER_LINE * PICTURE.height))];
        self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module: &self.shader,
                entry_point: Some("corner"),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants,
                    ..Default::default()
                },
                buffers: &[],
            },
            fragment: Some(wgpu::FragmentState {
                module: &self.shader,
                entry_point: Some("paint"),
                compilation_options: Default::default(),
                targets: &[Some(FORMAT.into())],
            }),
            primitive: wgpu::PrimitiveState {
                topology: wgpu::PrimitiveTopology::TriangleStrip,
                ..Default::default()
            },
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        })
    }

    fn draw_bars(&self, slots: &DeviceArray<u32>, counts: &DeviceArray<u64>) -> wgpu::Texture {
        let texture = self.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: PICTURE,
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: FORMAT,
            usage: TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        let (view, pipeline) = (&texture.create_view(&Default::default()), self.bar_pipeline());
        self.submit(|encoder| {
            let target = wgpu::RenderPassColorAttachment {
                view,
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            };
            let color_attachments = &[Some(target)];
            let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                color_attachments,
                ..Default::default()
            });
            pass.set_pipeline(&pipeline);
            for (slots, counts) in buffers_of(slots).into_iter().zip(buffers_of(counts)) {
                let bindings =
                    self.bind(&pipeline.get_bind_group_layout(0), &[(1, slots), (2, counts)]);
                pass.set_bind_group(0, &bindings, &[]);
                pass.draw(0..4, 0..(slots.size() / 4) as u32);
            }
        });
        texture
    }

    fn as_text(&self, texture: &wgpu::Texture) -> Result<Vec<String>, Box<dyn Error>> {
        let line = wgpu::COPY_BYTES_PER_ROW_ALIGNMENT;
        let buffer =
            &self.buffer(line * PICTURE.height, BufferUsages::COPY_DST | BufferUsages::MAP_READ);
        let layout =
            wgpu::TexelCopyBufferLayout { bytes_per_row: Some(line), ..Default::default() };
        self.submit(|encoder| {
            let to = wgpu::TexelCopyBufferInfo { buffer, layout };
            encoder.copy_texture_to_buffer(texture.as_image_copy(), to, PICTURE);
        });
        buffer.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        let text = |pixels: &[u8]| {
            pixels[..PICTURE.width as usize]
                .iter()
                .map(|&it| if it > 0 { '#' } else { ' ' })
                .collect()
        };
        Ok(buffer.get_mapped_range(..)?.chunks(line as usize).map(text).collect())
    }
}

#[test]
fn the_bars_are_the_binomial_distribution() {
    let (picture, mut expected) = (picture().unwrap(), f64::from(BALLS) / 2_f64.powi(31));
    for slot in 0..32 {
        let lines = picture.iter().filter(|line| line.as_bytes()[2 * slot] == b'#').count();
        let off = lines as f64 - expected / f64::from(BALLS_PER_LINE);
        assert!(off.abs() < 0.7, "slot {slot} in\n{}", picture.join("\n"));
        expected *= (31 - slot) as f64 / (slot + 1) as f64;
    }
}
