//! Brings one side's queries together with one page of points.
//!
//! Each page is part of a random sample that is no larger than all before it. So a query that has met those
//! finds about k candidates in it.

use std::ops::Range;

use super::Engine;
use super::kernels::{PairParams, TEAM};
use super::side::{Lists, Side};
use crate::Result;
use crate::cluster::number;
use crate::cluster::search::gpu::THREADS;
use crate::cluster::search::pages::Mark;
use crate::cluster::search::pass::PRODUCTS_PER_COST;
use crate::cluster::space::BLOCK;
use crate::device::gpu::{Buffer, Stream, Work};
use crate::device::tiles::saturate;
use crate::progress::Monitor;

/// The blocks of points that a dispatch takes at least, so that a block of queries is read seldom.
const STEPS: u32 = 16;
/// A workgroup sifts tiles of about so many dimensions in all.
const STRIP_DIMS: usize = 256;
/// Matrix units are at least so many times as fast.
const MATRIX_GAIN: u64 = 4;

/// Points, which may be queries too.
#[derive(Clone, Copy)]
pub(super) struct Party<'a> {
    pub side: &'a Side,
    /// The number of its first point, and the points' marks.
    pub points: Option<(u32, &'a Buffer<Mark>)>,
    pub lists: Option<&'a Lists>,
}

/// Tells of the tiles that are done, as a share of some units of progress.
pub(super) struct Tally<'m> {
    pub monitor: &'m mut Monitor,
    pub units: Range<u64>,
    pub tiles: Range<u64>,
}

impl Tally<'_> {
    fn add(&mut self, tiles: u32) -> Result<()> {
        self.tiles.start = self.tiles.end.min(self.tiles.start + u64::from(tiles));
        let share = u128::from(self.units.end - self.units.start) * u128::from(self.tiles.start);
        // The last unit is told when the hits are there.
        let units = u64::try_from(share / u128::from(self.tiles.end + 1)).unwrap_or(0);
        self.monitor.reach(self.units.start + units)
    }
}

pub(super) struct Meeting<'a> {
    pub engine: &'a Engine,
    pub queries: Party<'a>,
    pub points: Party<'a>,
    pub k: usize,
}

