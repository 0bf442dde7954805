//! XGBoost's model, both ways.
//!
//! There a row goes left if its value, as `f32`, is below the threshold. Listed categories go right.

pub(crate) mod codes;
mod export;
pub(crate) mod import;
mod pairs;
pub(super) mod ubjson;

use serde::{Deserialize, Serialize};

/// One tree in XGBoost's form, where each list but those of categories has an entry for each node.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Nodes {
    id: usize,
    tree_param: serde_json::Value,
    /// -1 in a leaf.
    left_children: Vec<i64>,
    right_children: Vec<i64>,
    parents: Vec<i64>,
    split_indices: Vec<usize>,
    /// A threshold, or a leaf's value.
    split_conditions: Vec<Option<f32>>,
    /// 1 for a set of categories.
    split_type: Vec<u8>,
    default_left: Vec<Flag>,
    base_weights: Vec<f32>,
    loss_changes: Vec<f32>,
    sum_hessian: Vec<f32>,
    /// For each node with a set, where that lies in `categories`.
    categories_nodes: Vec<usize>,
    categories_segments: Vec<usize>,
    categories_sizes: Vec<usize>,
    categories: Vec<usize>,
}

/// Releases before 1.6 write booleans.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(untagged)]
enum Flag {
    Number(u8),
    Boolean(bool),
}

/// The names of a feature's categories: bytes with `offsets`, or integers of a `type`.
#[derive(Default, Serialize, Deserialize)]
struct Names {
    #[serde(skip_serializing_if = "Option::is_none")]
    offsets: Option<Vec<usize>>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    integer_type: Option<u8>,
    values: Vec<i64>,
}

/// Objectives that predict as squared loss does, but that Tilewise cannot train.
pub(super) const PREDICTION_ONLY: [&str; 2] = ["reg:squaredlogerror", "binary:logitraw"];

/// The attributes in which an export keeps what XGBoost has no field for.
const CLASSES: &str = "tilewise_classes";
const CLASSES_ARE_TEXT: &str = "tilewise_classes_are_text";
const MISSING: &str = "tilewise_missing";
const TARGET: &str = "tilewise_target";
