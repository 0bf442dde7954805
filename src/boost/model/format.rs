//! The JSON form of a model, which `docs/model-format.md` describes.

use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::derived::{Derived, Signals};
use super::dropout::Dropout;
use super::flat::FlatCache;
use super::lightgbm;
use super::settings::Settings;
use super::tree::{Tree, outputs_of_round};
use super::xgboost::import::{as_json, import};
use super::xgboost::ubjson;
use super::{Model, Origin, seal};
use crate::boost::encoding::feature::Feature;
use crate::boost::loss::objective::{Link, MAX_CLASSES, Objective, Task};
use crate::data::Conventions;
use crate::{Error, Result, text};

const NAME: &str = "tilewise-model";
const VERSION: u64 = 2;

/// Holds nothing that varies between runs, so that equal models are equal bytes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contents {
    format: String,
    version: u64,
    pub settings: Settings,
    /// If another library trained it, the objective's name there. Only the rounds and objective are then
    /// its own settings.
    pub imported: Option<String>,
    pub absent_is_missing: bool,
    /// If its sparse training table took an absent entry for 0: the features that had missing
    /// values too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sparse: Option<Vec<usize>>,
    #[serde(default)]
    pub conventions: Conventions,
    /// Where version 1 has the conventions' missing cells.
    #[serde(default, skip_serializing)]
    missing_cells: Option<Vec<String>>,
    pub target: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_targets: Vec<String>,
    pub classes: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub classes_are_text: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    pub base_margins: Vec<f32>,
    pub base_margin_columns: Vec<String>,
    pub features: Arc<[Feature]>,
    pub derived: Vec<Derived>,
    pub trees: Vec<Tree>,
    /// Those that XGBoost grew after its best round.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later_trees: Vec<Tree>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropouts: Vec<Dropout>,
    #[serde(skip)]
    pub(super) flat: FlatCache,
}

/// What every version of the format has.
#[derive(Deserialize)]
struct Header {
    #[serde(default)]
    format: String,
    #[serde(default)]
    version: serde_json::Value,
    checksum: Option<String>,
    /// What marks a model of XGBoost.
    learner: Option<serde::de::IgnoredAny>,
}

impl Model {
    /// The model as JSON. Equal models give equal text.
    pub fn to_json(&self) -> String {
        seal::sealed(&self.0)
    }

    /// Reads and checks what [`Model::to_json`] wrote, a JSON model of XGBoost, or the text of one of LightGBM.
    pub fn from_json(json: &str) -> Result<Self> {
        let mut bytes = Vec::with_capacity(json.len());
        let read =
            text::decoded(json.as_bytes()).read_to_end(&mut bytes).map_err(|it| it.to_string());
        read.and_then(|_| parse(&bytes))
            .map_err(|reason| Error::Format { name: "the text".into(), reason })
    }

    /// Reads and checks only what [`Model::to_json`] wrote. A program that calls nothing else to read
    /// models is smaller, since it lacks the readers of other libraries' formats.
    pub fn from_own_json(json: &str) -> Result<Self> {
        (header_of(json.as_bytes()).and_then(|header| parse_own(json.as_bytes(), &header)))
            .map_err(|reason| Error::Format { name: "the text".into(), reason })
    }

    /// Writes the JSON to a file. If that fails, a file already at `path` stays as it was.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
        crate::data::write_atomically(path, |file| file.write_all(self.to_json().as_bytes()))
    }

    /// Reads and checks what [`Model::save`] wrote, a model of XGBoost in JSON or UBJSON, or the text of one of LightGBM.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn load(path: impl AsRef<std::path::Path>) -> Result<Self> {
        let path = path.as_ref();
        let json = crate::file::read_saved(path).map_err(Error::io(path))?;
        parse(&json).map_err(|reason| Error::Format { name: path.display().to_string(), reason })
    }
}

fn parse(json: &[u8]) -> Result<Model, String> {
    if json.starts_with(b"{\"learner\"") {
        return import(&as_json(json))?.checked();
    } else if ubjson::is_ubjson(json) {
        return import(&as_json(&ubjson::to_json(json)?))?.checked();
    } else if lightgbm::is_lightgbm(json) {
        return lightgbm::import(json)?.checked();
    }
    let header = header_of(json)?;
    if header.learner.is_some() { import(json)?.checked() } else { parse_own(json, &header) }
}

