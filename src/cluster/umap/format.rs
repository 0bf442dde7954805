//! The file of a map. `docs/clustering.md` describes it.

use std::io::{self, Write};

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Embedding, Umap};
use crate::cluster::Points;
use crate::{Error, Result};

const FORMAT: &str = "tilewise-map";
const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Identity {
    format: String,
    version: u32,
}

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
        let Self { settings, points, column_names, .. } = self;
        let header = Header {
            format: FORMAT.into(),
            version: VERSION,
            settings: *settings,
            rows: points.rows(),
            columns: points.dims(),
            is_double: points.is_double(),
            origins: points.origins.clone(),
            column_names: column_names.clone(),
        };
        serde_json::to_string(&header).expect("it holds no map")
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (Self { points, places, .. }, header, mut checksum) =
            (self, self.describe(), crc32fast::Hasher::new());
        let places = bytemuck::cast_slice(places.as_slice().expect("it lies row after row"));
        for part in
            [header.as_bytes(), b"\n", places, points.bytes().expect("a map has its own copy")]
        {
            checksum.update(part);
            out.write_all(part)?;
        }
        out.write_all(&checksum.finalize().to_le_bytes())
    }

    /// The content of its file, which has the points and their places.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes).expect("a Vec takes all that is written");
        bytes
    }

    /// Reads what [`Self::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        read(bytes).map_err(|reason| Error::Format { name: "the data".into(), reason })
    }

    /// Writes its file. If that fails, a file that was there stays as it was.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
        crate::data::write_atomically(path, |out| self.write(out))
    }

    /// Reads what [`Self::save`] wrote.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn load(path: impl AsRef<std::path::Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = crate::file::read_saved(path).map_err(Error::io(path))?;
        read(&bytes).map_err(|reason| Error::Format { name: path.display().to_string(), reason })
    }
}

fn take<T: bytemuck::Pod>(bytes: &mut &[u8], shape: (usize, usize)) -> Option<Array2<T>> {
    let taken = bytes.split_off(..shape.0.checked_mul(shape.1)?.checked_mul(size_of::<T>())?)?;
    Array2::from_shape_vec(shape, bytemuck::pod_collect_to_vec(taken)).ok()
}

fn read(bytes: &[u8]) -> Result<Embedding, String> {
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    match serde_json::from_slice(line).ok().filter(|it: &Identity| it.format == FORMAT) {
        None => return Err("it is not a saved map".into()),
        Some(Identity { version: VERSION, .. }) => {}
        Some(Identity { version, .. }) => {
            return Err(format!(
                "it has format version {version}, and this release reads version {VERSION}"
            ));
        }
    }
    let intact = bytes
        .split_last_chunk()
        .filter(|(content, sum)| crc32fast::hash(content).to_le_bytes() == **sum);
    let mut rest =
        intact.and_then(|it| it.0.get(line.len() + 1..)).ok_or("it is damaged or cut short")?;
    let Header { settings, rows, columns, is_double, origins, column_names, .. } =
        serde_json::from_slice(line).map_err(|error| error.to_string())?;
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
