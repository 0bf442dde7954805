//! Prediction. The host turns raw values into 16-bit codes, by the comparisons that training used,
//! and a back end walks the trees on those, so every device takes the same path through a tree.

mod forest;
pub(crate) mod gpu;
mod native;

use ndarray::Array2;
use rayon::prelude::*;

use super::dataset::encoder::{BLOCK_ROWS, Encoder};
use super::{Model, Objective};
use crate::data::{Chunk, ColumnKind, Columns};
use crate::device::tiles::{Tile, Tiling, host_index};
use crate::progress::Monitor;
use crate::{Device, Error, Result, Rows, Stage};
use forest::Forest;
use gpu::GpuWalker;
use native::NativeWalker;

const NAME: &str = "predicting with this model";
/// A tile's codes and margins. The host encodes the next tile while the device walks this one.
const TILE_BYTES: u64 = 24 << 20;

/// The seam to the two back ends.
trait Walker {
    fn tile_rows(&self) -> u64;

    /// Starts on one tile of codes, row after row.
    async fn walk(&mut self, codes: &[u16]) -> Result<()>;

    /// The margins of the oldest tile not yet taken, if they are ready or `wait` is set.
    async fn next_margins(&mut self, wait: bool) -> Result<Option<Vec<f32>>>;

    async fn close(self) -> Result<()>;
}

fn row_bytes(forest: &Forest<'_>) -> u64 {
    (forest.row_codes() * size_of::<u16>() + forest.outputs() * size_of::<f32>()) as u64
}

impl Model {
    /// Predicts each row. The result has one column for a number, one with the probability of the
    /// second of two classes, or else one for each class's probability.
    ///
    /// A matrix must have the model's features, in order, and nothing else. In other tables they are found by name.
    /// A category that training did not see counts as missing.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn predict<'a>(&self, device: &Device, rows: impl Into<Rows<'a>>) -> Result<Array2<f32>> {
        device.block_on(self.predict_async(device, rows.into()))
    }

    /// The async twin of [`Model::predict`]. On the CPU the work happens while the future is polled.
    pub async fn predict_async<'a>(
        &self,
        device: &Device,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Array2<f32>> {
        let (rows, forest) = (rows.into(), Forest::new(self));
        let columns = rows.columns();
        let places = self.find_features(&rows, &columns)?;
        let encoder = |&feature: &usize| Encoder::new(&self.features()[feature], places[feature]);
        let encoders: Vec<_> = forest.features.iter().map(encoder).collect();
        let mut job = Prediction {
            device,
            objective: self.objective(),
            outputs: forest.outputs(),
            row_codes: forest.row_codes(),
            encoders,
            monitor: device.monitor(Stage::Predicting, rows.len())?,
            results: Array2::zeros((host_index(rows.len()), forest.outputs())),
            done: 0,
        };
        match device.gpu() {
            Some(gpu) => job.run(GpuWalker::new(gpu, &forest, rows.len()).await?, &rows).await?,
            None => job.run(NativeWalker::new(device, &forest, rows.len())?, &rows).await?,
        }
        Ok(job.results)
    }

    /// The most probable class, given one row of a prediction. `None` for regression.
    pub fn class_of(&self, prediction: ndarray::ArrayView1<'_, f32>) -> Option<&str> {
        let class = match self.objective() {
            Objective::Binary => usize::from(*prediction.first()? > 0.5),
            // The first of equals wins.
            _ => prediction.iter().enumerate().min_by(|a, b| b.1.total_cmp(a.1))?.0,
        };
        self.classes().get(class).map(String::as_str)
    }

    /// The table's column for each feature.
    fn find_features(&self, rows: &Rows<'_>, columns: &Columns) -> Result<Vec<usize>> {
        let features = self.features();
        let by_name = !rows.is_matrix();
        if !by_name && columns.len() != features.len() {
            let (given, expected) = (columns.len(), features.len());
            return Err(Error::Data(format!(
                "the array has {given} columns, but the model has {expected} features"
            )));
        }
        let find = |(place, feature): (usize, &super::Feature)| {
            let column = if by_name { columns.find(feature.name())? } else { place };
            let kind =
                if feature.categories().is_some() { ColumnKind::Text } else { ColumnKind::Number };
            columns.readable_as(column, kind).map(|_| column)
        };
        features.iter().enumerate().map(find).collect()
    }
}

struct Prediction<'a> {
    device: &'a Device,
    objective: Objective,
    outputs: usize,
    row_codes: usize,
    encoders: Vec<Encoder<'a>>,
    monitor: Monitor,
    results: Array2<f32>,
    /// The values of `results` that are filled in.
    done: usize,
}

impl Prediction<'_> {
    async fn run(&mut self, mut walker: impl Walker, rows: &Rows<'_>) -> Result<()> {
        let mut codes = Vec::new();
        let wanted = Encoder::wanted(&self.encoders, rows.columns().len());
        for chunk in rows.chunks(&wanted)? {
            let chunk = chunk?;
            for tile in
                Tiling::by_length(chunk.range().len() as u64, walker.tile_rows()).balanced().tiles()
            {
                self.encode(&chunk, tile, &mut codes);
                walker.walk(&codes).await?;
                self.collect(&mut walker, false).await?;
            }
        }
        self.collect(&mut walker, true).await?;
        walker.close().await
    }

    fn encode(&self, chunk: &Chunk<'_>, tile: Tile, codes: &mut Vec<u16>) {
        let (encoders, row_codes) = (&self.encoders, self.row_codes);
        codes.resize(tile.len as usize * row_codes, 0);
        let encode_block = |(index, block): (usize, &mut [u16])| {
            let first = tile.range().start + index * BLOCK_ROWS;
            let mut column = [0; BLOCK_ROWS];
            for (place, encoder) in encoders.iter().enumerate() {
                encoder.encode(chunk, first..first + block.len() / row_codes, &mut column);
                block
                    .chunks_exact_mut(row_codes)
                    .zip(&column)
                    .for_each(|(row, &code)| row[place] = code);
            }
        };
        self.device.threads().run(|| {
            codes.par_chunks_mut(BLOCK_ROWS * row_codes).enumerate().for_each(encode_block)
        });
    }

    async fn collect(&mut self, walker: &mut impl Walker, wait: bool) -> Result<()> {
        while let Some(margins) = walker.next_margins(wait).await? {
            let (objective, outputs) = (self.objective, self.outputs);
            let results = self.results.as_slice_mut().expect("a new array is contiguous");
            let rows =
                results[self.done..].par_chunks_mut(outputs).zip(margins.par_chunks(outputs));
            self.device.threads().run(|| {
                rows.with_min_len(1024).for_each(|(row, margins)| {
                    row.copy_from_slice(margins);
                    objective.link(row);
                });
            });
            self.done += margins.len();
            self.monitor.advance((margins.len() / outputs) as u64, None)?;
        }
        Ok(())
    }
}
