//! Prediction. The host turns raw values into 16-bit codes, by the comparisons that training used,
//! and a back end walks the trees on those, so every device takes the same path through a tree.

mod codes;
mod forest;
pub(crate) mod gpu;
mod interactions;
mod native;
mod paths;
mod precise;
mod run;
mod shapley;
mod sweep;
mod table;

use ndarray::{Array2, Array3, ArrayView1, ArrayView2, s};

use crate::boost::loss::objective::Link;
use crate::boost::model::Model;
use crate::data::ColumnKind;
use crate::data::single;
use crate::device::Boxed;
use crate::device::tiles::host_index;
use crate::{Device, Error, Result, Rows, host_memory};
use forest::{Forest, Task};
use precise::Float;
use run::run;

impl Model {
    /// Predicts each row. The result has one column for each number, one with the probability of the
    /// second of two classes, or else one for each class's probability.
    ///
    /// A matrix must have the model's features, in order, and nothing else. In other tables they are found by name.
    /// A category that training did not see counts as missing.
    ///
    /// It fails if the labels lay so far from 0 that `f32` cannot tell the predictions apart.
    /// [`Model::predict_f64`] serves every model.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn predict<'a>(&self, device: &Device, rows: impl Into<Rows<'a>>) -> Result<Array2<f32>> {
        device.block_on(self.predict_async(device, rows.into()))
    }

    /// Predicts rows whose margins start from `base_margins`, which has a column for each output.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn predict_from<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
        base_margins: ArrayView2<'_, f32>,
    ) -> Result<Array2<f32>> {
        device.block_on(self.predict_from_async(device, rows.into(), base_margins))
    }

    /// The sums of the trees, before the objective's link turns them into predictions.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn margins<'a>(&self, device: &Device, rows: impl Into<Rows<'a>>) -> Result<Array2<f32>> {
        device.block_on(self.margins_async(device, rows.into()))
    }

    /// For each row and tree, the number of the node that the row ends in.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn leaves<'a>(&self, device: &Device, rows: impl Into<Rows<'a>>) -> Result<Array2<u32>> {
        device.block_on(self.leaves_async(device, rows.into()))
    }

    /// Exact TreeSHAP: for each row and output, what each feature adds to the margin, and last the
    /// mean margin. They sum to the row's margin.
    ///
    /// A combination of categories is one player, whose value its two features share equally.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn shap_values<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array3<f32>> {
        device.block_on(self.shap_values_async(device, rows.into()))
    }

    /// The async twin of [`Model::predict`]. On the CPU the work happens while the future is polled.
    pub async fn predict_async<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array2<f32>> {
        let rows = rows.into();
        self.in_singles(device, &rows, self.read_base_margins(&rows)?, self.objective().link())
            .await
    }

    /// The async twin of [`Model::predict_from`].
    pub async fn predict_from_async<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
        base_margins: ArrayView2<'_, f32>,
    ) -> Result<Array2<f32>> {
        let rows = rows.into();
        let (given, expected) = (base_margins.dim(), (host_index(rows.len()), self.outputs()));
        Error::require(
            given == expected,
            "the shape of the base margins",
            format!("{expected:?}"),
            format!("{given:?}"),
        )?;
        let mut start = checked_start(&rows, base_margins.mapv(f64::from))?;
        // An origin of 0 marks a model whose constant is a correction to the base margins of its training.
        if self.origin() != Some(0.0) {
            for (mut starts, &own) in start.columns_mut().into_iter().zip(self.base_margins()) {
                starts -= f64::from(own) + self.origin().unwrap_or(0.0);
            }
        }
        self.in_singles(device, &rows, Some(start), self.objective().link()).await
    }

    /// The async twin of [`Model::margins`].
    pub async fn margins_async<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array2<f32>> {
        let rows = rows.into();
        self.in_singles(device, &rows, self.read_base_margins(&rows)?, Link::Identity).await
    }

    /// The async twin of [`Model::leaves`].
    pub async fn leaves_async<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array2<u32>> {
        #[expect(clippy::cast_possible_truncation, reason = "it is a whole number below 2^24")]
        let finish = |found: ArrayView1<'_, f32>, row: &mut [u32]| {
            row.iter_mut().zip(found).for_each(|(leaf, &found)| *leaf = found as u32);
        };
        run(
            device,
            &Forest::new(self, Task::Leaves),
            &rows.into(),
            None,
            (self.trees().len(), finish),
        )
        .await
    }

    /// The async twin of [`Model::shap_values`].
    pub async fn shap_values_async<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array3<f32>> {
        self.require_single("shap_values_f64")?;
        self.explain(device, rows.into()).await
    }

    async fn explain<T: Float>(&self, device: &Device, rows: Rows<'_>) -> Result<Array3<T>> {
        let forest = Forest::new(self, Task::Shap);
        let (start, means) = (self.read_base_margins(&rows)?, paths::mean_margins(self));
        let origin = self.origin().unwrap_or(0.0);
        let (outputs, features) = (self.outputs(), self.features().len());
        let sources: Vec<_> = forest.players.iter().map(|&it| self.signals().sources(it)).collect();
        let finish = |found: ArrayView1<'_, f32>, row: &mut [T]| {
            for (output, values) in row.chunks_mut(features + 1).enumerate() {
                for (sources, found) in
                    sources.iter().zip(found.slice(s![output * sources.len()..]))
                {
                    sources.iter().for_each(|&feature| {
                        values[feature] += T::from(found / sources.len() as f32)
                    });
                }
                values[features] = T::nearest(origin + f64::from(means[output]));
            }
        };
        let values = run(device, &forest, &rows, None, (outputs * (features + 1), finish)).await?;
        let shape = (values.nrows(), outputs, features + 1);
        let mut values = values.into_shape_with_order(shape).expect("the sizes agree");
        if let Some(start) = start {
            values
                .slice_mut(s![.., .., features])
                .zip_mut_with(&start, |it, &start| *it += T::nearest(start));
        }
        Ok(values)
    }

    /// The most probable class, given one row of a prediction. `None` for regression.
    pub fn class_of(&self, prediction: ArrayView1<'_, f32>) -> Option<&str> {
        let class = match self.objective().definition().task {
            crate::boost::loss::objective::Task::TwoClasses => {
                usize::from(*prediction.first()? > 0.5)
            }
            // The first of equals wins.
            _ => prediction.iter().enumerate().min_by(|a, b| b.1.total_cmp(a.1))?.0,
        };
        self.classes().get(class).map(String::as_str)
    }

    /// The results for rows whose margins begin at `start`.
    async fn in_singles(
        &self,
        device: &Device,
        rows: &Rows<'_>,
        start: Option<Array2<f64>>,
        link: Link,
    ) -> Result<Array2<f32>> {
        if self.origin().is_some() {
            self.require_single("predict_f64")?;
            return Ok(self.in_doubles(device, rows, start).await?.mapv(single));
        }
        let start = start.map(|it| it.mapv(single));
        self.sum_trees(device, rows, start.as_ref().map(|it| it.view()), link).await
    }

    fn sum_trees<'a, 's: 'a>(
        &'a self,
        device: &'a Device,
        rows: &'a Rows<'_>,
        start: Option<ArrayView2<'s, f32>>,
        link: Link,
    ) -> Boxed<'a, Result<Array2<f32>>> {
        Box::pin(async move {
            let finish = |margins: ArrayView1<'_, f32>, row: &mut [f32]| {
                row.iter_mut().zip(margins).for_each(|(to, &margin)| *to = margin);
                link.apply(row);
            };
            run(device, &Forest::new(self, Task::Margins), rows, start, (self.outputs(), finish))
                .await
        })
    }

    /// From the model's columns for them, if it has such.
    fn read_base_margins(&self, rows: &Rows<'_>) -> Result<Option<Array2<f64>>> {
        if self.base_margin_columns().is_empty() {
            return Ok(None);
        }
        let columns = rows.columns();
        let (mut wanted, mut indices) = (vec![None; columns.len()], Vec::new());
        for name in self.base_margin_columns() {
            let index = columns.find_alike(name)?;
            wanted[index] = Some(columns.readable_as(index, ColumnKind::Number)?);
            indices.push(index);
        }
        let (mut margins, mut values) = (zeros(host_index(rows.len()), indices.len())?, Vec::new());
        for chunk in rows.chunks(&wanted)? {
            let chunk = chunk?;
            values.resize(chunk.range().len(), 0.0);
            for (output, &index) in indices.iter().enumerate() {
                chunk.numbers(index, 0..values.len(), &mut values);
                chunk.range().zip(&values).for_each(|(row, &value)| margins[[row, output]] = value);
            }
        }
        checked_start(rows, margins).map(Some)
    }
}

/// Base margins, if all are finite as f32.
fn checked_start(rows: &Rows<'_>, start: Array2<f64>) -> Result<Array2<f64>> {
    match start.indexed_iter().find(|it| !single(*it.1).is_finite()) {
        Some(((row, _), _)) => {
            let row = rows.locate(row as u64);
            Err(Error::Data(format!("{row}: the base margin is missing or infinite")))
        }
        None => Ok(start),
    }
}

fn zeros<T: bytemuck::Pod>(rows: usize, columns: usize) -> Result<Array2<T>> {
    let values = host_memory::zeroed("predictions", rows.saturating_mul(columns))?;
    Ok(Array2::from_shape_vec((rows, columns), values).expect("the sizes agree"))
}
