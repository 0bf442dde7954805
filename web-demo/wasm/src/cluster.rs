//! HDBSCAN, with the tree kept for other sizes of clusters.

use serde::Deserialize;
use tilewise::Hdbscan;
use tilewise::cluster::{Clustering, Points};
use wasm_bindgen::prelude::*;

use crate::host::{self, Machine, Result};
use crate::table::Table;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    columns: Vec<String>,
    min_cluster_size: usize,
    min_samples: Option<usize>,
}

#[wasm_bindgen]
pub struct Clusters {
    clustering: Clustering,
    points: Points<'static>,
}

#[wasm_bindgen]
impl Clusters {
    pub async fn find(machine: &Machine, table: &Table, settings: &str) -> Result<Clusters> {
        let Settings { columns, min_cluster_size, min_samples } = serde_json::from_str(settings)?;
        let points = Points::from_table(&machine.0, &table.0, columns)?;
        let hdbscan =
            Hdbscan::new(min_cluster_size).min_samples(min_samples.unwrap_or(min_cluster_size));
        Ok(Self { clustering: hdbscan.fit_async(&machine.0, &points).await?, points })
    }

    /// Two numbers for each row; NaN for one that has no place.
    pub fn places(&self) -> Vec<f64> {
        self.points.in_the_plane().into_iter().flat_map(|it| it.unwrap_or([f64::NAN; 2])).collect()
    }

    #[wasm_bindgen(js_name = treeWeight)]
    pub fn tree_weight(&self) -> f64 {
        self.clustering.tree().total_weight()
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
        Ok(host::csv(&[self.clustering.to_table()], None)?.0)
    }
}
