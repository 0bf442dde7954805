//! UMAP (McInnes, Healy and Melville, 2018): a map in few dimensions on which neighbours stay together.

mod embedding;
mod forces;
mod format;
pub(crate) mod gpu;
mod graph;
mod layout;
mod native;
mod start;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Metric, NearestNeighbors, Points};
use crate::device::Boxed;
use crate::{Device, Error, Result, text};
pub use embedding::Embedding;
use graph::Memberships;
use layout::Layout;

const MAX_DIMENSIONS: usize = 100;
const MAX_EPOCHS: u32 = 1 << 16;
const MAX_NEGATIVE_SAMPLES: u32 = 100;
/// Up to so many rows get the first number of epochs by default, and more rows the second.
const FEW_ROWS: usize = 10_000;
const EPOCHS: [u32; 2] = [500, 300];

/// The settings of a map, with the meanings that umap-learn gives them.
///
/// One seed gives the same bits on every device and under any budget.
///
/// ```
/// use tilewise::ndarray::{Array2, s};
/// use tilewise::{Device, Umap};
///
/// // Two rings that lie far apart in five dimensions.
/// let place = |(row, dim): (usize, usize)| (row as f32 + 0.9 * dim as f32).sin() + 20.0 * (row % 2) as f32;
/// let (points, device) = (Array2::from_shape_fn((200, 5), place), Device::auto()?);
/// let map = Umap::new().neighbors(10).fit(&device, points.view())?;
/// assert_eq!(map.places().dim(), (200, 2));
/// assert_eq!(map.transform(&device, points.slice(s![..3, ..]))?, map.places().slice(s![..3, ..]));
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Umap {
    neighbors: usize,
    dimensions: usize,
    metric: Metric,
    min_distance: f64,
    spread: f64,
    curve: Option<[f64; 2]>,
    epochs: Option<u32>,
    learning_rate: f64,
    repulsion: f64,
    negative_samples: u32,
    local_connectivity: f64,
    union_share: f64,
    label_weight: f64,
    start: Start,
    seed: u64,
}

/// Where the points of a [`Umap`] are before its first epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Start {
    /// Along the smoothest directions of the neighbours' graph.
    #[default]
    Spectral,
    /// Along their principal components.
    Pca,
    /// Anywhere.
    Random,
}

/// What a map may be told beside its points. Each has an entry for each row.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Hints<'a> {
    /// Classes, which the map then keeps apart. A negative one is unknown.
    pub labels: Option<&'a [i64]>,
    /// Where each row starts, in place of a [`Start`].
    pub places: Option<ndarray::ArrayView2<'a, f32>>,
}

impl Default for Umap {
    fn default() -> Self {
        Self {
            neighbors: 15,
            dimensions: 2,
            metric: Metric::Euclidean,
            min_distance: 0.1,
            spread: 1.0,
            curve: None,
            epochs: None,
            learning_rate: 1.0,
            repulsion: 1.0,
            negative_samples: 5,
            local_connectivity: 1.0,
            union_share: 1.0,
            label_weight: 0.5,
            start: Start::Spectral,
            seed: 0,
        }
    }
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        #[allow(clippy::useless_conversion, reason = "some of the fields are options")]
        pub fn $name(self, $name: $type) -> Self {
            Self { $name: $name.into(), ..self }
        }
    )*};
}

