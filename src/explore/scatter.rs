//! A table's rows as points to cluster, with a place to draw each.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_schema::{Field, Schema};
use serde::Deserialize;

use super::cells::Cells;
use super::scaling::Spreads;
use super::score::Notes;
use crate::cluster::{Clustering, Metric, Points};
use crate::data::BatchSource;
use crate::{Device, Error, Result};

/// Axes share a scale only while neither is more than so many times as long as the other.
const MOST_ASPECT: f64 = 5.0;

/// What makes points of a table's rows.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Coordinates {
    /// Columns of numbers.
    pub columns: Vec<String>,
    /// Whether each gets a mean of 0 and a deviation of 1, so that all count alike in a distance.
    pub standardize: bool,
}

/// Points, and how to draw them.
#[non_exhaustive]
pub struct Scatter {
    /// What is to be clustered.
    pub points: Points<'static>,
    /// For each row: its own one or two values, or for more its place on a UMAP map. `None` if one is
    /// missing or infinite.
    pub places: Vec<Option<[f64; 2]>>,
    /// Whether the places are those of a map.
    pub is_map: bool,
    /// The names of the axes. That of the second is empty if there is one coordinate.
    pub axes: [String; 2],
    /// Whether both axes are to have one scale, so that the picture shows the distances.
    pub is_to_scale: bool,
    /// Says which column all but decides the distances, if one does.
    pub warning: Option<String>,
    /// What a person should know about the table.
    pub notes: Vec<String>,
    cells: Cells,
}

impl Scatter {
    /// Reads the points, and finds their places.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn new(
        device: &Device,
        table: &dyn BatchSource,
        coordinates: &Coordinates,
    ) -> Result<Self> {
        crate::device::block_on(Self::new_async(device, table, coordinates))
    }

    /// The async twin of [`Self::new`].
    pub async fn new_async(
        device: &Device,
        table: &dyn BatchSource,
        &Coordinates { ref columns, standardize }: &Coordinates,
    ) -> Result<Self> {
        if columns.is_empty() {
            let advice = "tick at least one column of numbers for the coordinates";
            return Err(Error::Data(advice.into()));
        }
        let own = Points::from_table(device, table, columns)?;
        let holds_numbers = own.dims() == columns.len();
        Error::require(holds_numbers, "a coordinate", "one number in each row", "a list")?;
        let (cells, spreads) = (Cells::read(table, columns)?, Spreads::of(&own));
        let warning = spreads.dominant().filter(|_| !standardize).map(|(dim, share)| {
            format!(
                "The column {:?} has at least {:.0}% of the variance, so the others hardly count. Tick \
                 \"Standardise the columns\" to make them count alike.",
                columns[dim],
                (100.0 * share).floor().min(99.0)
            )
        });
        let is_map = columns.len() > 2;
        let own_places = (!is_map).then(|| own.in_the_plane());
        let points = if standardize { spreads.standardize(&own)? } else { own };
        let places = match own_places {
            Some(places) => places,
            None => points.on_a_map_async(device, Metric::Euclidean).await?,
        };
        let axes = match is_map {
            true => ["map_x", "map_y"].map(String::from),
            false => [0, 1].map(|axis| columns.get(axis).cloned().unwrap_or_default()),
        };
        let is_to_scale = (is_map || !standardize) && has_like_sides(&places);
        let notes = Notes::default().finish(table);
        Ok(Self { points, places, is_map, axes, is_to_scale, warning, notes, cells })
    }

    /// The name and the text of a row's first coordinates, and then of its first other columns.
    pub fn row(&self, row: usize) -> Vec<[String; 2]> {
        self.cells.of_row(row)
    }

    /// The columns of [`Clustering::to_table`], the coordinates as the table has them, and any places on
    /// the map, in at least one batch. A name that is taken gets an underscore after it.
    pub fn to_table(&self, clustering: &Clustering) -> Result<Vec<RecordBatch>> {
        let (labels, rows) = (clustering.to_table(), self.places.len());
        Error::require(labels.num_rows() == rows, "the clustered rows", rows, labels.num_rows())?;
        let (mut batches, mut first) = (Vec::new(), 0);
        for (rows, coordinates) in self.cells.coordinates() {
            let names = labels.schema_ref().fields().iter().map(|it| it.name().clone());
            let own = names.zip(labels.columns().iter().map(|it| it.slice(first, rows)));
            let on_map = |axis: usize| {
                let values = self.places[first..first + rows].iter().map(|it| Some((*it)?[axis]));
                (self.axes[axis].clone(), Arc::new(Float64Array::from_iter(values)) as ArrayRef)
            };
            let map = (0..2).filter(|_| self.is_map).map(on_map);
            batches.push(with_unique_names(own.chain(coordinates).chain(map))?);
            first += rows;
        }
        batches.extend(batches.is_empty().then_some(labels));
        Ok(batches)
    }
}

fn has_like_sides(places: &[Option<[f64; 2]>]) -> bool {
    let [width, height] = [0, 1].map(|axis| {
        let values = || places.iter().flatten().map(|place| place[axis]);
        values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min)
    });
    width <= MOST_ASPECT * height && height <= MOST_ASPECT * width
}

fn with_unique_names(columns: impl Iterator<Item = (String, ArrayRef)>) -> Result<RecordBatch> {
    let (mut fields, mut arrays) = (Vec::<Field>::new(), Vec::new());
    for (mut name, array) in columns {
        while fields.iter().any(|it| *it.name() == name) {
            name.push('_');
        }
        fields.push(Field::new(name, array.data_type().clone(), true));
        arrays.push(array);
    }
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)
        .map_err(|error| Error::Data(error.to_string()))
}