impl Meeting<'_> {
    /// Sets the first bars of the queries.
    pub async fn open(&self, stream: &mut Stream<'_>) -> Result<()> {
        self.settle(stream, self.queries, self.points).await
    }

    /// For points that are the queries. Step s pairs each block with the s-th after it, which then need not look back.
    pub async fn within(&self, stream: &mut Stream<'_>, tally: &mut Tally<'_>) -> Result<()> {
        let blocks = self.points.side.len / number(BLOCK);
        self.sift(stream, 0..1, [true, false], tally).await?;
        self.sift(stream, 1..blocks.div_ceil(2), [true, true], tally).await?;
        self.sift(stream, blocks.div_ceil(2)..blocks / 2 + 1, [true, false], tally).await?;
        self.settle(stream, self.queries, self.points).await
    }

    /// For other points, which may be queries too.
    pub async fn across(&self, stream: &mut Stream<'_>, tally: &mut Tally<'_>) -> Result<()> {
        let (blocks, both_ways) =
            (self.points.side.len / number(BLOCK), self.points.lists.is_some());
        self.sift(stream, 0..blocks, [false, both_ways], tally).await?;
        self.settle(stream, self.queries, self.points).await?;
        self.settle(stream, self.points, self.queries).await
    }

    fn params(&self) -> PairParams {
        PairParams {
            k: number(self.k),
            lanes: self.queries.side.len,
            points: self.points.side.len,
            room: number(Lists::room(self.k)),
            scale: self.engine.scale,
            ..Default::default()
        }
    }

    /// Lists the candidates that some `steps` of every block of queries bring.
    async fn sift(
        &self,
        stream: &mut Stream<'_>,
        steps: Range<u32>,
        [diagonals, both_ways]: [bool; 2],
        tally: &mut Tally<'_>,
    ) -> Result<()> {
        let (Self { engine, queries, points, .. }, gpu) = (self, stream.gpu());
        let gain = if gpu.limits().matrix_side > 0 { MATRIX_GAIN } else { 1 };
        let tile_cost = (BLOCK * BLOCK * engine.width.max(64)) as u64 / PRODUCTS_PER_COST / gain;
        let most = saturate(gpu.submission_cost() / tile_cost).clamp(1, engine.most_tiles());
        let blocks = queries.side.len / number(BLOCK);
        let most_steps = (most / blocks).max(STEPS).min(most);
        let buffers = [
            &*queries.side.halves,
            &points.side.halves,
            &queries.side.limits,
            &points.side.limits,
            &engine.wanted[0],
            &engine.wanted[1],
            &engine.live,
        ];
        let (own, other) = (queries.side, points.side);
        let bounds = [&*own.balls, &other.balls, &own.limits, &other.limits, &engine.live];
        for first_step in steps.clone().step_by(most_steps as usize) {
            let steps = most_steps.min(steps.end - first_step);
            for first_block in (0..blocks).step_by((most / steps) as usize) {
                let params = PairParams {
                    first_block,
                    blocks: (most / steps).min(blocks - first_block),
                    first_step,
                    steps,
                    strip: number(STRIP_DIMS.div_ceil(engine.width).next_power_of_two()),
                    diagonals: diagonals.into(),
                    both_ways: both_ways.into(),
                    ..self.params()
                };
                let tiles = params.blocks * steps;
                let work = Work::over(tiles, THREADS);
                stream.dispatch(&engine.kernels.cull, &params, &bounds, work).await?;
                let work =
                    Work { cost: u64::from(tiles) * tile_cost, ..Work::over(tiles, params.strip) };
                stream.dispatch(&engine.kernels.sift, &params, &buffers, work).await?;
                let ways = [(queries, points, 0), (points, queries, 1)];
                for &(from, to, way) in &ways[..1 + usize::from(both_ways)] {
                    let (Some(Lists { lanes, candidates, counts }), Some((_, marks))) =
                        (from.lists, to.points)
                    else {
                        continue;
                    };
                    let buffers = [
                        &*lanes.marks,
                        marks,
                        &lanes.heaps,
                        &engine.wanted[way as usize],
                        counts,
                        candidates,
                        &engine.live,
                    ];
                    let params = PairParams { both_ways: way, strip: 4, ..params };
                    let work = Work { cost: 0, ..Work::over(tiles, params.strip) };
                    stream.dispatch(&engine.kernels.deal, &params, &buffers, work).await?;
                }
                tally.add(tiles)?;
            }
        }
        Ok(())
    }

    /// Measures the candidates that `queries` have among `points`, if each is what it has to be.
    async fn settle(
        &self,
        stream: &mut Stream<'_>,
        queries: Party<'_>,
        points: Party<'_>,
    ) -> Result<()> {
        let (Some(Lists { lanes, candidates, counts }), Some((first_point, marks))) =
            (queries.lists, points.points)
        else {
            return Ok(());
        };
        let (own, other) = (queries.side, points.side);
        let buffers = [
            &*own.rows,
            &other.rows,
            &lanes.marks,
            marks,
            candidates,
            counts,
            &lanes.heaps,
            &own.limits,
        ];
        let block_cost = (BLOCK * Lists::room(self.k) * self.engine.width / 2) as u64;
        let (all, most) =
            (own.len / number(BLOCK), saturate(stream.gpu().submission_cost() / block_cost).max(1));
        for first_block in (0..all).step_by(most as usize) {
            let blocks = most.min(all - first_block);
            let params =
                PairParams { lanes: own.len, first_point, first_block, blocks, ..self.params() };
            let work = Work::over(blocks * number(BLOCK), THREADS / TEAM);
            let work = Work { cost: u64::from(blocks) * block_cost, ..work };
            stream.dispatch(&self.engine.kernels.settle, &params, &buffers, work).await?;
        }
        Ok(())
    }
}
