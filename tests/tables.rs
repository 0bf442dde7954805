//! Small seeded tables for the tests.

use std::sync::Arc;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tilewise::arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use tilewise::boost::{DatasetBuilder, EvalMetric};
use tilewise::ndarray::{Array1, Array2};
use tilewise::{Booster, Dataset, Objective};

pub fn random(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

pub fn numbers(values: impl IntoIterator<Item = f64>) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(values))
}

pub fn texts<T: AsRef<str>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

pub fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

/// A matrix with one column.
pub fn column(values: impl IntoIterator<Item = f64>) -> Array2<f64> {
    Array1::from_iter(values).insert_axis(tilewise::ndarray::Axis(1))
}

pub fn rmse(predictions: &Array2<f32>, labels: &Array1<f64>) -> f64 {
    let squares = predictions
        .iter()
        .zip(labels)
        .map(|(&predicted, label)| (f64::from(predicted) - label).powi(2));
    (squares.sum::<f64>() / labels.len() as f64).sqrt()
}

/// A model as the version of its format that has no checksum, so that a test can edit it.
pub fn unsealed(model: &tilewise::Model) -> serde_json::Value {
    let mut json: serde_json::Value = serde_json::from_str(&model.to_json()).unwrap();
    json.as_object_mut().unwrap().remove("checksum").unwrap();
    json["version"] = 1.into();
    json
}

/// One tree that fits each leaf exactly.
pub fn exact(objective: Objective, depth: u32) -> Booster {
    Booster::new(objective).rounds(1).depth(depth).learning_rate(1.0).l2(0.0)
}

#[track_caller]
pub fn assert_close(found: impl Into<f64>, expected: f64, tolerance: f64) {
    let found = found.into();
    assert!(
        (found - expected).abs() <= tolerance * expected.abs().max(1.0),
        "{found} is not {expected}"
    );
}

/// A table with a bit of everything: column 0 has missing values, column 1 has 300 categories, the
/// last has 5, and the columns fill three planes.
pub struct Mixed {
    pub x: Array2<f64>,
    pub y: Array1<f64>,
    pub weights: Array1<f64>,
}

impl Mixed {
    pub fn new(rows: usize, objective: Objective) -> Self {
        let mut random = random(7);
        let x = Array2::from_shape_fn((rows, 36), |(_, column)| match column {
            0 if random.random_bool(0.2) => f64::NAN,
            1 => random.random_range(0..300).into(),
            35 => random.random_range(0..5).into(),
            _ => random.random_range(-1.0..1.0),
        });
        let y = x.rows().into_iter().map(|row| {
            let first = if row[0].is_nan() { 1.0 } else { row[0] };
            let score = first
                + row[1] % 2.0
                + row[20] * row[33]
                + (row[35] - 2.0).abs() / 2.0
                + random.random::<f64>();
            match objective {
                Objective::Binary => f64::from(score > 1.8),
                Objective::Multiclass | Objective::Rank => score.floor().clamp(0.0, 2.0),
                Objective::Poisson | Objective::Tweedie(_) => score.floor().max(0.0),
                Objective::Logistic => 1.0 / (1.0 + (1.8 - score).exp()),
                _ if objective.metric() == EvalMetric::Survival => {
                    (score / 2.0 - 1.0).exp() * if row[5] > 0.4 { -1.0 } else { 1.0 }
                }
                Objective::Gamma => (score / 2.0).exp(),
                _ => score,
            }
        });
        let y = y.collect();
        Self { x, y, weights: Array1::from_shape_fn(rows, |_| random.random_range(0.1..3.0)) }
    }

    /// Without the weights.
    pub fn builder(&self) -> DatasetBuilder<'_> {
        Dataset::builder(self.x.view()).labels(self.y.view()).categorical(["x1", "x35"])
    }

    pub fn dataset(&self) -> Dataset {
        self.builder().weights(self.weights.view()).build().unwrap()
    }

    /// With column 1 as a number, so that training sees of each row what a prediction would.
    pub fn without_statistics(&self) -> Dataset {
        let builder = Dataset::builder(self.x.view()).labels(self.y.view());
        builder.weights(self.weights.view()).categorical(["x35"]).build().unwrap()
    }

    /// In queries of 1 to 40 rows, and one of 400.
    pub fn queries(&self) -> Vec<usize> {
        let mut left = self.y.len();
        let sizes = (0..).map(|query| if query == 3 { 400 } else { 1 + query * 7 % 40 });
        let taken = sizes.map(|size| {
            let size = size.min(left);
            left -= size;
            size
        });
        taken.take_while(|&size| size > 0).collect()
    }
}
