//! Rows on the GPU in f32 and in f16, and the lists that queries keep beside them.

use rayon::prelude::*;

use super::kernels::{PairParams, SPOILED};
use super::{Engine, NAME};
use crate::Result;
use crate::cluster::search::Hit;
use crate::cluster::search::gpu::{Lanes, THREADS};
use crate::cluster::search::pages::Mark;
use crate::cluster::space::{BLOCK, LEAF, Space};
use crate::cluster::{number, single};
use crate::device::gpu::{Buffer, Stream, Work};

/// The points that the centre and the scale are taken from.
const SAMPLE: usize = 255;

/// A centre and a scale that leave usual coordinates below 2^7, so that f16 holds both far smaller and far
/// larger ones. Medians ignore the few that lie far out.
pub(super) fn centre_and_scale(space: &Space<f32>) -> (Vec<f32>, f32) {
    let column = |dim: usize| {
        let points = (0..space.len()).step_by(space.len().div_ceil(SAMPLE));
        let mut sample = Vec::from_iter(points.map(|point| space.coordinate(point, dim)));
        sample.sort_by(f32::total_cmp);
        let at = |share: usize| sample[share * (sample.len() - 1) / 50];
        (at(25), f64::from(at(49)) - f64::from(at(1)))
    };
    let (centre, spreads): (Vec<_>, Vec<_>) = (0..space.dims).into_par_iter().map(column).unzip();
    let spread = spreads.into_iter().fold(0.0, f64::max);
    // Points have been scaled to below 2^30.
    let exponent =
        if spread > 0.0 { i32::from(num_traits::Float::integer_decode(spread).1) + 53 } else { 24 };
    (centre, single(2_f64.powi((7 - exponent).clamp(-40, 40))))
}

pub(super) struct Side {
    /// With the padding.
    pub len: u32,
    pub rows: Buffer<f32>,
    pub halves: Buffer<u32>,
    /// As in `shaders/cluster/pairs/limits.wgsl`.
    pub limits: Buffer<f32>,
    /// One around each block.
    pub balls: Buffer<f32>,
}

impl Side {
    pub fn row_bytes(width: usize) -> u64 {
        (6 * width + 20 + (4 * width + 16).div_ceil(BLOCK)) as u64
    }

    /// So many `rows`, each of which is the point `point_of` it in `space`.
    pub async fn load(
        engine: &Engine,
        stream: &mut Stream<'_>,
        (space, rows): (&Space<f32>, usize),
        point_of: impl Fn(usize) -> usize + Sync,
    ) -> Result<Self> {
        let (len, width, dims) = (rows.next_multiple_of(BLOCK), engine.width, space.dims);
        let side = Self {
            len: number(len),
            rows: stream.scratch(NAME, (len * width) as u64).await?,
            halves: stream.scratch(NAME, (len * width / 2) as u64).await?,
            limits: stream.zeros(NAME, 5 * len as u64).await?,
            balls: stream.scratch(NAME, (len / BLOCK * (width + 4)) as u64).await?,
        };
        let make = |mut first: usize, mut out: &mut [f32]| {
            out.fill(0.0);
            while !out.is_empty() && first / width < rows {
                let (point, dim) = (point_of(first / width), first % width);
                let own = out.split_off_mut(..out.len().min(width - dim)).unwrap_or_default();
                let leaf = space.coordinates[point / LEAF * LEAF * dims..][..LEAF * dims]
                    .as_chunks::<LEAF>()
                    .0;
                let lines = leaf.get(dim..).unwrap_or_default();
                own.iter_mut().zip(lines).for_each(|(out, line)| *out = line[point % LEAF]);
                first += own.len();
            }
        };
        stream.upload_made(&side.rows, side.rows.len(), &make).await?;
        let params = PairParams {
            lanes: side.len,
            rows: number(rows),
            scale: engine.scale,
            ..Default::default()
        };
        let work = Work { cost: side.rows.len(), ..Work::over(side.len, THREADS) };
        let buffers = [&*side.rows, &engine.centre, &side.halves, &side.limits];
        stream.dispatch(&engine.kernels.halve, &params, &buffers, work).await?;
        let work = Work { workgroups: (len / BLOCK) as u64, ..work };
        stream.dispatch(&engine.kernels.enclose, &params, &[&side.rows, &side.balls], work).await?;
        Ok(side)
    }
}

/// What a side's rows have found as queries.
pub(super) struct Lists {
    pub lanes: Lanes,
    /// The candidates since they were last settled, and how many each query has.
    pub candidates: Buffer<u32>,
    pub counts: Buffer<u32>,
}

impl Lists {
    /// The candidates that a query has room for: a whole block, and twice what a round should bring.
    pub fn room(k: usize) -> usize {
        BLOCK.max(4 * k + 64)
    }

    /// A mark, k entries and hits, and the candidates with their count.
    pub fn row_bytes(k: usize) -> u64 {
        (size_of::<Mark>()
            + k * (size_of::<[u32; 4]>() + size_of::<Hit<f32>>())
            + 4 * Self::room(k)
            + 4) as u64
    }

    pub async fn new(
        stream: &mut Stream<'_>,
        side: &Side,
        marks: &[Mark],
        k: usize,
    ) -> Result<Self> {
        Ok(Self {
            lanes: Lanes::start(stream, side.rows.clone(), marks, 1, k).await?,
            candidates: stream.scratch(NAME, u64::from(side.len) * Self::room(k) as u64).await?,
            counts: stream.zeros(NAME, side.len.into()).await?,
        })
    }

    /// Reads the hits of all rows, and returns the rows whose hits mean nothing.
    pub async fn read(self, stream: &mut Stream<'_>, hits: &mut [Hit<f32>]) -> Result<Vec<usize>> {
        self.lanes.read(stream, hits).await?;
        let counts = stream.fetch(&self.counts).await?;
        Ok((0..counts.len()).filter(|&row| counts[row] == SPOILED).collect())
    }
}
