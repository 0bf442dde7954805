//! The points of each workload.

use num_traits::AsPrimitive;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;
use tilewise::ndarray::Array2;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Normal,
    /// Column j has the variance 1 / (1 + j), and each row is scaled to length 1.
    Embeddings,
    /// Such rows, each 0.6 of the way around one of 1,000 centres, of which the first are far more frequent.
    Topics,
    /// 200 of unit variance, whose centres are uniform in [-50, 50].
    Blobs,
}

pub struct Workload {
    pub name: &'static str,
    pub rows: usize,
    dims: usize,
    shape: Shape,
    pub min_cluster_size: usize,
    pub min_samples: usize,
}

const fn workload(
    name: &'static str,
    [rows, dims]: [usize; 2],
    shape: Shape,
    [min_cluster_size, min_samples]: [usize; 2],
) -> Workload {
    Workload { name, rows, dims, shape, min_cluster_size, min_samples }
}

pub static WORKLOADS: [Workload; 10] = [
    workload("normal", [3_500_000, 16], Shape::Normal, [2, 1]),
    workload("embeddings", [2_416_283, 372], Shape::Embeddings, [2, 1]),
    workload("topics", [1_000_000, 384], Shape::Topics, [50, 10]),
    workload("plane", [5_000_000, 2], Shape::Blobs, [15, 5]),
    workload("blobs", [1_000_000, 5], Shape::Blobs, [15, 5]),
    workload("dense", [2_000_000, 5], Shape::Blobs, [300, 300]),
    workload("islands", [1_000_000, 128], Shape::Blobs, [50, 10]),
    workload("space", [37_000_000, 3], Shape::Blobs, [2, 1]),
    workload("small-plane", [200_000, 2], Shape::Blobs, [15, 5]),
    workload("small-blobs", [200_000, 5], Shape::Blobs, [15, 5]),
];

impl Workload {
    pub fn points(&self, rows: usize) -> Array2<f32> {
        let (dims, mut random) = (self.dims, SmallRng::seed_from_u64(0));
        let centres =
            Array2::from_shape_simple_fn((200, dims), || random.random_range(-50.0..50.0_f32));
        let topics =
            Array2::from_shape_simple_fn((1000, dims), || random.sample::<f32, _>(StandardNormal));
        let mut values = vec![0.0_f32; rows * dims];
        values.par_chunks_mut(dims).enumerate().for_each(|(row, point)| {
            let mut random = SmallRng::seed_from_u64(1 + row as u64);
            point.fill_with(|| random.sample(StandardNormal));
            if self.shape == Shape::Blobs {
                point
                    .iter_mut()
                    .zip(centres.row(random.random_range(0..200)))
                    .for_each(|(it, centre)| *it += centre);
            } else if self.shape != Shape::Normal {
                if self.shape == Shape::Topics {
                    let number: usize = 1000_f64.powf(random.random()).as_();
                    let centre = topics.row(number - 1);
                    point.iter_mut().zip(centre).for_each(|(it, centre)| *it = centre + 0.6 * *it);
                }
                point
                    .iter_mut()
                    .zip(1_u16..)
                    .for_each(|(it, column)| *it /= f32::from(column).sqrt());
                let length = point.iter().map(|it| it * it).sum::<f32>().sqrt();
                point.iter_mut().for_each(|it| *it /= length);
            }
        });
        Array2::from_shape_vec((rows, dims), values).expect("the length fits")
    }
}
