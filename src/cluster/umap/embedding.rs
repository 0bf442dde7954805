//! A fitted map, and the placing of new points on it.

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use super::Umap;
use super::graph::Memberships;
use super::layout::Layout;
use crate::arithmetic::flushed;
use crate::cluster::{NearestNeighbors, Points};
use crate::device::Boxed;
use crate::{Device, Result, host_memory};

/// Those of new points, unless the map had its own number; then they are a third of that.
const EPOCHS: u32 = 100;

/// The result of [`Umap::fit`]: the points, and their places.
#[derive(Clone, Debug)]
pub struct Embedding {
    pub(super) settings: Umap,
    pub(super) points: Points<'static>,
    pub(super) places: Array2<f32>,
    pub(super) column_names: Vec<String>,
}

impl Embedding {
    /// A row for each point.
    pub fn places(&self) -> ArrayView2<'_, f32> {
        self.places.view()
    }

    /// Those that it was made with.
    pub fn settings(&self) -> Umap {
        self.settings
    }

    /// The same map, which remembers what the points' columns were called, so that a table of new ones can be matched by name.
    #[must_use]
    pub fn with_column_names(self, column_names: Vec<String>) -> Self {
        Self { column_names, ..self }
    }

    /// Empty unless it was told them.
    pub fn column_names(&self) -> &[String] {
        &self.column_names
    }

    /// Places new points, and moves none of the map's. A row's place depends on no other row, and a copy of one of
    /// the map's own points gets the place of the first such.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn transform<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Array2<f32>> {
        crate::device::block_on(self.transform_async(device, points))
    }

    /// The async twin of [`Self::transform`].
    pub async fn transform_async<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Array2<f32>> {
        self.place(device, &points.into()).await
    }

    fn place<'a>(
        &'a self,
        device: &'a Device,
        points: &'a Points<'_>,
    ) -> Boxed<'a, Result<Array2<f32>>> {
        Box::pin(async move {
            let (settings, dims) = (&self.settings, self.settings.dimensions);
            if points.rows() == 0 {
                return points.check_dims(self.points.dims()).map(|()| Array2::zeros((0, dims)));
            }
            let search = NearestNeighbors::new(settings.neighbors.min(self.points.rows()))
                .metric(settings.metric);
            let found = search.of_queries_async(device, &self.points, points).await?;
            let fixed = self.places.as_slice().expect("it lies row after row");
            let (graph, starts) = device.threads().run(|| {
                let graph =
                    Memberships::new(&found, (settings.local_connectivity - 1.0).max(0.0), false)?;
                let mut starts = host_memory::zeroed("places", points.rows() * dims)?;
                starts.par_iter_mut().enumerate().for_each(|(at, start): (usize, &mut f32)| {
                    // The least weight keeps the mean defined for a point that is far from all.
                    let edges = graph
                        .of(at / dims)
                        .iter()
                        .map(|it| (it.weight.max(1e-20), fixed[it.to as usize * dims + at % dims]));
                    let (sum, total) = edges.fold((0.0, 0.0), |sums, (weight, value)| {
                        (sums.0 + weight * value, sums.1 + weight)
                    });
                    *start = flushed(sum / total);
                });
                Ok::<_, crate::Error>((graph, starts))
            })?;
            let epochs = settings.epochs.map_or(EPOCHS, |it| it / 3);
            let mut places =
                Layout::new(settings, &graph, epochs, Some(fixed)).run(device, starts).await?;
            for row in (0..points.rows()).filter(|&row| found.distances[[row, 0]] == 0.0) {
                places.row_mut(row).assign(&self.places.row(graph.of(row)[0].to as usize));
            }
            Ok(places)
        })
    }
}
