//! Gradient boosting, hash tables, group-by, join and HDBSCAN on any GPU, inside a memory budget.
//!
//! The kernels are WGSL, and run through wgpu on Vulkan, Metal, DX12 and WebGPU. Without a GPU the
//! same jobs run on the host's cores. A result is the same bits under any budget, tile size or
//! number of threads, and a model is the same bytes on every device.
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
//! | module | start at |
//! |---|---|
//! | [`boost`] | [`Dataset`], [`Booster`], [`Model`] |
//! | [`hash`] | [`HashSet`], [`HashMap`], [`GroupBy`], [`Join`], [`hash::arrays`] |
//! | [`cluster`] | [`Hdbscan`], [`Umap`], [`NearestNeighbors`], [`NeighborIndex`], [`SpanningTree`] |
//! | [`data`] | [`Rows`], which is any table |
//! | [`device`] | [`Device`] |
//! | [`check`] | [`Device::check`] |
//!
//! The families work alike. Settings are chained methods, and the call that runs a job takes the
//! device first and checks them. It fails with the one [`Error`], and reports to the callback of
//! [`Device::with_progress`], which can cancel it; a set's or map's calls are one step, and do not.
//! A call that waits for a GPU has an `_async` twin, and only the twins exist in a browser. Reading
//! and binning are the host's work, and have none.
//!
//! | feature | adds |
//! |---|---|
//! | `cli` (default) | the `tilewise` command; implies `files` |
//! | `csv` | `TableFile` for CSV and LIBSVM, plain or gzipped, `CsvWriter`, and the module `explore` that the apps share; they work in a browser too |
//! | `files` | Parquet, Arrow IPC, NPY and zstd as well |
//! | `wgpu-31` | the module `wgpu_31`, to run on an application's own device |
//! | `static-dxc` | a bundled DXC shader compiler for DX12 |

mod arithmetic;
pub mod boost;
pub mod check;
pub mod cluster;
pub mod data;
pub mod device;
mod error;
#[cfg(feature = "csv")]
pub mod explore;
#[cfg(not(target_arch = "wasm32"))]
mod file;
pub mod hash;
mod host_memory;
#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
#[doc(hidden)]
pub mod internals;
mod primitives;
mod progress;
mod random;
mod text;
mod threads;
mod vectors;
#[cfg(feature = "wgpu-31")]
pub mod wgpu_31;

pub use half::f16;
pub use {arrow_array, arrow_schema, ndarray};

pub use boost::{Booster, Dataset, Model, Objective};
pub use cluster::{Hdbscan, NearestNeighbors, NeighborIndex, SpanningTree, Umap};
pub use data::Rows;
#[cfg(feature = "csv")]
pub use data::TableFile;
pub use device::Device;
pub use error::{Error, Result};
pub use hash::{Aggregate, GroupBy, HashMap, HashSet, Join};
pub use progress::{Progress, Stage};

/// Runs the Rust samples of the manual as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/boosting.md")]
#[doc = include_str!("../docs/hashing.md")]
#[doc = include_str!("../docs/clustering.md")]
struct Manual;
