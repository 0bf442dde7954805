//! The workloads, and the data that they train on.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;
use tilewise::ndarray::{Array1, Array2, ArrayView2};
use tilewise::{Booster, Dataset, Objective};

const TEST_ROWS: usize = 100_000;
pub const CLASSES: u8 = 7;

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub rows: usize,
    pub columns: usize,
    pub objective: Objective,
    pub depth: u32,
    pub rounds: u32,
    pub gradient_bits: u32,
}

const fn binary(
    name: &'static str,
    rows: usize,
    columns: usize,
    depth: u32,
    rounds: u32,
) -> Workload {
    Workload { name, rows, columns, objective: Objective::Binary, depth, rounds, gradient_bits: 16 }
}

pub const WORKLOADS: [Workload; 5] = [
    binary("small", 100_000, 50, 6, 500),
    binary("tall", 10_000_000, 28, 8, 500),
    binary("wide", 483_903, 2897, 6, 100),
    Workload { objective: Objective::Multiclass, ..binary("classes", 581_012, 54, 8, 100) },
    Workload { objective: Objective::Mae, ..binary("deep", 20_000_000, 100, 12, 50) },
];

/// What makes a table awkward.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    /// Nine values in ten are 0.
    OneBin,
    /// Half of the values are hidden once the label is known.
    HalfMissing,
    /// The last column holds one of [`CATEGORIES`], each with its own effect on the score.
    Categories,
}

const CATEGORIES: u16 = 10_000;

impl Flaw {
    pub const ALL: [Self; 3] = [Self::OneBin, Self::HalfMissing, Self::Categories];

    pub fn name(self) -> &'static str {
        match self {
            Self::OneBin => "90% in one bin",
            Self::HalfMissing => "half missing",
            Self::Categories => "10,000 categories",
        }
    }
}

pub struct Table {
    categorical: Option<String>,
    pub x: Array2<f32>,
    pub y: Array1<f32>,
}

impl Workload {
    pub fn booster(&self) -> Booster {
        Booster::new(self.objective)
            .depth(self.depth)
            .rounds(self.rounds)
            .learning_rate(0.1)
            .l2(1.0)
            .gradient_bits(self.gradient_bits)
    }

    /// To train on and to test on.
    pub fn tables(&self, flaw: Option<Flaw>) -> [Table; 2] {
        [self.table(self.rows, 1, flaw), self.table(TEST_ROWS, 2, flaw)]
    }

    /// Standard normal features. The label follows a noisy score of the first 21.
    pub fn table(&self, rows: usize, seed: u64, flaw: Option<Flaw>) -> Table {
        let (mut x, mut y) = (vec![0.0_f32; rows * self.columns], vec![0.0; rows]);
        x.par_chunks_mut(self.columns).zip(&mut y).enumerate().for_each(|(row, (x, y))| {
            let mut random = SmallRng::seed_from_u64(seed << 48 | row as u64);
            x.fill_with(|| random.sample(StandardNormal));
            if flaw == Some(Flaw::OneBin) {
                x.iter_mut()
                    .for_each(|it| *it = if random.random_ratio(9, 10) { 0.0 } else { *it });
            }
            let term =
                |j: usize| ((2.0 * x[j]).sin() + 0.5 * x[j] * x[j + 1]) / (1.0 + j as f32).sqrt();
            let mut score =
                0.5 * random.sample::<f32, _>(StandardNormal) + (0..20).map(term).sum::<f32>();
            if flaw == Some(Flaw::HalfMissing) {
                x.iter_mut().for_each(|it| *it = if random.random() { f32::NAN } else { *it });
            } else if flaw == Some(Flaw::Categories) {
                x[self.columns - 1] = random.random_range(0..CATEGORIES).into();
                score += 0.5 * (x[self.columns - 1] * 7.0).sin();
            }
            *y = match self.objective {
                Objective::Binary => f32::from(score > 0.0),
                Objective::Mae => score,
                _ => (score + 3.5).floor().clamp(0.0, f32::from(CLASSES - 1)),
            };
        });
        Table {
            categorical: (flaw == Some(Flaw::Categories)).then(|| format!("x{}", self.columns - 1)),
            x: Array2::from_shape_vec((rows, self.columns), x).expect("the sizes agree"),
            y: y.into(),
        }
    }
}

impl Table {
    pub fn ingest(&self) -> tilewise::Result<Dataset> {
        Dataset::builder(self.x.view()).labels(self.y.view()).categorical(&self.categorical).build()
    }

    /// The mean absolute error, or the log loss.
    pub fn loss(&self, objective: Objective, predictions: ArrayView2<'_, f32>) -> f64 {
        if objective == Objective::Mae {
            return (&predictions.column(0) - &self.y)
                .mapv(f64::from)
                .abs()
                .mean()
                .unwrap_or(f64::NAN);
        }
        let losses = predictions.rows().into_iter().zip(&self.y).map(|(row, &label)| {
            let right = match row.len() {
                1 => 1.0 - (label - row[0]).abs(),
                _ => (0..CLASSES)
                    .zip(row)
                    .find(|&(class, _)| f32::from(class) == label)
                    .map_or(0.0, |(_, &p)| p),
            };
            -f64::from(right).max(1e-15).ln()
        });
        losses.sum::<f64>() / self.y.len() as f64
    }
}