fn header_of(json: &[u8]) -> Result<Header, String> {
    serde_json::from_slice(json).map_err(|error| {
        let is_unclosed = json.starts_with(b"{") && !json.trim_ascii_end().ends_with(b"}");
        if json.is_empty() {
            "it is empty".into()
        } else if error.is_eof() || is_unclosed {
            format!("it is cut off after {} bytes", json.len())
        } else {
            format!("it is not a JSON object ({error})")
        }
    })
}

fn parse_own(json: &[u8], header: &Header) -> Result<Model, String> {
    if header.format != NAME {
        return Err(
            "it was not written by Tilewise or XGBoost, nor is it the text that LightGBM saves"
                .into(),
        );
    }
    if !header.version.as_u64().is_some_and(|it| (1..=VERSION).contains(&it)) {
        return Err(format!(
            "it has format version {}, and this release reads versions 1 to {VERSION}",
            header.version
        ));
    }
    let contents: Contents = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    let model = contents.checked()?;
    if header.version != 1 || header.checksum.is_some() {
        seal::verify(json, &model.0, header.checksum.as_deref())?;
    }
    Ok(model)
}

impl Contents {
    /// With no trees yet.
    pub fn new(settings: Settings, features: Arc<[Feature]>) -> Self {
        Self {
            format: NAME.into(),
            version: VERSION,
            settings: Settings { rounds: 0, ..settings },
            imported: None,
            absent_is_missing: false,
            sparse: None,
            conventions: Conventions::default(),
            missing_cells: None,
            target: None,
            more_targets: Vec::new(),
            classes: Vec::new(),
            classes_are_text: false,
            origin: None,
            base_margins: Vec::new(),
            base_margin_columns: Vec::new(),
            features,
            derived: Vec::new(),
            trees: Vec::new(),
            later_trees: Vec::new(),
            dropouts: Vec::new(),
            flat: FlatCache::default(),
        }
    }

    /// Brings an earlier version up to date, and checks every index.
    pub fn checked(mut self) -> Result<Model, String> {
        self.conventions.missing = self.conventions.missing.or(self.missing_cells.take());
        self.version = VERSION;
        self.check().map(|()| Model(self))
    }

    fn check(&self) -> Result<(), String> {
        self.settings.check().map_err(|error| error.to_string())?;
        let (classes, outputs) = (self.classes.len(), self.base_margins.len());
        let objective = self.settings.objective;
        let fits_objective = match objective.definition().task {
            Task::TwoClasses => (classes, outputs) == (2, 1),
            Task::Classes => (2..=MAX_CLASSES).contains(&classes) && outputs == classes,
            Task::Number if objective == Objective::Quantiles => {
                (classes, outputs) == (0, self.settings.quantiles.len())
            }
            Task::Number => classes == 0 && (1..=MAX_CLASSES).contains(&outputs),
            Task::Ranking | Task::Survival => (classes, outputs) == (0, 1),
        } && objective != Objective::ScaledHuber
            && (self.origin.is_none()
                || [Link::Identity, Link::Sorted].contains(&objective.link()))
            && [0, outputs].contains(&self.base_margin_columns.len());
        if !fits_objective || !self.base_margins.iter().all(|margin| margin.is_finite()) {
            return Err("its classes or base margins do not fit its objective".into());
        }
        let per_round = outputs_of_round(outputs, &self.settings).len();
        let expected = u64::from(self.settings.rounds) * per_round as u64;
        if self.trees.len() as u64 != expected || !self.later_trees.len().is_multiple_of(per_round)
        {
            return Err(format!(
                "it has {} trees where its rounds need {expected}",
                self.trees.len()
            ));
        }
        let is_sound = |it: &Dropout| {
            it.round < self.settings.rounds
                && it.dropped.iter().all(|&round| round < it.round)
                && it.factor > 0.0
        };
        if !self.dropouts.iter().all(is_sound) {
            return Err("it has dropped rounds that do not exist".into());
        }
        let names: HashSet<_> = self.features.iter().map(Feature::name).collect();
        if names.is_empty() || names.len() < self.features.len() {
            return Err("it has no features, or two with one name".into());
        }
        self.features.iter().try_for_each(Feature::check)?;
        self.derived.iter().try_for_each(|derived| derived.check(&self.features))?;
        let signals = Signals { features: &self.features, derived: &self.derived };
        self.trees.iter().chain(&self.later_trees).enumerate().try_for_each(|(index, tree)| {
            tree.check(signals, outputs / per_round)
                .map_err(|problem| format!("tree {index}: {problem}"))
        })
    }
}
