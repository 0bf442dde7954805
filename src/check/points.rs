//! The cases of neighbours, the spanning tree and UMAP.

use ndarray::Array2;

use super::cases::{Checksum, bits};
use crate::cluster::Metric;
use crate::device::tiles::saturate;
use crate::{Device, Hdbscan, Result, Umap};

const POINTS: usize = 600;

/// The coordinates are small whole numbers, so that no distance is rounded before its root.
fn points(dimensions: usize) -> Array2<f32> {
    Array2::from_shape_fn((POINTS, dimensions), |(row, column)| {
        let [row, column] = [row, column].map(|it| saturate(it as u64));
        (bits(column, row) % 32 + bits(column + 100, row % 5) % 200) as f32
    })
}

pub(super) async fn map(device: &Device) -> Result<u32> {
    let mut checksum = Checksum::default();
    checksum.add(Umap::new().epochs(12).places_async(device, points(3)).await?);
    Ok(checksum.finish())
}

pub(super) async fn tree(device: &Device, metric: Metric, dimensions: usize) -> Result<u32> {
    let points = points(dimensions);
    let clustering = Hdbscan::new(10).metric(metric).fit_async(device, points.view()).await?;
    let (tree, mut checksum) = (clustering.tree(), Checksum::default());
    checksum.add(tree.edges().iter().map(|it| [it.from, it.to, it.weight.to_bits()]));
    checksum.add(clustering.labels().iter().copied());
    Ok(checksum.finish())
}
