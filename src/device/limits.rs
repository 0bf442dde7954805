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
}

impl Limits {
    /// Workgroups in the second dimension of a dispatch, on every adapter.
    pub const GRID_HEIGHT: u32 = 65_535;

    /// WebGPU's defaults, which every kernel has a variant for.
    pub const BASELINE: Self = Self {
        buffer_bytes: 128 << 20,
        workgroup_bytes: 16 << 10,
        invocations: 256,
        grid_width: 65_535,
        tile_rows: u64::MAX,
        cache_bytes: 32 << 20,
        hash_mask: u32::MAX,
    };

    /// No limit beyond 32-bit indices, for the native back end.
    pub const HOST: Self = Self { buffer_bytes: u32::MAX as u64, ..Self::BASELINE };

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
        }
    }
}
