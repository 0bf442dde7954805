//! SHAP interaction values (Lundberg, Erion and Lee, 2018).

use ndarray::{Array4, ArrayView1, s};

use super::forest::{Forest, Task};
use super::paths;
use super::run::run;
use crate::boost::model::Model;
use crate::{Device, Result, Rows};

impl Model {
    /// For each row and output, a symmetric matrix with a line for each feature and a last one for the mean margin.
    /// What two features add together is shared by their two cells, and each line sums to the feature's
    /// [SHAP value](Self::shap_values).
    ///
    /// The mean margin leaves out the model's [origin](Self::origin), if it has one.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn shap_interactions<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array4<f32>> {
        device.block_on(self.shap_interactions_async(device, rows.into()))
    }

    /// The async twin of [`Model::shap_interactions`].
    pub async fn shap_interactions_async<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array4<f32>> {
        let (rows, forest) = (rows.into(), Forest::new(self, Task::Interactions));
        let (start, means) = (self.read_base_margins(&rows)?, paths::mean_margins(self));
        let (outputs, side, players) =
            (self.outputs(), self.features().len() + 1, forest.players.len());
        let sources: Vec<_> = forest.players.iter().map(|&it| self.signals().sources(it)).collect();
        let finish = |found: ArrayView1<'_, f32>, row: &mut [f32]| {
            for (output, matrix) in row.chunks_mut(side * side).enumerate() {
                let cell = |a: usize, b: usize| found[(output * players + a) * players + b];
                let mut spread = |a: usize, b: usize, value: f32| {
                    let share = value / (sources[a].len() * sources[b].len()) as f32;
                    for line in &sources[a] {
                        sources[b].iter().for_each(|column| matrix[line * side + column] += share);
                    }
                };
                for a in 0..players {
                    let mut alone = cell(a, a);
                    for b in (0..players).filter(|&b| b != a) {
                        let half = (cell(a, b) + cell(b, a)) / 2.0;
                        spread(a, b, half);
                        alone -= half;
                    }
                    spread(a, a, alone);
                }
                matrix[side * side - 1] = means[output];
            }
        };
        let values = run(device, &forest, &rows, None, (outputs * side * side, finish)).await?;
        let shape = (values.nrows(), outputs, side, side);
        let mut values = values.into_shape_with_order(shape).expect("the sizes agree");
        if let Some(start) = start {
            let mut means = values.slice_mut(s![.., .., side - 1, side - 1]);
            means.zip_mut_with(&start, |it, &start| *it += crate::data::single(start));
        }
        Ok(values)
    }
}
