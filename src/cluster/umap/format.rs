//! The file of a map. `docs/clustering.md` describes it.

use std::io::{self, Write};

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Embedding, Umap};
use crate::Result;
use crate::cluster::Points;
use crate::cluster::saved::{self, Body, Writer};

const FORMAT: &str = "tilewise-map";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    settings: Umap,
    rows: usize,
    columns: usize,
    is_double: bool,
    origins: Vec<f64>,
    column_names: Vec<String>,
}

impl Embedding {
    /// Its settings and its shape as JSON, which is the first line of its file.
    pub fn describe(&self) -> String {
        serde_json::to_string(&self.header()).expect("it holds no map")
    }

    fn header(&self) -> Header {
        let Self { settings, points, column_names, .. } = self;
        Header {
            format: FORMAT.into(),
            version: VERSION,
            settings: *settings,
            rows: points.rows(),
            columns: points.dims(),
            is_double: points.is_double(),
            origins: points.origins.clone(),
            column_names: column_names.clone(),
        }
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = Writer::start(out, &self.header())?;
        out.put(self.places.as_slice().expect("it lies row after row"))?;
        out.put(self.points.bytes().expect("a map has its own copy"))?;
        out.finish()
    }

    /// The content of its file, which has the points and their places.
    pub fn to_bytes(&self) -> Vec<u8> {
        saved::to_bytes(|out| self.write(out))
    }

    /// Reads what [`Self::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        saved::from_bytes(bytes, read)
    }

    /// Writes its file. If that fails, a file that was there stays as it was.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
        crate::data::write_atomically(path, |out| self.write(out))
    }

    /// Reads what [`Self::save`] wrote.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn load(path: impl AsRef<std::path::Path>) -> Result<Self> {
        saved::load(path.as_ref(), read)
    }
}

fn take<T: bytemuck::Pod>(body: &mut Body<'_>, shape: (usize, usize)) -> Option<Array2<T>> {
    Array2::from_shape_vec(shape, body.take(shape.0.checked_mul(shape.1)?).ok()?).ok()
}

fn read(bytes: &[u8]) -> Result<Embedding, String> {
    let (header, mut rest) = saved::open(bytes, FORMAT, VERSION)?;
    let Header { settings, rows, columns, is_double, origins, column_names, .. } = header;
    settings.check().map_err(|error| error.to_string())?;
    let places = take::<f32>(&mut rest, (rows, settings.dimensions));
    let points = match is_double {
        true => take::<f64>(&mut rest, (rows, columns)).map(Points::from),
        false => take::<f32>(&mut rest, (rows, columns)).map(Points::from),
    };
    let is_sound = |(places, points): &(Array2<f32>, Points<'_>)| {
        rows > 0
            && rest.is_empty()
            && [0, columns].contains(&origins.len())
            && places.iter().all(|it| it.abs() < 1e18)
            && points.all_rows("points").is_ok()
    };
    let (places, points) =
        places.zip(points).filter(is_sound).ok_or("its parts do not fit together")?;
    Ok(Embedding { settings, points: Points { origins, ..points }, places, column_names })
}
