//! The state of a run in a file, which `docs/model-format.md` describes.
//!
//! Margins are not saved: they follow from the trees, and random numbers from the round's number.

mod identity;
mod version_1;

use std::borrow::Cow;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Recipe;
use super::outcome::{Choice, Curve};
use crate::boost::dataset::Dataset;
use crate::boost::job::Job;
use crate::boost::model::format::Contents;
use crate::boost::model::settings::Settings;
use crate::boost::model::{Model, seal};
use crate::{Device, Error, Result};
use identity::{checksum_of_json, checksum_of_table};

const NAME: &str = "tilewise-checkpoint";
const VERSION: u64 = 2;
const INTERVAL: Duration = Duration::from_secs(5);
/// The time between two writes is at least this many times that of one.
const WORK_PER_WRITE: u32 = 20;

const OTHER_DATA: &str = "it was made from other data";

/// What every version of the format has.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
    checksum: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct File<'a> {
    format: Cow<'a, str>,
    version: u64,
    /// Checksums of the tables, and of all else that decides the model.
    data: Cow<'a, [u32]>,
    settings: u32,
    /// The bits of the answers of the caller's functions, since JSON has no infinity.
    #[serde(default)]
    functions: Vec<u64>,
    /// Likewise for each curve's values.
    curves: Vec<Vec<u64>>,
    /// If the run chose its settings: the rounds that it is to have. The model has the others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    chosen_rounds: Option<u32>,
    model: Cow<'a, Contents>,
}

pub(super) struct Checkpoint {
    path: PathBuf,
    data: Vec<u32>,
    settings: u32,
    functions: Vec<f64>,
    unconfirmed: Option<Unconfirmed>,
    pub chosen_rounds: Option<u32>,
    due: Instant,
    /// The rounds of the model in the file.
    rounds: u32,
}

/// What can be compared only once there is a job.
enum Unconfirmed {
    Functions(Vec<f64>),
    /// The checksums of version 1.
    Data(Vec<u32>),
}

/// A model, and the values of its curves.
type Saved = (Model, Vec<Vec<f64>>);

/// Where any worker's file exists, nothing is left to choose: the run that wrote it has chosen, or had fixed defaults.
/// A file that cannot be read is refused later.
pub(super) fn adopt_choice(recipe: &mut Recipe<'_>, data: &Dataset) -> Result<Option<Choice>> {
    let Some(path) = recipe.checkpoint.as_ref().filter(|_| recipe.is_open()) else {
        return Ok(None);
    };
    let chosen = |json: Vec<u8>| {
        let File { chosen_rounds, model, .. } = serde_json::from_slice(&json).ok()?;
        Some(Settings { rounds: chosen_rounds?, ..model.settings.clone() })
    };
    let own = crate::file::read_saved(path).ok().map(chosen);
    let files = data.team().gather_any(Vec::from_iter(own))?.concat();
    if let Some(chosen) = files.iter().flatten().next() {
        return Ok(Some(recipe.booster.adopt(chosen, 0)));
    }
    recipe.booster.given.take_if(|_| !files.is_empty());
    Ok(None)
}

impl Checkpoint {
    /// The recipe's checkpoint if it has one, and what that holds if it exists.
    pub fn open(
        recipe: &Recipe<'_>,
        device: &Device,
        data: &Dataset,
        validation: &[(String, &Dataset)],
    ) -> Result<(Option<Self>, Option<Saved>)> {
        let Some(path) = recipe.checkpoint.clone() else { return Ok((None, None)) };
        let tables = || [data].into_iter().chain(validation.iter().map(|it| it.1));
        let metrics = Vec::from_iter(recipe.measures.iter().map(|it| it.curve("").metric));
        let settings = Settings { rounds: 0, ..recipe.booster.settings.clone() };
        let identity =
            (settings, metrics, recipe.booster.gradients.is_some(), data.sides.weight_unit);
        let checksum = |data: &Dataset| checksum_of_table(data, &data.features);
        let mut checkpoint = Self {
            path,
            data: device.threads().run(|| tables().map(checksum).collect::<Result<_>>())?,
            settings: checksum_of_json(&(identity, recipe.start.map(|it| &it.0))),
            functions: Vec::new(),
            unconfirmed: None,
            chosen_rounds: None,
            due: Instant::now() + INTERVAL,
            rounds: 0,
        };
        let shape = [
            1 + validation.len() * recipe.measures.len(),
            recipe.start.map_or(0, Model::rounds) as usize,
        ];
        let path = checkpoint.path.clone();
        let mut parse = |json: &[u8]| {
            checkpoint
                .parse(json, recipe, data, shape)
                .map_err(|reason| checkpoint.refusal(&reason))
        };
        let json = match crate::file::read_saved(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            json => Some(json.map_err(Error::io(&path))?),
        };
        let mut saved = json.as_deref().map(&mut parse).transpose()?;
        let own = saved.as_ref().map_or(0, |it| it.0.rounds());
        let rounds = data.team().gather(&[own])?.concat();
        if rounds.iter().any(|&other| other != own) {
            let furthest = (0..rounds.len()).max_by_key(|&it| rounds[it]).unwrap_or(0);
            saved = Some(parse(&data.team().broadcast(furthest, json.unwrap_or_default())?)?);
        }
        checkpoint.rounds = own;
        Ok((Some(checkpoint), saved))
    }

