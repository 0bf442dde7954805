//! What the page's worker calls. Settings and small results are JSON, in the shapes of `types.ts`.
//!
//! A worker runs one job, and is ended to cancel it.

mod cluster;
mod group;
mod host;
mod table;
mod train;
