//! `tilewise cluster`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, ValueEnum};
use indicatif::HumanCount;
use serde_json::json;
use tilewise::Hdbscan;
use tilewise::arrow_array::{ArrayRef, Float64Array, UInt64Array};
use tilewise::cluster::{Clustering, Selection};

use crate::console::Console;
use crate::output::Output;
use crate::points::Coordinates;
use crate::tables::Reading;
use crate::{Common, check_distinct, check_output, plot, report};

#[derive(Args)]
pub struct Cluster {
    /// A table with a point in each row
    data: PathBuf,
    /// The fewest rows in a cluster
    #[arg(long, value_name = "N", default_value_t = 5)]
    min_cluster_size: usize,
    /// The rows within a row's core distance, itself among them [default: the least cluster size]
    #[arg(long, value_name = "N")]
    min_samples: Option<usize>,
    /// Pass over larger clusters, if the selection is eom
    #[arg(long, value_name = "N")]
    max_cluster_size: Option<usize>,
    /// Leave clusters together that part at less than this distance
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    cluster_selection_epsilon: f64,
    /// How the clusters are chosen
    #[arg(long, default_value = "eom")]
    selection: Method,
    /// Let all the data be one cluster
    #[arg(long)]
    allow_single_cluster: bool,
    /// Divide distances, but not core distances, by this
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    alpha: f64,
    /// A column that says how many copies each row counts as
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    #[command(flatten)]
    coordinates: Coordinates,
    #[command(flatten)]
    output: Output,
    /// Also write the edges of the spanning tree
    #[arg(long, value_name = "EDGES.csv")]
    mst: Option<PathBuf>,
    /// Also draw the clusters; in more than two dimensions, on a UMAP
    #[arg(long, value_name = "PICTURE.png")]
    plot: Option<PathBuf>,
    /// Also save the clustering, for the library to load
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Also write a page with the scatter, the condensed tree and the sizes
    #[arg(long, value_name = "PAGE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    /// Excess of mass: those that last longest with the most rows
    Eom,
    /// Those that split no further
    Leaf,
}

impl Cluster {
    fn check_outputs(&self, common: &Common) -> anyhow::Result<()> {
        self.output.check(common, &[&self.data])?;
        self.mst.iter().try_for_each(|path| Output::to(path).check(common, &[&self.data]))?;
        self.plot
            .iter()
            .chain(&self.save)
            .chain(&self.report)
            .try_for_each(|path| check_output(path, &[&self.data]))?;
        self.plot.iter().try_for_each(|path| plot::check_name(path))?;
        let others = [&self.mst, &self.plot, &self.save, &self.report].map(Option::as_deref);
        check_distinct(others.into_iter().flatten().chain([self.output.path()]))
    }

    fn settings(&self) -> Hdbscan {
        let settings = Hdbscan::new(self.min_cluster_size)
            .min_samples(self.min_samples.unwrap_or(self.min_cluster_size))
            .metric(self.coordinates.metric)
            .alpha(self.alpha)
            .selection_epsilon(self.cluster_selection_epsilon)
            .allow_single_cluster(self.allow_single_cluster)
            .selection(match self.selection {
                Method::Eom => Selection::ExcessOfMass,
                Method::Leaf => Selection::Leaf,
            });
        self.max_cluster_size.map_or(settings, |size| settings.max_cluster_size(size))
    }

    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.check_outputs(common)?;
        let device = common.open_device()?;
        console.announce(&device);
        let watched = device.with_progress(console.watcher(""));
        let file = self.reading.open(&self.data, console)?;
        let input = self.coordinates.read(&watched, &file, self.weight.as_deref())?;
        let clustering = match &input.weights {
            None => self.settings().fit(&watched, &input.points)?,
            Some(weights) => self.settings().fit_weighted(&watched, &input.points, weights)?,
        };
        console.end_step();
        let count = |label| clustering.labels().iter().filter(|&&it| it == label).count() as u64;
        for (label, what) in
            [(Clustering::MISSING, "a missing"), (Clustering::INFINITE, "an infinite")]
        {
            if count(label) > 0 {
                console.note(format_args!(
                    "note: {} row(s) with {what} value are labelled {label}",
                    HumanCount(count(label))
                ));
            }
        }

        if let Some(path) = &self.mst {
            write_edges(console, &clustering, path)?;
        }
        let is_drawn = self.plot.is_some() || self.report.is_some();
        let places = is_drawn
            .then(|| input.points.on_a_map(&watched, self.coordinates.metric))
            .transpose()?
            .unwrap_or_default();
        if let Some(path) = &self.plot {
            let _writing = crate::interrupt::defer();
            tilewise::data::write_atomically(path, |out| {
                plot::write(&places, clustering.labels(), out)
            })?;
        }
        if let Some(path) = &self.save {
            let _writing = crate::interrupt::defer();
            clustering.save(path)?;
        }
        if let Some(path) = &self.report {
            report::clustering::write(path, &file, (&input, &places), &clustering)?;
        }
        self.output.write_batch(console, &clustering.to_table())?;
        let (rows, clusters, noise) =
            (input.points.rows() as u64, clustering.clusters() as u64, count(Clustering::NOISE));
        let summary = format!(
            "found {} cluster(s) in {} rows, {} of them noise,",
            HumanCount(clusters),
            HumanCount(rows),
            HumanCount(noise)
        );
        let fields = json!({"rows": rows, "dimensions": input.points.dims(), "clusters": clusters, "noise": noise});
        Ok(console.finish(&device, summary, fields)?)
    }
}

fn write_edges(console: &Console, clustering: &Clustering, path: &Path) -> anyhow::Result<()> {
    let tree = clustering.tree();
    let edges = tree.edges().iter();
    let columns: [(_, ArrayRef); 3] = [
        ("from", Arc::new(UInt64Array::from_iter_values(edges.clone().map(|edge| edge.from)))),
        ("to", Arc::new(UInt64Array::from_iter_values(edges.clone().map(|edge| edge.to)))),
        ("weight", Arc::new(Float64Array::from_iter_values(edges.map(|edge| edge.weight)))),
    ];
    Output::to(path).write_columns(console, columns)
}
