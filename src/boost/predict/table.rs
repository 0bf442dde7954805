//! Predictions as a table, for the command and the apps.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, LargeStringArray, RecordBatch};
use ndarray::ArrayView1;

use crate::boost::model::Model;
use crate::{Device, Error, Result, Rows};

impl Model {
    /// Predicts each row, as the command writes it: the column `prediction`, and for classes a
    /// `p_CLASS` for each. Numbers are `f32`, or `f64` if the model has an [origin](Model::origin).
    #[cfg(not(target_arch = "wasm32"))]
    pub fn prediction_table<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<RecordBatch> {
        device.block_on(self.prediction_table_async(device, rows.into()))
    }

    /// The async twin of [`Model::prediction_table`].
    pub async fn prediction_table_async<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<RecordBatch> {
        let (rows, mut probabilities) = (rows.into(), Vec::new());
        let floats =
            |values: ArrayView1<'_, f32>| Arc::new(Float32Array::from(values.to_vec())) as ArrayRef;
        let best: ArrayRef = if self.origin().is_some() {
            Arc::new(Float64Array::from_iter_values(self.predict_f64_async(device, rows).await?))
        } else if self.classes().is_empty() {
            floats(self.predict_async(device, rows).await?.column(0))
        } else {
            let found = self.predict_async(device, rows).await?;
            if self.outputs() == 1 {
                probabilities.push(floats((1.0 - &found.column(0)).view()));
            }
            probabilities.extend(found.columns().into_iter().map(floats));
            Arc::new(LargeStringArray::from_iter(
                found.rows().into_iter().map(|it| self.class_of(it)),
            ))
        };
        let named = self.classes().iter().map(|class| format!("p_{class}")).zip(probabilities);
        RecordBatch::try_from_iter([("prediction".into(), best)].into_iter().chain(named))
            .map_err(|error| Error::Data(error.to_string()))
    }
}
