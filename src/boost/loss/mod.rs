//! What training lowers and what it is judged by, and the arithmetic that makes both exact.

pub(crate) mod auc;
pub(crate) mod metric;
pub(crate) mod objective;
pub(crate) mod quantile;
pub(crate) mod quantize;
pub(crate) mod rank;
pub(crate) mod survival;
