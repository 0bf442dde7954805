//! Reads the points that `neighbors`, `cluster` and `embed` work on.

use anyhow::bail;
use clap::Args;
use tilewise::cluster::{Metric, Points};
use tilewise::data::FileFormat;
use tilewise::{Device, Error, TableFile};

use crate::tables::{column_name, column_names};

#[derive(Args)]
pub struct Coordinates {
    /// euclidean, cosine, manhattan, or haversine for a latitude and a longitude in degrees, with
    /// distances in metres
    #[arg(long, default_value = "euclidean", value_parser = metric_named)]
    pub metric: Metric,
    /// Columns that are no coordinates
    #[arg(long, value_name = "A,B")]
    ignore: Vec<String>,
}

/// Files have degrees, where the library's haversine has radians.
fn metric_named(name: &str) -> tilewise::Result<Metric> {
    name.parse().map(|it| if it == Metric::Haversine { Metric::Earth } else { it })
}

pub struct Input {
    pub points: Points<'static>,
    pub weights: Option<Vec<f64>>,
    /// The columns that were read.
    pub columns: Vec<String>,
    is_array: bool,
}

impl Input {
    fn read(device: &Device, file: &TableFile, columns: Vec<String>) -> anyhow::Result<Self> {
        let points = Points::from_table(device, file, &columns)?;
        Ok(Self { points, weights: None, columns, is_array: file.format() == FileFormat::Npy })
    }

    /// Those of its columns, unless it is an array.
    pub fn names(&self) -> Vec<String> {
        if self.is_array { Vec::new() } else { self.columns.clone() }
    }

    /// Passes on the `outcome` of a job on these points. A job that refuses a missing or infinite
    /// coordinate knows only its row, so its error gives way to one with the place in `file`.
    pub fn locating_gaps<T>(
        &self,
        file: &TableFile,
        outcome: Result<T, impl Into<anyhow::Error>>,
    ) -> anyhow::Result<T> {
        let (Self { points, columns, .. }, outcome) = (self, outcome.map_err(Into::into));
        let error = outcome.as_ref().err().and_then(anyhow::Error::downcast_ref);
        let rows = if let Some(Error::Data(_)) = error { points.rows() } else { 0 };
        let mut cells = (0..rows).flat_map(|row| (0..points.dims()).map(move |dim| (row, dim)));
        let Some((row, dim)) = cells.find(|&(row, dim)| !points.get(row, dim).is_finite()) else {
            return outcome;
        };
        let place = file.locate(row as u64);
        let fault = if points.get(row, dim).is_nan() { "missing" } else { "infinite" };
        // Among columns of lists, a dimension is no column.
        match columns.get(dim).filter(|_| columns.len() == points.dims()) {
            None => bail!("{place}: a coordinate is {fault}; remove such rows"),
            Some(name) => bail!(
                "{place}: the coordinate {name:?} is {fault}; remove such rows, or leave the \
                 column out with --ignore"
            ),
        }
    }
}

impl Coordinates {
    /// The same, with those of the `arguments` that are the file's columns ignored too.
    pub fn leaving_out(&self, arguments: &[String], file: &TableFile) -> Self {
        let (mut more, all) = (column_names(arguments, &**file), names_in(file));
        more.retain(|name| all.contains(name));
        Self { metric: self.metric, ignore: [&self.ignore[..], &more].concat() }
    }

    /// Reads the columns with these `names`; or all, if the file is an array.
    pub fn read_named(
        &self,
        device: &Device,
        file: &TableFile,
        names: &[String],
    ) -> anyhow::Result<Input> {
        if file.format() == FileFormat::Npy {
            return self.read(device, file, None);
        }
        Input::read(device, file, names.iter().map(|name| column_name(name, &**file)).collect())
    }

    /// Reads all columns but the ignored ones and `weight`.
    pub fn read(
        &self,
        device: &Device,
        file: &TableFile,
        weight: Option<&str>,
    ) -> anyhow::Result<Input> {
        let (mut columns, weight) = (names_in(file), weight.map(|it| column_name(it, &**file)));
        let mut left_out = column_names(&self.ignore, &**file);
        left_out.extend(weight.clone());
        if let Some(unknown) = left_out.iter().find(|name| !columns.contains(name)) {
            // This fails, with the columns that there are.
            Points::from_table(device, file, [unknown])?;
        }
        columns.retain(|column| !left_out.contains(column));
        self.put_latitude_first(&mut columns);
        let input = Input::read(device, file, columns)?;
        let weights = weight.map(|name| Points::from_table(device, file, [name])).transpose()?;
        if weights.as_ref().is_some_and(|weights| weights.dims() != 1) {
            bail!("the column of weights must hold one number in each row");
        }
        let weights = weights.map(|it| (0..it.rows()).map(|row| it.get(row, 0)).collect());
        Ok(Input { weights, ..input })
    }

    /// Reads the columns of `data` by their names; or by their indices, if only one is an array.
    pub fn read_like(
        &self,
        device: &Device,
        file: &TableFile,
        data: &Input,
    ) -> anyhow::Result<Input> {
        if data.is_array == (file.format() == FileFormat::Npy) {
            return Input::read(device, file, data.columns.clone());
        }
        let (mut columns, left_out) = (names_in(file), column_names(&self.ignore, &**file));
        columns.retain(|column| !left_out.contains(column));
        self.put_latitude_first(&mut columns);
        Input::read(device, file, columns)
    }

    /// Many files of places have the longitude first, and say so in their header.
    fn put_latitude_first(&self, columns: &mut [String]) {
        let has =
            |name: &str, parts: &[&str]| parts.iter().any(|it| name.to_lowercase().contains(it));
        let is_latitude = |name: &str| has(name, &["lat"]) || name.eq_ignore_ascii_case("y");
        let is_longitude =
            |name: &str| has(name, &["lon", "lng"]) || name.eq_ignore_ascii_case("x");
        if let (Metric::Earth, [first, second]) = (self.metric, columns)
            && is_longitude(first)
            && is_latitude(second)
            && !(is_latitude(first) && is_longitude(second))
        {
            std::mem::swap(first, second);
        }
    }
}

fn names_in(file: &TableFile) -> Vec<String> {
    file.schema().fields().iter().map(|field| field.name().clone()).collect()
}
