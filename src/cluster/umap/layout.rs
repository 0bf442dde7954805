//! The epochs that move a map's points, on either back end.
//!
//! In an epoch every point sums its forces from where the others were, in the order of its edges, so no tiling changes a bit.
//! An edge pulls in a share of the epochs that is its weight, and each time some random points push. A point also
//! keeps half of its last step.

use ndarray::Array2;

use super::graph::Memberships;
use super::{Umap, forces, gpu, native};
use crate::data::single;
use crate::device::Effort;
use crate::device::gpu::shader::{Zero, shared_struct};
use crate::device::tiles::saturate;
use crate::{Device, Error, Result, Stage, random};

pub(super) const NAME: &str = "the map";
/// An edge's weight counts in steps of 2^-16.
pub(super) const WHOLE_WEIGHT: u32 = 1 << 16;
pub(super) const MOMENTUM: f32 = 0.5;
/// A point that more edges pull at once takes a shorter step, or it would swing.
pub(super) const CALM_EDGES: u32 = 16;

shared_struct! {
    struct Epoch {
        /// Those of a tile, and the number of its first.
        points: u32,
        first_point: u32,
        number: u32,
        key: u32,
        /// The points that edges lead to, and that push.
        others: u32,
        /// 1 if those are the points that move, or else 0.
        are_own: u32,
        pushes: u32,
        rate: f32,
        zero: Zero,
    }
}

pub(super) struct Layout<'a> {
    pub graph: &'a Memberships,
    pub dimensions: usize,
    pub forces: Vec<[f32; 2]>,
    /// The places that the edges lead to, if those are not the points that move.
    pub fixed: Option<&'a [f32]>,
    pub epochs: u32,
    settings: &'a Umap,
}

impl<'a> Layout<'a> {
    pub fn new(
        settings: &'a Umap,
        graph: &'a Memberships,
        epochs: u32,
        fixed: Option<&'a [f32]>,
    ) -> Self {
        Self {
            graph,
            dimensions: settings.dimensions,
            forces: forces::table(settings),
            fixed,
            epochs,
            settings,
        }
    }

    /// For all points as one tile.
    pub fn epoch(&self, number: u32) -> Epoch {
        let Self { graph, settings, fixed, .. } = self;
        // New points start near their places, and take a quarter of the rate.
        let rate = settings.learning_rate * if fixed.is_some() { 0.0625 } else { 0.25 };
        Epoch {
            points: saturate(graph.rows() as u64),
            first_point: 0,
            number,
            key: random::key(settings.seed, number.into()),
            others: saturate(fixed.map_or(graph.rows(), |it| it.len() / self.dimensions) as u64),
            are_own: fixed.is_none().into(),
            pushes: settings.negative_samples,
            rate: single(rate * (1.0 - f64::from(number) / f64::from(self.epochs))),
            zero: Zero::default(),
        }
    }

    /// Moves the `places`. Where a GPU cannot hold them, the host does it.
    pub async fn run(&self, device: &Device, mut places: Vec<f32>) -> Result<Array2<f32>> {
        let edges = self.graph.edges.len() as f64 * f64::from(self.epochs);
        let core_seconds = edges * 3e-9 * (1.0 + self.dimensions as f64);
        let device =
            &device.for_job(Effort { core_seconds, gpu_seconds: 0.01 + core_seconds / 200.0 });
        let mut monitor = device.monitor(Stage::Mapping, self.epochs.into())?;
        let is_done = match device.gpu() {
            Some(gpu) => match gpu::run(gpu, self, &mut places, &mut monitor).await {
                Err(Error::Budget { .. } | Error::Limit { .. } | Error::OutOfMemory { .. })
                    if monitor.done() == 0 =>
                {
                    false
                }
                outcome => outcome.map(|()| true)?,
            },
            None => false,
        };
        if !is_done {
            device.threads().run(|| native::run(self, &mut places, &mut monitor))?;
        }
        Ok(Array2::from_shape_vec((self.graph.rows(), self.dimensions), places)
            .expect("the sizes agree"))
    }
}
