//! The JSON form of a model, which `docs/model-format.md` describes.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Feature, Model, Tree};
use crate::boost::Objective;
use crate::boost::booster::Settings;
use crate::boost::labels::MAX_CLASSES;
use crate::{Error, Result};

pub(super) const NAME: &str = "tilewise-model";
pub(super) const VERSION: u64 = 1;

/// Holds nothing that varies between runs, so that equal models are equal bytes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Contents {
    pub format: String,
    pub version: u64,
    pub settings: Settings,
    pub target: Option<String>,
    pub classes: Vec<String>,
    pub base_margins: Vec<f32>,
    pub features: Vec<Feature>,
    pub trees: Vec<Tree>,
}

/// What every version of the format has.
#[derive(Deserialize)]
struct Header {
    #[serde(default)]
    format: String,
    #[serde(default)]
    version: serde_json::Value,
}

impl Model {
    /// The model as JSON. Equal models give equal text.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.0).expect("the contents have no map whose keys could fail")
    }

    /// Reads and checks what [`Model::to_json`] wrote.
    pub fn from_json(json: &str) -> Result<Self> {
        parse(json.as_bytes()).map_err(|reason| Error::Model { name: "the text".into(), reason })
    }

    /// Writes the JSON to a file. If that fails, a file already at `path` stays as it was.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
        crate::write_atomically(path, |file| Ok(serde_json::to_writer(file, &self.0)?))
    }

    /// Reads and checks what [`Model::save`] wrote.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn load(path: impl AsRef<std::path::Path>) -> Result<Self> {
        let path = path.as_ref();
        let json = std::fs::read(path).map_err(Error::io(path))?;
        parse(&json).map_err(|reason| Error::Model { name: path.display().to_string(), reason })
    }
}

fn parse(json: &[u8]) -> Result<Model, String> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let header: Header = serde_json::from_slice(json).map_err(|error| {
        let is_unclosed = json.starts_with(b"{") && !json.trim_ascii_end().ends_with(b"}");
        if json.is_empty() {
            "it is empty".into()
        } else if error.is_eof() || is_unclosed {
            format!("it is cut off after {} bytes", json.len())
        } else {
            format!("it is not a JSON object ({error})")
        }
    })?;
    if header.format != NAME {
        return Err("it was not written by Tilewise".into());
    }
    if header.version != VERSION {
        return Err(format!(
            "it has format version {}, and this release reads version {VERSION}",
            header.version
        ));
    }
    let contents: Contents = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    contents.check()?;
    Ok(Model(contents))
}

impl Contents {
    fn check(&self) -> Result<(), String> {
        let (classes, outputs) = (self.classes.len(), self.base_margins.len());
        let fits_objective = match self.settings.objective {
            Objective::Squared => (classes, outputs) == (0, 1),
            Objective::Binary => (classes, outputs) == (2, 1),
            Objective::Multiclass => (2..=MAX_CLASSES).contains(&classes) && outputs == classes,
        };
        if !fits_objective || !self.base_margins.iter().all(|margin| margin.is_finite()) {
            return Err("its classes or base margins do not fit its objective".into());
        }
        let expected = u64::from(self.settings.rounds) * outputs as u64;
        if self.trees.len() as u64 != expected {
            return Err(format!(
                "it has {} trees where its rounds need {expected}",
                self.trees.len()
            ));
        }
        let names: HashSet<_> = self.features.iter().map(Feature::name).collect();
        if names.is_empty() || names.len() < self.features.len() {
            return Err("it has no features, or two with one name".into());
        }
        self.features.iter().try_for_each(Feature::check)?;
        self.trees.iter().enumerate().try_for_each(|(index, tree)| {
            tree.check(&self.features).map_err(|problem| format!("tree {index}: {problem}"))
        })
    }
}
