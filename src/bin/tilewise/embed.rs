//! `tilewise embed`

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use indicatif::HumanCount;
use serde_json::json;
use tilewise::Umap;
use tilewise::arrow_array::{ArrayRef, Float32Array, RecordBatch};
use tilewise::cluster::{Embedding, Start};

use crate::console::Console;
use crate::kept::Kept;
use crate::output::Output;
use crate::points::Coordinates;
use crate::tables::Reading;
use crate::{Common, check_distinct, check_output, given, plot};

#[derive(Args)]
pub struct Embed {
    /// A table with a point in each row
    data: PathBuf,
    /// Those of the map
    #[arg(long, value_name = "N", default_value_t = 2)]
    dimensions: usize,
    /// The rows in a neighbourhood; more keep more of the global shape
    #[arg(long, value_name = "N", default_value_t = 15)]
    neighbors: usize,
    /// How close neighbours may come on the map; 0 suits clustering
    #[arg(long, value_name = "X", default_value_t = 0.1)]
    min_distance: f64,
    /// The scale of distances on the map
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    spread: f64,
    /// How often the points are moved [default: 500 for up to 10,000 rows, else 300]
    #[arg(long, value_name = "N")]
    epochs: Option<u32>,
    /// Where the points begin
    #[arg(long, default_value = "spectral")]
    start: Beginning,
    /// The same seed gives the same map
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Place the rows on a map that --save wrote, and make no new one
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["dimensions", "neighbors", "min_distance", "spread", "epochs", "start", "seed", "metric", "save"])]
    map: Option<PathBuf>,
    /// Columns to copy in front of the results, such as an id; they are no coordinates
    #[arg(long, value_name = "COLUMNS")]
    keep: Vec<String>,
    #[command(flatten)]
    coordinates: Coordinates,
    #[command(flatten)]
    output: Output,
    /// Also draw the map's first two dimensions
    #[arg(long, value_name = "PICTURE.png")]
    plot: Option<PathBuf>,
    /// Also save the map with its points, to place further rows on it
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, ValueEnum)]
enum Beginning {
    /// Along the smoothest directions of the neighbours' graph
    Spectral,
    /// Along the principal components
    Pca,
    /// Anywhere
    Random,
}

impl Embed {
    fn check_outputs(&self, common: &Common) -> anyhow::Result<()> {
        let inputs =
            Vec::from_iter([&self.data].into_iter().chain(&self.map).map(PathBuf::as_path));
        self.output.check(common, &inputs)?;
        let others = || self.plot.iter().chain(&self.save).map(PathBuf::as_path);
        others().try_for_each(|path| check_output(path, &inputs))?;
        self.plot.iter().try_for_each(|path| plot::check_name(path))?;
        check_distinct(others().chain([self.output.path()]))
    }

    fn settings(&self) -> Umap {
        let start = match self.start {
            Beginning::Spectral => Start::Spectral,
            Beginning::Pca => Start::Pca,
            Beginning::Random => Start::Random,
        };
        let settings = Umap::new()
            .dimensions(self.dimensions)
            .neighbors(self.neighbors)
            .metric(self.coordinates.metric);
        let settings = settings
            .min_distance(self.min_distance)
            .spread(self.spread)
            .start(start)
            .seed(self.seed);
        given(settings, self.epochs, Umap::epochs)
    }

    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.check_outputs(common)?;
        let device = common.open_device()?;
        console.announce(&device);
        let watched = &device.with_progress(console.watcher(""));
        let map = self.map.as_ref().map(Embedding::load).transpose()?;
        let reading = if self.keep.is_empty() {
            self.reading.clone()
        } else {
            self.reading.copying_to(self.output.path())
        };
        let file = reading.open(&self.data, console)?;
        let kept = Kept::new(&**file, &self.keep)?;
        let coordinates = self.coordinates.leaving_out(&self.keep, &file);
        let input = match map.as_ref().map(Embedding::column_names) {
            Some(names @ [_, ..]) => coordinates.read_named(watched, &file, names)?,
            _ => coordinates.read(watched, &file, None)?,
        };
        let places = match (&map, &self.save) {
            (Some(map), _) => map.transform(watched, &input.points),
            (None, None) => self.settings().places(watched, &input.points),
            (None, Some(path)) => self.settings().fit(watched, &input.points).and_then(|map| {
                let map = map.with_column_names(input.names());
                let _writing = crate::interrupt::defer();
                map.save(path).map(|()| map.places().to_owned())
            }),
        };
        let places = input.locating_gaps(&file, places)?;
        if let Some(path) = &self.plot {
            let place = |row: tilewise::ndarray::ArrayView1<'_, f32>| {
                Some([0, 1].map(|dim| row.get(dim).map_or(0.0, |&it| it.into())))
            };
            let shown = Vec::from_iter(places.rows().into_iter().map(place));
            let _writing = crate::interrupt::defer();
            tilewise::data::write_atomically(path, |out| {
                plot::write(&shown, &vec![0; shown.len()], out)
            })?;
        }
        let columns = places
            .columns()
            .into_iter()
            .map(|it| Arc::new(Float32Array::from(it.to_vec())) as ArrayRef);
        let names = (1..).map(|dim| format!("umap_{dim}"));
        kept.write_before(RecordBatch::try_from_iter(names.zip(columns))?, &self.output, console)?;
        let (rows, dimensions) = places.dim();
        let summary =
            format!("placed {} rows in {dimensions} dimension(s)", HumanCount(rows as u64));
        Ok(console.finish(&device, summary, json!({"rows": rows, "dimensions": dimensions}))?)
    }
}