    fn refusal(&self, reason: &str) -> Error {
        let name = self.path.display();
        Error::Data(format!("cannot go on from {name}: {reason}; name another file to start anew"))
    }

    fn parse(
        &mut self,
        json: &[u8],
        recipe: &Recipe<'_>,
        data: &Dataset,
        [curves, first_round]: [usize; 2],
    ) -> Result<Saved, String> {
        let damaged = |error| format!("it is damaged, or is no checkpoint ({error})");
        let Header { format, version, checksum } = serde_json::from_slice(json).map_err(damaged)?;
        if format != NAME {
            return Err("it is no checkpoint".into());
        }
        if !(1..=VERSION).contains(&version) {
            return Err(format!(
                "it has format version {version}, and this release reads versions 1 to {VERSION}"
            ));
        }
        let file: File<'_> = serde_json::from_slice(json).map_err(damaged)?;
        if version > 1 || checksum.is_some() {
            seal::verify(json, &file, checksum.as_deref())?;
        }
        let model = file.model.as_ref().clone().checked()?;
        let values = |bits: Vec<u64>| bits.into_iter().map(f64::from_bits).collect();
        let (has_data, has_settings) = match version {
            1 => (
                model.cut_indices(&data.features).is_some(),
                version_1::has_settings(&file, &model, recipe),
            ),
            _ => (*file.data == self.data, file.settings == self.settings),
        };
        if !has_data || !has_settings {
            return Err(
                if has_data { "it was made with other settings" } else { OTHER_DATA }.into()
            );
        }
        self.unconfirmed = Some(match version {
            1 => Unconfirmed::Data(file.data.into()),
            _ => Unconfirmed::Functions(values(file.functions)),
        });
        let fits = |curve: &Vec<u64>| first_round + curve.len() == model.rounds() as usize;
        if file.curves.len() != curves || !file.curves.iter().all(fits) {
            return Err("its scores do not fit its model".into());
        }
        Ok((model, file.curves.into_iter().map(values).collect()))
    }

    /// Ends the comparison of the file, whose model is `saved`, with the run.
    pub fn confirm(
        &mut self,
        recipe: &Recipe<'_>,
        job: &Job<'_>,
        saved: Option<&Model>,
    ) -> Result<()> {
        let answers = || identity::answers(job, &recipe.measures);
        self.functions = answers()?;
        match self.unconfirmed.take().zip(saved) {
            // A function that draws random numbers does not even agree with itself.
            Some((Unconfirmed::Functions(earlier), _))
                if !identity::agree(&earlier, &self.functions)
                    && identity::agree(&answers()?, &self.functions) =>
            {
                Err(self
                    .refusal("it was made with another function for the gradients or for a metric"))
            }
            Some((Unconfirmed::Data(checksums), saved))
                if !version_1::has_data(&checksums, saved, job, recipe.start.is_some())? =>
            {
                Err(self.refusal(OTHER_DATA))
            }
            _ => Ok(()),
        }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    pub fn write(&mut self, model: &Model, curves: &[Curve]) -> Result<()> {
        if model.rounds() == self.rounds {
            return Ok(());
        }
        let started = Instant::now();
        let file = File {
            format: NAME.into(),
            version: VERSION,
            data: (&self.data).into(),
            settings: self.settings,
            functions: self.functions.iter().map(|value| value.to_bits()).collect(),
            curves: curves
                .iter()
                .map(|it| it.values.iter().map(|value| value.to_bits()).collect())
                .collect(),
            chosen_rounds: self.chosen_rounds,
            model: Cow::Borrowed(&model.0),
        };
        crate::data::write_atomically(&self.path, |out| {
            out.write_all(seal::sealed(&file).as_bytes())
        })?;
        self.rounds = model.rounds();
        self.due = Instant::now() + INTERVAL.max(started.elapsed() * WORK_PER_WRITE);
        Ok(())
    }
}
