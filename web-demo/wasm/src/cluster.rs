//! HDBSCAN, with the tree kept for other sizes of clusters.

use serde::Deserialize;
use serde_json::json;
use tilewise::Hdbscan;
use tilewise::cluster::Clustering;
use tilewise::explore::{Coordinates, Scatter};
use wasm_bindgen::prelude::*;

use crate::host::{self, Machine, Result};
use crate::table::Table;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    min_cluster_size: usize,
    min_samples: Option<usize>,
}

#[wasm_bindgen]
pub struct Clusters {
    clustering: Clustering,
    scatter: Scatter,
}

#[wasm_bindgen]
impl Clusters {
    pub async fn find(machine: &Machine, table: &Table, settings: &str) -> Result<Clusters> {
        let Settings { min_cluster_size, min_samples } = serde_json::from_str(settings)?;
        let coordinates: Coordinates = serde_json::from_str(settings)?;
        let scatter = Scatter::new_async(&machine.0, &*table.0, &coordinates).await?;
        let hdbscan =
            Hdbscan::new(min_cluster_size).min_samples(min_samples.unwrap_or(min_cluster_size));
        Ok(Self { clustering: hdbscan.fit_async(&machine.0, &scatter.points).await?, scatter })
    }

    /// Two numbers for each row; NaN for one that has no place.
    pub fn places(&self) -> Vec<f64> {
        self.scatter.places.iter().flat_map(|it| it.unwrap_or([f64::NAN; 2])).collect()
    }

    pub fn summary(&self) -> String {
        let Scatter { is_map, axes, is_to_scale, warning, notes, .. } = &self.scatter;
        let summary = json!({
            "treeWeight": self.clustering.tree().total_weight(),
            "isMap": is_map,
            "axes": axes,
            "isToScale": is_to_scale,
            "warning": warning,
            "notes": notes,
        });
        summary.to_string()
    }

    pub fn row(&self, row: usize) -> String {
        json!(self.scatter.row(row)).to_string()
    }

    pub fn count(&self) -> usize {
        self.clustering.clusters()
    }

    pub fn labels(&self) -> Vec<i32> {
        self.clustering.labels().iter().map(|&label| label as i32).collect()
    }

    pub fn recut(&mut self, min_cluster_size: usize) -> Result<()> {
        let settings = self.clustering.settings().min_cluster_size(min_cluster_size);
        self.clustering = self.clustering.with_settings(settings)?;
        Ok(())
    }

    pub fn csv(&self) -> Result<Vec<u8>> {
        Ok(host::csv(&self.scatter.to_table(&self.clustering)?, None)?.0)
    }
}