impl Umap {
    /// With 15 neighbours, for a plane.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The rows in a neighbourhood, from 2 to 1,024. A row is one of its own. More keep more of the global shape.
        neighbors: usize,
        /// Those of the map, from 1 to 100.
        dimensions: usize,
        /// The distance between the given points. That on the map is Euclidean.
        metric: Metric,
        /// How close neighbours may come on the map. The default is 0.1, and 0 suits clustering.
        min_distance: f64,
        /// The scale of distances on the map, which is 1 by default.
        spread: f64,
        /// `a` and `b` of the likeness 1 / (1 + a d^2b) at the distance d, in place of those two.
        curve: [f64; 2],
        /// By default 500 for up to 10,000 rows, and else 300.
        epochs: u32,
        /// That of the first epoch, from which it falls to 0. The default is 1.
        learning_rate: f64,
        /// The weight of the push between points that are no neighbours. The default is 1.
        repulsion: f64,
        /// The points that push a point for each neighbour that pulls it. The default is 5.
        negative_samples: u32,
        /// How many of its nearest neighbours a row is fully joined to. The default is 1.
        local_connectivity: f64,
        /// With 1, the default, two rows are joined if either is the other's neighbour. With 0 both must be.
        union_share: f64,
        /// How much any [labels](Hints::labels) count beside the points, from 0 to 1. The default is 0.5.
        label_weight: f64,
        /// The default is [`Start::Spectral`].
        start: Start,
        /// The default is 0.
        seed: u64,
    }

    /// Makes a map that keeps a copy of the points, and so can place new ones.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn fit<'a>(&self, device: &Device, points: impl Into<Points<'a>>) -> Result<Embedding> {
        self.fit_with(device, points, Hints::default())
    }

    /// The same with labels, or with places to start from.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn fit_with<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
        hints: Hints<'_>,
    ) -> Result<Embedding> {
        crate::device::block_on(self.fit_with_async(device, points, hints))
    }

    /// Only the places of [`Self::fit`], which needs no copy of the points.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn places<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Array2<f32>> {
        crate::device::block_on(self.places_async(device, points))
    }

    /// The async twin of [`Self::fit`].
    pub async fn fit_async<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Embedding> {
        self.fit_with_async(device, points, Hints::default()).await
    }

    /// The async twin of [`Self::fit_with`].
    pub async fn fit_with_async<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
        hints: Hints<'_>,
    ) -> Result<Embedding> {
        let points = points.into();
        let places = self.run(device, &points, hints).await?;
        let points = device.threads().run(|| points.select(&points.all_rows("points")?))?;
        Ok(Embedding { settings: *self, points, places, column_names: Vec::new() })
    }

    /// The async twin of [`Self::places`].
    pub async fn places_async<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Array2<f32>> {
        self.run(device, &points.into(), Hints::default()).await
    }

    fn check(&self) -> Result<()> {
        let within = |name, value: f64, least: f64, most: f64| {
            Error::require(
                (least..=most).contains(&value),
                name,
                format_args!("from {least} to {most}"),
                value,
            )
        };
        within("the neighbours", self.neighbors as f64, 2.0, 1024.0)?;
        within("the dimensions", self.dimensions as f64, 1.0, MAX_DIMENSIONS as f64)?;
        within("the spread", self.spread, 1e-3, 1e3)?;
        within("the least distance", self.min_distance, 0.0, self.spread)?;
        if let Some([a, b]) = self.curve {
            within("the curve's a", a, 1e-6, 1e6).and(within("the curve's b", b, 0.01, 10.0))?;
        }
        within("the epochs", self.epochs.unwrap_or(0).into(), 0.0, MAX_EPOCHS.into())?;
        within("the learning rate", self.learning_rate, 1e-6, 1e3)?;
        within("the repulsion", self.repulsion, 0.0, 1e6)?;
        within(
            "the negative samples",
            self.negative_samples.into(),
            0.0,
            MAX_NEGATIVE_SAMPLES.into(),
        )?;
        within("the local connectivity", self.local_connectivity, 0.0, 1024.0)?;
        within("the union's share", self.union_share, 0.0, 1.0)?;
        within("the labels' weight", self.label_weight, 0.0, 1.0)
    }

    fn check_hints(&self, rows: usize, hints: Hints<'_>) -> Result<()> {
        if let Some(labels) = hints.labels.filter(|it| it.len() != rows) {
            let [rows, labels] = [rows, labels.len()].map(|it| text::count(it as u64));
            return Err(Error::Data(format!("there are {rows} points, but {labels} labels")));
        }
        match hints.places {
            Some(places)
                if places.dim() != (rows, self.dimensions)
                    || places.iter().any(|it| !it.is_finite()) =>
            {
                Err(Error::Data(format!(
                    "the places to start from must be {} rows of {} finite numbers",
                    text::count(rows as u64),
                    self.dimensions
                )))
            }
            _ => Ok(()),
        }
    }

    fn run<'a, 'h: 'a>(
        &'a self,
        device: &'a Device,
        points: &'a Points<'_>,
        hints: Hints<'h>,
    ) -> Boxed<'a, Result<Array2<f32>>> {
        Box::pin(async move {
            let (rows, threads) = (points.rows(), device.threads());
            self.check().and_then(|()| self.check_hints(rows, hints))?;
            Error::require(rows > 0, "the number of points", "at least 1", 0)?;
            if rows == 1 {
                return points.all_rows("points").map(|_| Array2::zeros((1, self.dimensions)));
            }
            let search = NearestNeighbors::new(self.neighbors.min(rows) - 1).metric(self.metric);
            let found = search.of_points_async(device, points).await?;
            let epochs = self.epochs.unwrap_or(EPOCHS[usize::from(rows > FEW_ROWS)]);
            let (graph, places) = threads.run(|| {
                let mut graph = Memberships::new(&found, self.local_connectivity, true)?
                    .joined(self.union_share)?;
                drop(found);
                if let Some(labels) = hints.labels {
                    graph = graph.with_labels(labels, self.label_weight)?;
                }
                start::places(self, points, &graph, hints.places).map(|places| (graph, places))
            })?;
            Layout::new(self, &graph, epochs, None).run(device, places).await
        })
    }
}
