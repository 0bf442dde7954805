//! Room on the device for the rows of some nodes, which stay until those nodes' subtrees are finished.
//!
//! A guest is a copy of a training row. Its gradient is already rounded, so a tile of guests needs no
//! row numbers, and every kernel takes it for an ordinary tile.

use super::GpuBackend;
use super::kernels::{THREADS, kernel};
use super::params::{Rounding, RowTile};
use super::shape::Shape;
use crate::Result;
use crate::boost::encoding::matrix::{PLANE_COLUMNS, Plane};
use crate::device::gpu::{Access, Buffer, Gpu, Work};
use crate::device::tiles::{Tile, Tiling, narrow};

kernel! {
    "boost/admit", THREADS;
    struct AdmitParams {
        /// The guests' rows, with the first number of the tile that the listed ones come from.
        tile: RowTile,
        rounding: Rounding,
        planes: u32,
        listed: u32,
        first_guest: u32,
    }
}

kernel! {
    "boost/dismiss", THREADS;
    struct DismissParams {
        tile: RowTile,
        planes: u32,
        listed: u32,
        first_guest: u32,
    }
}

pub(super) struct Guests {
    pub room: Tiling,
    pages: Vec<GuestPage>,
    /// The tiles of the present guests. While there are any, passes go over them alone.
    pub tiles: Vec<Tile>,
}

#[derive(Clone)]
pub(super) struct GuestPage {
    /// Each guest's row in the tile that it came from.
    rows: Buffer<u32>,
    pub bins: Buffer<Plane>,
    pub nodes: Buffer<u32>,
    pub gradients: Buffer<[f32; 2]>,
}

/// Rows of one training tile that are neighbours in one tile of guests.
#[derive(Clone, Copy)]
pub(super) struct Party<'a> {
    pub home: Tile,
    pub rows: &'a [u32],
    pub guests: Tile,
    pub first_guest: u32,
}

impl Guests {
    pub fn row_bytes(shape: &Shape<'_>) -> u64 {
        Buffer::<Plane>::bytes(shape.planes)
            + Buffer::<u32>::bytes(2)
            + Buffer::<[f32; 2]>::bytes(1)
    }

    pub async fn allocate(gpu: &Gpu, shape: &Shape<'_>, room: Tiling) -> Result<Self> {
        const NAME: &str = "the rows of subtrees";
        let mut pages = Vec::new();
        for len in room.tiles().map(|tile| u64::from(tile.len)) {
            pages.push(GuestPage {
                rows: gpu.allocate(NAME, len).await?,
                bins: gpu.allocate(NAME, len * shape.planes).await?,
                nodes: gpu.allocate(NAME, len).await?,
                gradients: gpu.allocate(NAME, len).await?,
            });
        }
        Ok(Self { room, pages, tiles: Vec::new() })
    }
}

impl GpuBackend<'_> {
    /// The buffers of a pass's tile, if that is one of guests.
    pub(super) fn guest_page(&self, tile: Tile) -> Option<GuestPage> {
        let guests = self.guests.as_ref().filter(|it| !it.tiles.is_empty())?;
        Some(guests.pages[tile.place()].clone())
    }

    pub(super) async fn admit(&mut self, party: Party<'_>) -> Result<()> {
        let Some(page) = self.guest_page(party.guests) else { return Ok(()) };
        let (listed, first_guest) = (narrow("rows", party.rows.len())?, party.first_guest);
        self.queue.stream.upload(&page.rows, first_guest.into(), party.rows).await?;
        let bins =
            self.bins_of_rows(party.home, party.rows, (&page.rows, first_guest, listed)).await?;
        let tile = RowTile::of(Tile { len: party.guests.len, ..self.in_whole_table(party.home) });
        let params = AdmitParams {
            tile,
            rounding: self.rounding(),
            planes: bins.planes,
            listed,
            first_guest,
        };
        let (stream, state) = (&mut self.queue.stream, &mut self.training);
        let row_nodes = state.row_nodes.open(stream, party.home, Access::Read).await?;
        let gradients = state.gradients.open(stream, party.home, Access::Read).await?;
        let buffers = [
            &*page.rows,
            &bins.buffer,
            &row_nodes,
            &gradients,
            &self.buffers.steps,
            &page.bins,
            &page.nodes,
            &page.gradients,
        ];
        let len = u64::from(listed) * u64::from(bins.planes);
        let work =
            Work { workgroups: len.div_ceil(THREADS.into()), cost: len * PLANE_COLUMNS as u64 };
        self.queue.run(&params, &buffers, work).await
    }

    /// Puts the rows in the leaves that their guests have reached.
    pub(super) async fn dismiss(&mut self, party: Party<'_>) -> Result<()> {
        let Some(page) = self.guest_page(party.guests) else { return Ok(()) };
        let params = DismissParams {
            tile: RowTile::of(party.guests),
            planes: self.tree.planes,
            listed: narrow("rows", party.rows.len())?,
            first_guest: party.first_guest,
        };
        let stream = &mut self.queue.stream;
        let row_nodes = self.training.row_nodes.open(stream, party.home, Access::Change).await?;
        let buffers = [&*page.rows, &page.bins, &page.nodes, &self.buffers.nodes, &row_nodes];
        self.queue.run(&params, &buffers, Work::over(params.listed, THREADS)).await
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::{KernelParams, Variant};
    vec![AdmitParams::shader(Variant::ONLY, limits), DismissParams::shader(Variant::ONLY, limits)]
}
