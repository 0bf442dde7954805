//! Predictions as a table, for the command and the apps.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, LargeStringArray, RecordBatch};
use ndarray::ArrayView1;

use crate::boost::model::Model;
use crate::{Device, Error, Result, Rows};

impl Model {
    /// Predicts each row, as the command writes it: the column `prediction`, and for classes a
    /// `p_CLASS` for each; or for several numbers, a `prediction_NAME` for each. Numbers are `f32`, or `f64` if the model has an [origin](Model::origin).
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
        let (rows, mut firsts) = (rows.into(), Vec::new());
        let floats =
            |values: ArrayView1<'_, f32>| Arc::new(Float32Array::from(values.to_vec())) as ArrayRef;
        let mut columns: Vec<ArrayRef> = if self.origin().is_some() {
            let found = self.predict_f64_async(device, rows).await?;
            found
                .columns()
                .into_iter()
                .map(|it| Arc::new(Float64Array::from(it.to_vec())) as _)
                .collect()
        } else {
            let found = self.predict_async(device, rows).await?;
            if !self.classes().is_empty() {
                let best = found.rows().into_iter().map(|it| self.class_of(it));
                firsts.push(Arc::new(LargeStringArray::from_iter(best)) as ArrayRef);
                firsts
                    .extend((self.outputs() == 1).then(|| floats((1.0 - &found.column(0)).view())));
            }
            found.columns().into_iter().map(floats).collect()
        };
        firsts.append(&mut columns);
        let names = match self.classes() {
            [] if self.outputs() > 1 => {
                Vec::from_iter(self.output_names().iter().map(|it| format!("prediction_{it}")))
            }
            classes => ["prediction".into()]
                .into_iter()
                .chain(classes.iter().map(|it| format!("p_{it}")))
                .collect(),
        };
        RecordBatch::try_from_iter(names.into_iter().zip(firsts))
            .map_err(|error| Error::Data(error.to_string()))
    }
}
