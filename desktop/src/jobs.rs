//! All that the app asks of the library. None of it runs on the window's thread.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tilewise::arrow_array::RecordBatch;
use tilewise::boost::{Ending, Round};
use tilewise::check::Report;
use tilewise::cluster::Clustering;
use tilewise::data::{CsvWriter, write_atomically};
use tilewise::device::{DeviceBuilder, DeviceChoice};
use tilewise::explore::{Coordinates, Experiment, Reading, Scatter, Scored, Trained, in_app_terms};
use tilewise::{Device, Error, Hdbscan, Result, TableFile};

use crate::background::Link;

#[derive(PartialEq)]
pub enum Job {
    Train(Experiment),
    Cluster(Coordinates, Hdbscan),
}

pub enum Outcome {
    Chosen(PathBuf),
    Opened(Arc<Opened>),
    Found(Arc<Found>),
    Scored(Arc<SecondFile>),
    Checked(Box<Report>),
    Saved(PathBuf),
}

pub struct Opened {
    pub path: PathBuf,
    pub reading: Reading,
    pub table: TableFile,
    pub notes: Vec<String>,
}

pub struct Found {
    pub source: Arc<Opened>,
    pub job: Job,
    pub title: String,
    pub summary: String,
    pub notes: Vec<String>,
    pub product: Product,
    /// It has the curves.
    pub link: Link,
}

pub enum Product {
    Model(Box<Trained>),
    Clusters(Box<Clusters>),
}

pub struct Clusters {
    pub scatter: Scatter,
    pub clustering: Clustering,
    /// Each cluster's label and rows, the largest first.
    pub sizes: Vec<(i64, usize)>,
    pub noise: usize,
}

pub struct SecondFile {
    pub path: PathBuf,
    pub scored: Scored,
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into()
}

fn builder(choice: DeviceChoice) -> DeviceBuilder {
    // The window is drawn by the same GPU.
    Device::builder().submission_time(Duration::from_millis(8)).choose(choice)
}

pub fn open(path: PathBuf, reading: Reading, link: &Link) -> Result<Outcome> {
    let table = reading.options().with_progress(link.watcher()).open(&path)?;
    if table.schema().fields().is_empty() {
        return Err(Error::Data(format!("{} has no columns", table.name())));
    }
    let notes = table.notes().iter().map(|note| in_app_terms(note)).collect();
    Ok(Outcome::Opened(Opened { path, reading, table, notes }.into()))
}

pub fn check(choice: DeviceChoice) -> Result<Outcome> {
    Ok(Outcome::Checked(builder(choice).check_first(false).build()?.check().into()))
}

pub fn run(source: Arc<Opened>, job: Job, choice: DeviceChoice, link: &Link) -> Result<Outcome> {
    let device = builder(choice).build()?.with_progress(link.watcher());
    let (start, table) = (Instant::now(), &source.table);
    let (title, what, notes, product) = match &job {
        Job::Train(experiment) => {
            let trained = experiment.run(&device, &**table, |round| record(round, link))?;
            let title = format!("Predicting “{}”", experiment.target);
            (title, describe(&trained), trained.notes.clone(), Product::Model(trained.into()))
        }
        Job::Cluster(coordinates, settings) => {
            let scatter = Scatter::new(&device, &**table, coordinates)?;
            let clustering = settings.fit(&device, &scatter.points)?;
            let what = format!("Found {} cluster(s)", clustering.clusters());
            let notes = scatter.notes.clone();
            let product = Product::Clusters(Clusters::new(scatter, clustering).into());
            (title_of(coordinates), what, notes, product)
        }
    };
    let summary = format!("{what} in {:.2} s on {device}", start.elapsed().as_secs_f64());
    let problems = device.passed_over().iter().map(|it| format!("{it}; {}", it.fix()));
    let (notes, link) = (problems.chain(notes).collect(), link.clone());
    let title = format!("{title} in {}", name_of(&source.path));
    Ok(Outcome::Found(Found { source, job, title, summary, notes, product, link }.into()))
}

fn record(round: &Round<'_>, link: &Link) -> ControlFlow<()> {
    let mut live = link.live();
    round.scores[0].metric.clone_into(&mut live.loss_name);
    for (curve, score) in live.curves.iter_mut().zip(round.scores) {
        curve.push([round.number.into(), score.value]);
    }
    ControlFlow::Continue(())
}

fn describe(Trained { fitted, training_rows, .. }: &Trained) -> String {
    let verb = if fitted.ending == Ending::Cancelled { "Cancelled after" } else { "Trained" };
    let (rounds, objective) = (fitted.model.rounds(), fitted.model.objective());
    format!("{verb} {rounds} rounds ({objective}) on {training_rows} rows")
}

fn title_of(Coordinates { columns, standardize }: &Coordinates) -> String {
    let columns = match &columns[..] {
        [only] => format!("“{only}”"),
        [first, second] => format!("“{first}” and “{second}”"),
        many => format!("{} columns", many.len()),
    };
    format!("Clusters by {columns}{}", if *standardize { ", standardised," } else { "" })
}

impl Clusters {
    fn new(scatter: Scatter, clustering: Clustering) -> Self {
        let mut sizes = Vec::from_iter((0..).zip(vec![0; clustering.clusters()]));
        let labels = clustering.labels();
        labels.iter().flat_map(|&it| usize::try_from(it)).for_each(|label| sizes[label].1 += 1);
        sizes.sort_by_key(|it| std::cmp::Reverse(it.1));
        let noise = labels.iter().filter(|&&label| label == -1).count();
        Self { scatter, clustering, sizes, noise }
    }
}

/// The file is read as the model's own was.
pub fn score(found: &Found, path: PathBuf, choice: DeviceChoice, link: &Link) -> Result<Outcome> {
    let Product::Model(trained) = &found.product else { return Err(Error::Cancelled) };
    let model = &trained.fitted.model;
    let options = found.source.reading.options().like(model.conventions());
    let options = options.sparse_features(model.features().len());
    let table = options.with_progress(link.watcher()).open(&path)?;
    let device = builder(choice).build()?.with_progress(link.watcher());
    let scored = Scored::new(&device, model, &trained.baseline, &*table)?;
    Ok(Outcome::Scored(SecondFile { path, scored }.into()))
}

/// What can be saved.
#[derive(Clone)]
pub enum Output {
    /// A model as JSON, or the labels as CSV.
    Result(Arc<Found>),
    Predictions(Arc<SecondFile>),
}

impl Output {
    /// If this fails, a file at `path` stays as it was.
    pub fn save(&self, path: PathBuf) -> Result<Outcome> {
        match self {
            Self::Result(found) => match &found.product {
                Product::Model(trained) => trained.fitted.model.save(&path),
                Product::Clusters(it) => write_csv(&path, it.scatter.to_table(&it.clustering)?),
            },
            Self::Predictions(file) => write_csv(&path, vec![file.scored.predictions.clone()]),
        }?;
        Ok(Outcome::Saved(path))
    }
}

fn write_csv(path: &Path, batches: Vec<RecordBatch>) -> Result<()> {
    write_atomically(path, |out| {
        CsvWriter::new().write(out, &batches[0].schema(), batches.into_iter().map(Ok)).map(drop)
    })
}
