//! How raw values become codes and bins, for training and prediction alike.

pub(crate) mod cut_search;
pub(crate) mod cuts;
pub(crate) mod dictionary;
pub(crate) mod encoder;
pub(crate) mod feature;
mod likeness;
pub(crate) mod lookups;
pub(crate) mod matrix;
pub(crate) mod nominal;
pub(crate) mod plane_search;
pub(crate) mod sparse;
pub(crate) mod stored;
pub(crate) mod tokens;
