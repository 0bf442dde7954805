//! `tilewise._core`: the crate as the Python package calls it.
//!
//! It takes arguments in one form each and under their Rust names. All that users see is in
//! `python/tilewise`, and `_core.pyi` there has the types.

mod batches;
mod cluster;
mod dataset;
mod device;
mod errors;
mod file;
mod hash;
mod job;
mod model;
mod process;
mod table;
mod training;
mod umap;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::cluster::{Clustering, NeighborIndex, hdbscan, nearest_neighbors, spanning_tree};
    #[pymodule_export]
    use crate::dataset::Dataset;
    #[pymodule_export]
    use crate::device::{Device, adapters};
    #[pymodule_export]
    use crate::errors::DeviceError;
    #[pymodule_export]
    use crate::file::{File, Reading};
    #[pymodule_export]
    use crate::hash::{HashTable, ensure_room, factorize, group_by, join};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::training::{check, cross_validate, metrics, objectives, train};
    #[pymodule_export]
    use crate::umap::Embedding;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
