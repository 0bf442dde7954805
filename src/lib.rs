//! Gradient boosting, hash tables, group-by, join and HDBSCAN on any GPU, inside a memory budget.
//!
//! The kernels are WGSL, and run through wgpu on Vulkan, Metal, DX12 and WebGPU. Without a GPU the
//! same jobs run on the host's cores. On one device, a result is the same bits under any budget,
//! tile size or number of threads.
//!
//! ```
//! use tilewise::ndarray::Array2;
//! use tilewise::{Booster, Dataset, Device, Objective};
//!
//! let x = Array2::from_shape_fn((1000, 2), |(row, column)| (row * (column + 7) % 100) as f32);
//! let y = &x.column(0) * 2.0 - x.column(1);
//!
//! let device = Device::auto()?;
//! let data = Dataset::from_arrays(x.view(), y.view())?;
//! let model = Booster::new(Objective::Squared).depth(8).rounds(200).fit(&device, &data)?;
//! let predictions = model.predict(&device, x.view())?;
//! assert!((predictions[[3, 0]] - y[3]).abs() < 0.5);
//! # Ok::<(), tilewise::Error>(())
//! ```
//!
//! For hashing, start at [`HashSet`], [`HashMap`], [`GroupBy`], [`Join`] or [`arrays`].
//! For points, start at [`Hdbscan`], [`NearestNeighbors`] or [`SpanningTree`].
//!
//! Every call that waits for a device has an `_async` twin, and only those exist in a browser.
//!
//! | feature | adds |
//! |---|---|
//! | `cli` (default) | the `tilewise` command; implies `files` |
//! | `csv` | `TableFile` for CSV and LIBSVM, plain or gzipped, and `CsvWriter`; they work in a browser too |
//! | `files` | Parquet, Arrow IPC, NPY and zstd as well |
//! | `wgpu-31` | the module `wgpu_31`, to run on an application's own device |
//! | `static-dxc` | a bundled DXC shader compiler for DX12 |

mod boost;
mod cluster;
mod data;
mod device;
mod error;
#[cfg(not(target_arch = "wasm32"))]
mod file;
mod hash;
mod host_memory;
#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
#[doc(hidden)]
pub mod internals;
mod primitives;
mod progress;
mod random;
mod text;
mod vectors;
#[cfg(feature = "wgpu-31")]
pub mod wgpu_31;

pub use half::f16;
pub use {arrow_array, arrow_schema, ndarray};

pub use boost::{
    Booster, CrossValidation, Curve, Dataset, DatasetBuilder, Ending, EvalMetric, Feature, Fitted,
    Gradients, Importance, MemoryPlan, Model, Monotone, Objective, Round, Score, Training, Value,
};
pub use cluster::{
    Branch, Clustering, Edge, Hdbscan, Membership, Metric, NearestNeighbors, Neighbors, Points,
    Selection, SpanningTree, Tree,
};
#[cfg(feature = "csv")]
pub use data::files::{CsvWriter, DateOrder, DecimalMark, FileFormat, ReadOptions, TableFile};
pub use data::{BatchSource, Batches, ColumnKind, Csr, Parts, Rows};
pub use device::{
    Adapter, AdapterKind, Device, DeviceArray, DeviceBuilder, DeviceChoice, Element, Inventory,
    KernelTime, Problem,
};
pub use error::{Error, Result};
#[cfg(not(target_arch = "wasm32"))]
pub use file::write_atomically;
pub use hash::{
    Aggregate, Combine, GroupBy, HashMap, HashSet, Input, Join, JoinKind, Joined, MapBatches,
    Number, SetBatches, TableOptions, arrays,
};
pub use progress::{Progress, Stage};

/// Runs the Rust samples of the manual as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/boosting.md")]
#[doc = include_str!("../docs/hashing.md")]
#[doc = include_str!("../docs/clustering.md")]
struct Manual;
