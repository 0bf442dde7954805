//! A caller's function that stands in for an objective's derivatives.

use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2};

pub(crate) type GradientFunction = Arc<dyn Fn(Gradients<'_>) + Send + Sync>;

/// What the function of [`Booster::gradients`](crate::Booster::gradients) reads and fills. A matrix has a row for each training
/// row and a column for each output.
#[derive(Debug)]
#[non_exhaustive]
pub struct Gradients<'a> {
    /// The sums of the trees so far, before the objective's link.
    pub margins: ArrayView2<'a, f32>,
    /// Numbers, or the indices of classes. 0 in rows of weight 0.
    pub labels: ArrayView1<'a, f32>,
    /// To fill with the loss's first derivative by the margin, without the row's weight.
    pub gradients: ArrayViewMut2<'a, f32>,
    /// To fill with the second derivative, which must not be negative.
    pub hessians: ArrayViewMut2<'a, f32>,
}
