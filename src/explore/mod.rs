//! A first look at a table, as the web demo and the desktop app give it: a model with its score on
//! rows that it has not seen, and clusters with a place for each row.
//!
//! ```
//! use std::ops::ControlFlow;
//! use tilewise::explore::Experiment;
//! use tilewise::{Device, TableFile};
//!
//! let table = TableFile::open("examples/data/penguins.csv")?;
//! let experiment = Experiment { hold_out: 0.2, rounds: Some(20), ..Experiment::new("species") };
//! let trained = experiment.run(&Device::auto()?, &*table, |_| ControlFlow::Continue(()))?;
//! let score = trained.score.unwrap();
//! assert!(score.model > 0.9 && score.baseline < 0.5);
//! # Ok::<(), tilewise::Error>(())
//! ```
//!
//! Its messages name the controls that both apps have. [`in_app_terms`] makes other messages do so.

mod cells;
mod experiment;
mod labels;
mod reading;
mod scaling;
mod scatter;
mod score;
mod subset;
mod wording;

pub use experiment::{Experiment, TargetKind, Trained};
pub use reading::Reading;
pub use scatter::{Coordinates, Scatter};
pub use score::{Baseline, Score, Scored};
pub use wording::{explain, in_app_terms, rounded};
