//! Compiles shaders into pipelines, once for each device.

use std::sync::Arc;

use super::ring::PARAMS_BYTES;
use super::shader::Shader;
use super::{Gpu, lock};
use crate::Result;

/// A compiled [`Shader`].
#[derive(Clone)]
pub(crate) struct Kernel(pub(super) Arc<Compiled>);

pub(super) struct Compiled {
    pub name: &'static str,
    /// Unique on its device.
    pub id: u64,
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

impl Gpu {
    pub async fn kernel(&self, shader: &Shader) -> Result<Kernel> {
        let wgsl = shader.wgsl();
        if let Some(kernel) = lock(&self.kernels).get(&wgsl) {
            return Ok(kernel.clone());
        }
        let (pipeline, layout) = self.scoped(|| self.compile(shader, &wgsl)).await?;
        let mut kernels = lock(&self.kernels);
        let compiled = Compiled { name: shader.name(), id: kernels.len() as u64, pipeline, layout };
        Ok(kernels.entry(wgsl).or_insert(Kernel(Arc::new(compiled))).clone())
    }

    fn compile(
        &self,
        shader: &Shader,
        wgsl: &str,
    ) -> (wgpu::ComputePipeline, wgpu::BindGroupLayout) {
        let label = Some(shader.name());
        let params = wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset: true,
            min_binding_size: wgpu::BufferSize::new(PARAMS_BYTES),
        };
        let buffers =
            shader.read_only_buffers().into_iter().map(|read_only| wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only },
                has_dynamic_offset: false,
                min_binding_size: None,
            });
        let visibility = wgpu::ShaderStages::COMPUTE;
        let entries: Vec<_> = (0..)
            .zip([params].into_iter().chain(buffers))
            .map(|(binding, ty)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility,
                ty,
                count: None,
            })
            .collect();
        let device = &self.device;
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });

        #[cfg(feature = "internals")]
        let flawed = self.options.flaw.as_ref().map(|it| (it.rewrite)(wgsl, &self.limits));
        #[cfg(feature = "internals")]
        let wgsl = flawed.as_deref().unwrap_or(wgsl);
        let source =
            wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(wgsl.into()) };
        // wgpu's guard against endless loops stops drivers from unrolling. Bounds checks stay on.
        let checks = wgpu::ShaderRuntimeChecks {
            force_loop_bounding: false,
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        // SAFETY: with the guard off, no loop may be endless. Every loop in `shaders/` is a `for`
        // that steps a counter toward a bound (`tests/device/loops.rs` checks that), and tiles leave the
        // counters room to pass their bounds without wrapping.
        let module = unsafe { device.create_shader_module_trusted(source, checks) };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: Some("main"),
            // Kernels clear the workgroup memory that they use, with all their invocations.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        (pipeline, layout)
    }
}
