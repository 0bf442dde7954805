//! Reads the points that `neighbors` and `cluster` work on.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, bail};
use clap::Args;
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyError, ReadNpyExt, ReadableElement};
use num_traits::AsPrimitive;
use tilewise::ndarray::{Array2, ArrayD};
use tilewise::{Device, Metric, Points};

use crate::WrongCall;
use crate::tables::{self, column_names, has_extension};

#[derive(Args)]
pub struct Coordinates {
    /// euclidean, cosine or manhattan
    #[arg(long, default_value = "euclidean")]
    pub metric: Metric,
    /// Columns that are no coordinates
    #[arg(long, value_name = "A,B")]
    ignore: Vec<String>,
}

pub struct Input {
    pub points: Points<'static>,
    pub weights: Option<Vec<f64>>,
    /// The columns that were read, unless it is an array.
    pub columns: Option<Vec<String>>,
}

impl Coordinates {
    /// Refuses columns to ignore where no file has any.
    pub fn check(&self, inputs: &[&Path]) -> anyhow::Result<()> {
        if !self.ignore.is_empty() && inputs.iter().all(|path| is_npy(path)) {
            bail!(WrongCall(format!(
                "{} is an array, and has no columns to ignore",
                inputs[0].display()
            )));
        }
        Ok(())
    }

    /// Reads the columns `known`, or else all but the ignored ones and `weight`.
    pub fn read(
        &self,
        device: &Device,
        path: &Path,
        weight: Option<&str>,
        known: Option<&[String]>,
    ) -> anyhow::Result<Input> {
        if is_npy(path) {
            if weight.is_some() {
                bail!(WrongCall(format!(
                    "{} is an array, and has no column of weights",
                    path.display()
                )));
            }
            let points = read_npy(path)
                .with_context(|| format!("{} cannot be read as NPY", path.display()))?;
            return Ok(Input { points, weights: None, columns: None });
        }
        let file = tables::open(path)?;
        let mut columns: Vec<_> =
            file.schema().fields().iter().map(|field| field.name().clone()).collect();
        let left_out: Vec<_> =
            column_names(&self.ignore, &*file).into_iter().chain(weight).collect();
        if let Some(known) = known {
            columns = known.into();
        } else if let Some(unknown) =
            left_out.iter().find(|name| !columns.iter().any(|column| column == *name))
        {
            // This fails, with the columns that there are.
            Points::from_table(device, &*file, [unknown])?;
        }
        columns.retain(|column| !left_out.contains(&column.as_str()));
        let points = Points::from_table(device, &*file, &columns)?;
        let weights = weight.map(|name| Points::from_table(device, &*file, [name])).transpose()?;
        if weights.as_ref().is_some_and(|weights| weights.dims() != 1) {
            bail!("the column of weights must hold one number in each row");
        }
        let weights = weights.map(|it| (0..it.rows()).map(|row| it.get(row, 0)).collect());
        Ok(Input { points, weights, columns: Some(columns) })
    }
}

fn is_npy(path: &Path) -> bool {
    let mut start = [0; 6];
    let read =
        path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    has_extension(path, "npy") || (read && start == *b"\x93NUMPY")
}

/// A matrix, or a vector as one column; or `None` if the file has another type than `T`.
fn read_as<T: ReadableElement + Clone>(path: &Path) -> anyhow::Result<Option<Array2<T>>> {
    let array = match ArrayD::<T>::read_npy(BufReader::new(File::open(path)?)) {
        Err(ReadNpyError::WrongDescriptor(_)) => return Ok(None),
        array => array?,
    };
    Ok(Some(match *array.shape() {
        [rows] => array.into_shape_clone((rows, 1))?,
        [_, _] => array.into_dimensionality()?,
        ref shape => bail!("its shape is {shape:?}, but points are rows of a matrix"),
    }))
}

fn read_npy(path: &Path) -> anyhow::Result<Points<'static>> {
    fn widened<T: ReadableElement + AsPrimitive<f64>>(
        path: &Path,
    ) -> anyhow::Result<Option<Points<'static>>> {
        Ok(read_as::<T>(path)?.map(|matrix| matrix.mapv(T::as_).into()))
    }
    // The reader allocates whatever the header asks for.
    let shape = Header::from_reader(&mut BufReader::new(File::open(path)?))?.shape;
    if shape.iter().fold(1_u64, |values, &len| values.saturating_mul(len as u64))
        > path.metadata()?.len()
    {
        bail!("it is too short for its shape, {shape:?}");
    }
    type Reader = fn(&Path) -> anyhow::Result<Option<Points<'static>>>;
    let readers: [Reader; _] = [
        |path| Ok(read_as::<f32>(path)?.map(Into::into)),
        |path| Ok(read_as::<f64>(path)?.map(Into::into)),
        widened::<i64>,
        widened::<i32>,
        widened::<i16>,
        widened::<i8>,
        widened::<u64>,
        widened::<u32>,
        widened::<u16>,
        widened::<u8>,
    ];
    let found = readers.iter().find_map(|read| read(path).transpose());
    found.context("it holds neither float32, float64 nor integers; convert it with astype")?
}
