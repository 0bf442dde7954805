//! Results in f64, which keep a model's origin. The trees themselves are summed in f32.

use std::ops::AddAssign;

use ndarray::{Array2, Array3};

use crate::boost::model::Model;
use crate::data::single;
use crate::{Device, Result, Rows};

/// The type of a result.
pub(super) trait Float: bytemuck::Pod + Send + Sync + From<f32> + AddAssign {
    fn nearest(value: f64) -> Self;
}

impl Float for f32 {
    fn nearest(value: f64) -> Self {
        single(value)
    }
}

impl Float for f64 {
    fn nearest(value: f64) -> Self {
        value
    }
}

impl Model {
    /// As [`Model::predict`], with all the digits of a model that has an [origin](Model::origin).
    #[cfg(not(target_arch = "wasm32"))]
    pub fn predict_f64<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array2<f64>> {
        device.block_on(self.predict_f64_async(device, rows.into()))
    }

    /// As [`Model::shap_values`], with all the digits of the mean margin.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn shap_values_f64<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array3<f64>> {
        device.block_on(self.shap_values_f64_async(device, rows.into()))
    }

    /// The async twin of [`Model::predict_f64`].
    pub async fn predict_f64_async<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array2<f64>> {
        let rows = rows.into();
        match self.origin() {
            Some(_) => self.in_doubles(device, &rows, self.read_base_margins(&rows)?).await,
            None => Ok(self.predict_async(device, rows).await?.mapv(f64::from)),
        }
    }

    /// The async twin of [`Model::shap_values_f64`].
    pub async fn shap_values_f64_async<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array3<f64>> {
        self.explain(device, rows.into()).await
    }

    /// For a model with an origin, whose link at most sorts.
    pub(super) async fn in_doubles(
        &self,
        device: &Device,
        rows: &Rows<'_>,
        start: Option<Array2<f64>>,
    ) -> Result<Array2<f64>> {
        let sums = self.sum_trees(device, rows, None, self.objective().link()).await?;
        let mut results = start.unwrap_or_else(|| Array2::zeros(sums.dim()));
        let origin = self.origin().unwrap_or(0.0);
        results.zip_mut_with(&sums, |result, &sum| *result = origin + *result + f64::from(sum));
        Ok(results)
    }
}
