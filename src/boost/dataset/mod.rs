//! A table binned for training.

mod binning;
mod builder;
mod cut_search;
mod cuts;
pub(crate) mod encoder;
mod matrix;
mod survey;
mod targets;

use std::fmt;

use ndarray::ArrayView1;
use num_traits::AsPrimitive;

pub use builder::DatasetBuilder;
pub(crate) use matrix::{
    BINS, BinMatrix, ByteColumn, PLANE_COLUMNS, Plane, SLAB_COLUMNS, SLAB_PLANES, Slab,
};

use super::Feature;
use crate::{Result, Rows};

/// Training rows, at about a byte for each value, with their labels and weights.
///
/// It is built once, in host memory, and can be trained on many times, on any device and with any
/// objective. The raw table is read in batches and not kept.
///
/// ```
/// use std::sync::Arc;
///
/// use tilewise::Dataset;
/// use tilewise::arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
///
/// let batch = RecordBatch::try_from_iter([
///     ("city", Arc::new(StringArray::from(vec!["Oslo", "Lima", "Oslo"])) as ArrayRef),
///     ("area", Arc::new(Float64Array::from(vec![Some(70.0), None, Some(95.0)]))),
///     ("price", Arc::new(Float64Array::from(vec![410.0, 120.0, 560.0]))),
/// ])?;
/// let data = Dataset::builder(&batch).target("price").bins(64).build()?;
/// assert_eq!(data.features()[0].categories().unwrap(), ["Oslo", "Lima"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Dataset {
    features: Vec<Feature>,
    columns: Vec<ByteColumn>,
    bins: BinMatrix,
    target: Target,
    target_name: Option<String>,
    weights: Option<Vec<f32>>,
    crowded_features: Vec<String>,
}

/// The labels as they were given. What stands in rows of weight 0 is arbitrary.
pub(crate) enum Target {
    Numbers(Vec<f64>),
    Texts { codes: Vec<u32>, texts: Vec<String> },
}

impl Dataset {
    /// The most categories that a feature tells apart. It keeps the most frequent; the others
    /// count as missing.
    pub const MAX_CATEGORIES: usize = 16 * (BINS - 1);

    /// Bins a matrix of `f32` or `f64` in either order, where NaN is missing.
    pub fn from_arrays<'a, Y: AsPrimitive<f64>>(
        x: impl Into<Rows<'a>>,
        y: ArrayView1<'_, Y>,
    ) -> Result<Self> {
        Self::builder(x).labels(y).build()
    }

    /// Chooses the target, the weights, the features and the bins of any [`Rows`].
    pub fn builder<'a>(rows: impl Into<Rows<'a>>) -> DatasetBuilder<'a> {
        DatasetBuilder::new(rows.into())
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.bins.rows() as u64
    }

    /// The features, in the table's order.
    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    /// The names of the features that had more than [`Dataset::MAX_CATEGORIES`] categories.
    pub fn crowded_features(&self) -> &[String] {
        &self.crowded_features
    }

    pub(crate) fn columns(&self) -> &[ByteColumn] {
        &self.columns
    }

    pub(crate) fn bins(&self) -> &BinMatrix {
        &self.bins
    }

    pub(crate) fn target(&self) -> &Target {
        &self.target
    }

    pub(crate) fn target_name(&self) -> Option<&str> {
        self.target_name.as_deref()
    }

    pub(crate) fn describe_target(&self) -> String {
        describe("the target", self.target_name())
    }

    pub(crate) fn weights(&self) -> Option<&[f32]> {
        self.weights.as_deref()
    }

    pub(crate) fn weight(&self, row: usize) -> f32 {
        weight_of(self.weights(), row)
    }
}

fn weight_of(weights: Option<&[f32]>, row: usize) -> f32 {
    weights.map_or(1.0, |weights| weights[row])
}

/// A role in a message, with its column if it has one.
fn describe(role: &str, column: Option<&str>) -> String {
    column.map_or_else(|| role.into(), |name| format!("{role} {name:?}"))
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dataset({} rows, {} features)", self.rows(), self.features.len())
    }
}
