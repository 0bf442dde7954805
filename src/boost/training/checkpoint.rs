//! The state of a run in a file, which `docs/model-format.md` describes.
//!
//! Margins are not saved: they follow from the trees, and random numbers from the round's number.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Curve, Recipe};
use crate::boost::dataset::Target;
use crate::boost::model::Contents;
use crate::boost::settings::Settings;
use crate::boost::{Dataset, Model};
use crate::{Device, Error, Result};

const NAME: &str = "tilewise-checkpoint";
const VERSION: u64 = 1;
const INTERVAL: Duration = Duration::from_secs(5);
/// The time between two writes is at least this many times that of one.
const WORK_PER_WRITE: u32 = 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
    /// Checksums of the tables, and of all else that decides the model.
    #[serde(default)]
    data: Vec<u32>,
    #[serde(default)]
    settings: u32,
}

#[derive(Serialize, Deserialize)]
struct File<'a> {
    format: Cow<'a, str>,
    version: u64,
    data: Cow<'a, [u32]>,
    settings: u32,
    /// The bits of each curve's values, since JSON has no infinity.
    curves: Vec<Vec<u64>>,
    model: Cow<'a, Contents>,
}

pub(super) struct Checkpoint {
    path: PathBuf,
    header: Header,
    due: Instant,
    /// Those of the model in the file.
    rounds: u32,
}

/// A model, and the values of its curves.
type Saved = (Model, Vec<Vec<f64>>);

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
        let settings =
            (settings, metrics, recipe.booster.gradients.is_some(), recipe.start.map(|it| &it.0));
        let header = Header {
            format: NAME.into(),
            version: VERSION,
            data: device.threads().run(|| tables().map(checksum_of_table).collect()),
            settings: checksum_of_json(&settings),
        };
        let mut checkpoint = Self { path, header, due: Instant::now() + INTERVAL, rounds: 0 };
        let json = match crate::file::read_saved(&checkpoint.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok((Some(checkpoint), None));
            }
            json => json.map_err(Error::io(&checkpoint.path))?,
        };
        let shape = [
            1 + validation.len() * recipe.measures.len(),
            recipe.start.map_or(0, Model::rounds) as usize,
        ];
        let saved = checkpoint.parse(&json, shape).map_err(|reason| {
            let name = checkpoint.path.display();
            Error::Data(format!(
                "cannot go on from {name}: {reason}; name another file to start anew"
            ))
        })?;
        checkpoint.rounds = saved.0.rounds();
        Ok((Some(checkpoint), Some(saved)))
    }

    fn parse(&self, json: &[u8], [curves, first_round]: [usize; 2]) -> Result<Saved, String> {
        let damaged = |error| format!("it is damaged, or is no checkpoint ({error})");
        let header: Header = serde_json::from_slice(json).map_err(damaged)?;
        match header {
            _ if header.format != NAME => return Err("it is no checkpoint".into()),
            Header { version, .. } if version != VERSION => {
                return Err(format!(
                    "it has format version {version}, and this release reads {VERSION}"
                ));
            }
            _ if header.data != self.header.data => {
                return Err("it was made from other data".into());
            }
            _ if header != self.header => return Err("it was made with other settings".into()),
            _ => {}
        }
        let file: File<'_> = serde_json::from_slice(json).map_err(damaged)?;
        let model = file.model.into_owned().checked()?;
        let fits = |curve: &Vec<u64>| first_round + curve.len() == model.rounds() as usize;
        if file.curves.len() != curves || !file.curves.iter().all(fits) {
            return Err("its scores do not fit its model".into());
        }
        let values = |bits: Vec<u64>| bits.into_iter().map(f64::from_bits).collect();
        Ok((model, file.curves.into_iter().map(values).collect()))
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
            data: (&self.header.data).into(),
            settings: self.header.settings,
            curves: curves
                .iter()
                .map(|it| it.values.iter().map(|value| value.to_bits()).collect())
                .collect(),
            model: Cow::Borrowed(&model.0),
        };
        crate::write_atomically(&self.path, |out| Ok(serde_json::to_writer(out, &file)?))?;
        self.rounds = model.rounds();
        self.due = Instant::now() + INTERVAL.max(started.elapsed() * WORK_PER_WRITE);
        Ok(())
    }
}

fn checksum_of_json(value: &impl Serialize) -> u32 {
    crc32fast::hash(&serde_json::to_vec(value).unwrap_or_default())
}

fn checksum_of_table(data: &Dataset) -> u32 {
    let sides = &data.sides;
    let (labels, texts): (&[u8], &[String]) = match &sides.target {
        Target::Numbers(numbers) => (bytemuck::cast_slice(numbers), &[]),
        Target::Texts { codes, texts } => (bytemuck::cast_slice(codes), texts),
    };
    let margins = sides.base_margins.as_ref().and_then(|it| it.as_slice_memory_order());
    let mut parts =
        vec![labels, bytemuck::cast_slice(sides.queries.as_deref().unwrap_or_default())];
    parts.extend(
        [sides.weights.as_deref(), margins].map(|it| bytemuck::cast_slice(it.unwrap_or_default())),
    );
    parts.extend(data.bins.view().slabs().map(|slab| slab.rows(0..data.len()).as_flattened()));
    parts.extend(data.nominals.iter().flat_map(|nominal| nominal.as_bytes()));
    let sums = |part: &&[u8]| part.par_chunks(1 << 24).map(crc32fast::hash).collect::<Vec<_>>();
    let names = (&sides.target_name, &sides.base_margin_names);
    checksum_of_json(&(parts.iter().map(sums).collect::<Vec<_>>(), &data.features, texts, names))
}
