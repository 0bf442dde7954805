//! The spanning tree in few dimensions, on a GPU that holds all points and all that Borůvka's rounds know of them.
//!
//! ```text
//! fold → (gather → descend → sort → harvest) for each tile of points
//! each round: fold → consult → (enlist → gather → descend → learn) twice → elect → hook → jump
//! ```
//!
//! The rounds are those of `boruvka.rs`, and give the same tree. The host only reads a few counts until the edges are sorted.

pub(in crate::cluster) mod kernels;
mod order;
mod rounds;

pub(in crate::cluster) use order::{ordered, orders};

use super::device::unless_refused;
use super::{FEW_DIMS, NAME};
use crate::cluster::boruvka::Link;
use crate::cluster::distance::Norm;
use crate::cluster::reachability::Density;
use crate::cluster::space::Space;
use crate::device::job::Job;
use crate::{Device, Result, Stage};
use rounds::{Plan, Rounds};

/// With fewer points than one for so many bytes of the cache, the host is done before the kernels are compiled.
const CACHE_BYTES_PER_POINT: u64 = 128;

fn is_worthwhile(device: &Device, len: usize) -> bool {
    let (len, limits) = (len as u64, device.limits());
    device.gpu().is_some()
        && len * CACHE_BYTES_PER_POINT >= limits.cache_bytes
        && len <= limits.tile_rows
}

/// The core distances after `adjust`, and the tree's edges in their order. `None` if this is no job for the device.
pub(in crate::cluster) async fn span(
    device: &Device,
    (space, norm): (&Space<f32>, Norm),
    density: Density<'_>,
    adjust: impl FnOnce(&mut [f32]),
) -> Result<Option<(Vec<f32>, Vec<Link<f32>>)>> {
    let is_suited = space.dims <= FEW_DIMS
        && is_worthwhile(device, space.len())
        && device.threads().run(|| density.has_whole_weights());
    let Some(plan) = Plan::new(space, density.min_samples, device.limits()).filter(|_| is_suited)
    else {
        return Ok(None);
    };
    let attempt = async {
        let mut job = Job::start(device, NAME, plan.least_bytes()).await?;
        let mut rounds = Rounds::new(&mut job, (space, norm), plan).await?;
        let mut monitor = device.monitor(Stage::Searching, space.len() as u64)?;
        let mut cores = rounds.find_cores(&mut job, density, &mut monitor).await?;
        adjust(&mut cores);
        let mut monitor = device.monitor(Stage::Spanning, space.len() as u64 - 1)?;
        let links = rounds.span(&mut job, &cores, &mut monitor).await?;
        job.finish().await.map(|()| (cores, links))
    };
    unless_refused(attempt.await)
}
