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
use crate::boost::dataset::nominal::Nominal;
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
            data: device
                .threads()
                .run(|| tables().map(checksum_of_table).collect::<Result<_>>())?,
            settings: checksum_of_json(&settings),
        };
        let mut checkpoint = Self { path, header, due: Instant::now() + INTERVAL, rounds: 0 };
        let shape = [
            1 + validation.len() * recipe.measures.len(),
            recipe.start.map_or(0, Model::rounds) as usize,
        ];
        let parse = |json: &[u8]| {
            checkpoint.parse(json, shape).map_err(|reason| {
                let name = checkpoint.path.display();
                Error::Data(format!(
                    "cannot go on from {name}: {reason}; name another file to start anew"
                ))
            })
        };
        let json = match crate::file::read_saved(&checkpoint.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            json => Some(json.map_err(Error::io(&checkpoint.path))?),
        };
        let mut saved = json.as_deref().map(parse).transpose()?;
        let own = saved.as_ref().map_or(0, |it| it.0.rounds());
        let rounds = data.team().gather(&[own])?.concat();
        if rounds.iter().any(|&other| other != own) {
            let furthest = (0..rounds.len()).max_by_key(|&it| rounds[it]).unwrap_or(0);
            saved = Some(parse(&data.team().broadcast(furthest, json.unwrap_or_default())?)?);
        }
        checkpoint.rounds = own;
        Ok((Some(checkpoint), saved))
    }

    fn parse(&self, json: &[u8], [curves, first_round]: [usize; 2]) -> Result<Saved, String> {
        let damaged = |error| format!("it is damaged, or is no checkpoint ({error})");
        let header: Header = serde_json::from_slice(json).map_err(damaged)?;
        match header {
            _ if header.format != NAME => return Err("it is no checkpoint".into()),
            Header { version, .. } if version != VERSION => {
                return Err(format!(
                    "it has format version {version}, and this release reads version {VERSION}"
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
        crate::data::write_atomically(&self.path, |out| Ok(serde_json::to_writer(out, &file)?))?;
        self.rounds = model.rounds();
        self.due = Instant::now() + INTERVAL.max(started.elapsed() * WORK_PER_WRITE);
        Ok(())
    }
}

fn checksum_of_json(value: &impl Serialize) -> u32 {
    crc32fast::hash(&serde_json::to_vec(value).unwrap_or_default())
}

/// A sum of hashes of the rows and their numbers, so that it is the same whoever has which.
fn checksum_of_table(data: &Dataset) -> Result<u32> {
    let (sides, slabs) = (&data.sides, Vec::from_iter(data.bins.view().slabs()));
    let nominals: Vec<_> =
        data.nominals.iter().filter(|it| !matches!(it, Nominal::Absent)).collect();
    let hash_of_row = |row: usize| {
        let mut hash = 0_u64;
        // Each step is a bijection, so no change to one word is lost.
        let mut add = |word: u64| {
            hash = (hash ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            hash ^= hash >> 29;
        };
        add(data.share.number(row));
        add(data.weight(row).to_bits().into());
        match &sides.target {
            _ if data.weight(row) == 0.0 => {}
            Target::Numbers(numbers) => add(numbers[row].to_bits()),
            Target::Texts { codes, .. } => add(codes[row].into()),
        }
        let margins = sides.base_margins.iter().flat_map(|all| all.row(row));
        margins.for_each(|margin| add(margin.to_bits().into()));
        for slab in &slabs {
            let words = slab.rows(row..row + 1).as_flattened().as_chunks().0;
            words.iter().for_each(|&word| add(u64::from_le_bytes(word)));
        }
        for nominal in &nominals {
            nominal.words(row).iter().for_each(|&word| add(word.into()));
            add(nominal.categories().get(row).map_or(u64::MAX, |&place| place.into()));
        }
        hash
    };
    let rows = (0..crate::device::tiles::host_index(data.rows())).into_par_iter();
    let mut sum = [rows.map(hash_of_row).reduce(|| 0, u64::wrapping_add)];
    data.team().sum(&mut sum)?;
    let texts = if let Target::Texts { texts, .. } = &sides.target { &texts[..] } else { &[] };
    let names = (&sides.target_name, &sides.base_margin_names);
    Ok(checksum_of_json(&(sum, &sides.queries, &data.features, texts, names)))
}
