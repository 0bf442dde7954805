//! All that the app asks of the library. None of it runs on the window's thread.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tilewise::boost::{Ending, Importance};
use tilewise::cluster::{Clustering, Points};
use tilewise::data::{CsvWriter, ReadOptions};
use tilewise::{Booster, Dataset, Device, Error, Hdbscan, Model, Objective, Result, TableFile};

use crate::background::Link;
use crate::form::{Form, Kind};

/// The most points that are drawn.
const DOTS: usize = 30_000;

pub enum Outcome {
    Opened(Arc<Opened>),
    Found(Arc<Found>),
    Saved(String),
}

pub struct Opened {
    pub path: PathBuf,
    pub table: TableFile,
}

pub struct Found {
    pub summary: String,
    pub notes: Vec<String>,
    pub result: Product,
    /// It has the curve or the points.
    pub link: Link,
    /// Where to save it: beside the table.
    pub path: PathBuf,
}

pub enum Product {
    /// With each feature's share of the gain, largest first.
    Model(Box<Model>, Vec<(String, f64)>),
    Clusters(Box<Clustering>),
}

pub fn open(path: PathBuf, link: &Link) -> Result<Outcome> {
    let table = ReadOptions::new().with_progress(link.watcher()).open(&path)?;
    if table.schema().fields().is_empty() {
        return Err(Error::Data(format!("{} has no columns", table.name())));
    }
    Ok(Outcome::Opened(Opened { path, table }.into()))
}

pub fn run(Opened { path, table }: &Opened, form: &Form, link: &Link) -> Result<Outcome> {
    // The window is drawn by the same GPU.
    let builder = Device::builder().submission_time(Duration::from_millis(8));
    let device = builder.choose(form.device.clone()).build()?.with_progress(link.watcher());
    let start = Instant::now();
    let ((what, result), extension) = match form.kind {
        Kind::Train => (train(&device, table, form, link)?, "model.json"),
        Kind::Cluster => (cluster(&device, table, form, link)?, "clusters.csv"),
    };
    let summary = format!("{what} in {:.2} s on {device}", start.elapsed().as_secs_f64());
    let problems = device.passed_over().iter().map(|it| format!("{it}; {}", it.fix()));
    let notes = problems.chain(table.notes()).collect();
    let (link, path) = (link.clone(), path.with_extension(extension));
    Ok(Outcome::Found(Found { summary, notes, result, link, path }.into()))
}

fn train(
    device: &Device,
    table: &TableFile,
    form: &Form,
    link: &Link,
) -> Result<(String, Product)> {
    let target = &*form.columns[form.target].name;
    let (objective, _) = Objective::suggest(&**table, target, false)?;
    let ignored = form.columns.iter().filter(|it| !it.is_feature && it.name != target);
    let data = Dataset::builder(table)
        .target(target)
        .categorical(objective.has_classes().then_some(target))
        .ignore(ignored.map(|it| &it.name))
        .with_progress(link.watcher())
        .build()?;
    link.live().loss_name = objective.metric().to_string();
    let booster = Booster::new(objective).rounds(form.rounds).depth(form.depth);
    let training = booster.training(&data).on_round(|round| {
        link.live().losses.push([round.number.into(), round.scores[0].value]);
        ControlFlow::Continue(())
    });
    let fitted = training.fit(device)?;

    let (model, verb) = match fitted.ending {
        Ending::Cancelled => (fitted.model, "Cancelled after"),
        _ => (fitted.model, "Trained"),
    };
    let gains = model.importances(Importance::Gain);
    let total = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let names = model.features().iter().map(|it| it.name().to_owned());
    let mut shares: Vec<_> = names.zip(gains.iter().map(|gain| gain / total)).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    let what = format!("{verb} {} rounds ({objective})", model.rounds());
    Ok((what, Product::Model(model.into(), shares)))
}

fn cluster(
    device: &Device,
    table: &TableFile,
    form: &Form,
    link: &Link,
) -> Result<(String, Product)> {
    let coordinates = form.columns.iter().filter(|it| it.is_coordinate);
    let points = Points::from_table(device, table, coordinates.map(|it| &it.name))?;
    let places = points.in_the_plane().into_iter().zip(0..);
    let drawn = places.step_by(points.rows().div_ceil(DOTS).max(1));
    let dots = drawn.filter_map(|(place, row)| Some((place?, row))).collect();
    link.live().dots = dots;

    let settings = Hdbscan::new(form.min_cluster_size).min_samples(form.min_samples);
    let clustering = settings.fit(device, &points)?;
    let what = format!("Found {} cluster(s)", clustering.clusters());
    Ok((what, Product::Clusters(clustering.into())))
}

/// A model as JSON, or the labels as CSV. If that fails, a file at `path` stays as it was.
pub fn save(found: &Found, path: &Path) -> Result<Outcome> {
    match &found.result {
        Product::Model(model, _) => model.save(path)?,
        Product::Clusters(clustering) => tilewise::data::write_atomically(path, |out| {
            let labels = clustering.to_table();
            CsvWriter::new().write(out, &labels.schema(), [Ok(labels)]).map(drop)
        })?,
    }
    Ok(Outcome::Saved(format!("Saved {}", path.display())))
}
