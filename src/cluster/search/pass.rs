//! Cuts the search of one tile on a GPU into dispatches that are short enough for any driver.

use super::NAME;
use super::gpu::{Lanes, SEEK_STEPS, SearchParams, THREADS};
use super::pages::{self, Page};
use crate::Result;
use crate::cluster::number;
use crate::cluster::space::{BLOCK, LEAF};
use crate::device::AdapterKind;
use crate::device::gpu::{Buffer, Kernel, Stream, Work};
use crate::device::tiles::{Tile, saturate};
use crate::progress::Monitor;

/// A software driver ends an invocation's loops after 65,535 turns in all.
const SOFTWARE_TURNS: usize = 50_000;
/// This many multiply-adds take as long as one unit of [`Work::cost`].
pub(super) const PRODUCTS_PER_COST: u64 = 20;

/// A tile of queries against a tile of points.
#[derive(Clone, Copy)]
pub(super) struct Pass<'p> {
    pub kernel: &'p Kernel,
    pub lanes: &'p Lanes,
    pub page: &'p Page,
    pub tile: Tile,
    pub dims: usize,
}

impl Pass<'_> {
    fn params(&self) -> SearchParams {
        SearchParams { first_point: saturate(self.tile.start), ..self.lanes.params }
    }

    /// How many steps of up to `turns` turns of loops an invocation may take.
    fn steps_allowed(stream: &Stream<'_>, turns: usize) -> u64 {
        match stream.gpu().adapter().kind() {
            AdapterKind::Software => (SOFTWARE_TURNS / turns).max(1) as u64,
            _ => u64::MAX,
        }
    }

    pub async fn descend(&self, stream: &mut Stream<'_>, monitor: &mut Monitor) -> Result<()> {
        let (Self { lanes, page, dims, .. }, mut params) = (*self, self.params());
        let levels = params.k.ilog2() as usize + 3;
        let turns = SEEK_STEPS as usize * (3 * dims + 4) + LEAF * (dims + levels);
        let visit_cost = u64::from(params.lanes) * (LEAF * (dims + levels)) as u64 / 8;
        let visits = (stream.gpu().submission_cost() / visit_cost).clamp(8, 1 << 12);
        params.visits = saturate(visits.min(Self::steps_allowed(stream, turns)));
        (params.end, params.leaves) = (self.tile.len, number(pages::leaves_of(self.tile)));
        let walks: Buffer<[u32; 2]> = stream.scratch(NAME, params.lanes.into()).await?;
        let unfinished: Buffer<u32> = stream.scratch(NAME, 1).await?;
        let buffers = [
            &*page.points,
            &page.marks,
            &page.boxes,
            &lanes.queries,
            &lanes.marks,
            &lanes.heaps,
            &walks,
            &unfinished,
        ];
        // Each dispatch takes every walk that is not over further, so this ends.
        loop {
            stream.clear(&unfinished, 1);
            stream
                .dispatch(self.kernel, &params, &buffers, Work::over(params.lanes, THREADS))
                .await?;
            if stream.fetch(&unfinished).await?[0] == 0 {
                return Ok(());
            }
            monitor.heartbeat()?;
            params.first += 1;
        }
    }

    pub async fn filter(
        &self,
        stream: &mut Stream<'_>,
        centre: &Buffer<f32>,
        monitor: &mut Monitor,
    ) -> Result<()> {
        let (Self { lanes, page, dims, .. }, params) = (*self, self.params());
        let levels = params.k.ilog2() as usize + 5;
        let turns = BLOCK * (dims.div_ceil(16) + levels) + 2 * dims + 128;
        let block_cost = u64::from(params.lanes) * (BLOCK * dims) as u64 / PRODUCTS_PER_COST;
        let each = (stream.gpu().submission_cost() / block_cost)
            .min(Self::steps_allowed(stream, turns))
            .clamp(1, 1 << 12);
        let (blocks, step) =
            (self.tile.len / number(BLOCK), saturate(each) * (params.lanes / params.queries));
        let buffers =
            [&*page.points, &page.marks, centre, &lanes.queries, &lanes.marks, &lanes.heaps];
        for first in (0..blocks).step_by(step as usize) {
            let params = SearchParams { first, end: blocks.min(first + step), ..params };
            let cost = block_cost
                * u64::from((params.end - first).div_ceil(params.lanes / params.queries));
            let work = Work { cost, ..Work::over(params.lanes, number(BLOCK)) };
            stream.dispatch(self.kernel, &params, &buffers, work).await?;
            monitor.heartbeat()?;
        }
        Ok(())
    }
}
