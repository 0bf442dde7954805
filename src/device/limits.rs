//! The limits of an adapter that tiles and kernel variants are chosen by.

/// What one buffer, workgroup and dispatch may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The largest storage buffer that can be bound whole.
    pub buffer_bytes: u64,
    /// The memory that a workgroup shares.
    pub workgroup_bytes: u32,
    /// Invocations in a one-dimensional workgroup.
    pub invocations: u32,
    /// Workgroups in the first dimension of a dispatch.
    pub grid_width: u32,
    /// Rows in a tile, whatever their size. Only tests lower it.
    pub tile_rows: u64,
    /// Random access to more than this misses the cache, so keys are partitioned first.
    pub cache_bytes: u64,
    /// The bits of a hash that choose a slot. Only tests clear any, to force collisions.
    pub hash_mask: u32,
    /// The side of the f16 matrices that subgroups of 32 multiply with f32 sums: 16, 8, or 0 for none.
    pub matrix_side: u32,
}

impl Limits {
    /// Workgroups in the second dimension of a dispatch, on every adapter.
    pub const GRID_HEIGHT: u32 = 65_535;

    pub(crate) const MATRIX_FEATURES: wgpu::Features =
        wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX.union(wgpu::Features::SHADER_F16);

    /// WebGPU's defaults, which every kernel has a variant for.
    pub const BASELINE: Self = Self {
        buffer_bytes: 128 << 20,
        workgroup_bytes: 16 << 10,
        invocations: 256,
        grid_width: 65_535,
        tile_rows: u64::MAX,
        cache_bytes: 32 << 20,
        hash_mask: u32::MAX,
        matrix_side: 0,
    };

    /// No limit beyond 32-bit indices, for the native back end.
    pub const HOST: Self = Self { buffer_bytes: u32::MAX as u64, ..Self::BASELINE };

    /// The [`Self::matrix_side`] of an adapter.
    pub(crate) fn matrix_side_of(adapter: &wgpu::Adapter) -> u32 {
        use wgpu::CooperativeScalarType::{F16, F32};
        let (info, limits) = (adapter.get_info(), adapter.limits());
        let is_fit = adapter.features().contains(Self::MATRIX_FEATURES)
            && (info.subgroup_min_size..=info.subgroup_max_size).contains(&32)
            && (info.subgroup_min_size == info.subgroup_max_size
                || info.backend == wgpu::Backend::Metal)
            && limits.max_compute_workgroup_storage_size >= 32 << 10;
        let shapes = adapter.cooperative_matrix_properties().into_iter().filter(|it| {
            (it.ab_type, it.cr_type) == (F16, F32) && [it.n_size, it.k_size] == [it.m_size; 2]
        });
        shapes.map(|it| it.m_size).filter(|it| is_fit && [8, 16].contains(it)).max().unwrap_or(0)
    }

    pub(crate) fn of(limits: &wgpu::Limits) -> Self {
        Self {
            // Below 2 GiB, byte offsets are also safe for drivers that treat them as signed.
            buffer_bytes: (limits.max_storage_buffer_binding_size)
                .min(limits.max_buffer_size)
                .min(i32::MAX as u64),
            workgroup_bytes: limits.max_compute_workgroup_storage_size,
            invocations: (limits.max_compute_invocations_per_workgroup)
                .min(limits.max_compute_workgroup_size_x),
            grid_width: limits.max_compute_workgroups_per_dimension.min(Self::GRID_HEIGHT),
            ..Self::BASELINE
        }
    }

    /// The lower of the two in every field.
    pub(crate) fn min(self, other: Self) -> Self {
        Self {
            buffer_bytes: self.buffer_bytes.min(other.buffer_bytes),
            workgroup_bytes: self.workgroup_bytes.min(other.workgroup_bytes),
            invocations: self.invocations.min(other.invocations),
            grid_width: self.grid_width.min(other.grid_width),
            tile_rows: self.tile_rows.min(other.tile_rows),
            cache_bytes: self.cache_bytes.min(other.cache_bytes),
            hash_mask: self.hash_mask & other.hash_mask,
            matrix_side: self.matrix_side.min(other.matrix_side),
        }
    }
}
