//! The file of a clustering. `docs/clustering.md` describes it.

use std::io::{self, Write};
use std::sync::Arc;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use super::{Choice, Clustering};
use crate::cluster::boruvka::Link;
use crate::cluster::forest::{Forest, INFINITE, Reach};
use crate::cluster::frame::Frame;
use crate::cluster::real::Real;
use crate::cluster::space::{self, Space};
use crate::cluster::stored::Stored;
use crate::cluster::union_find::UnionFind;
use crate::{Error, Result};

const FORMAT: &str = "tilewise-clustering";
/// The two versions differ only in the type of their coordinates and distances.
const SINGLE: u32 = 1;
const DOUBLE: u32 = 2;
/// The items that are converted for one write.
const AT_ONCE: usize = 1 << 10;

#[derive(Deserialize)]
struct Identity {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    reach: Reach,
    choice: Choice,
    frame: Frame,
    rows: usize,
    points: usize,
    weightless: usize,
}

impl Clustering {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        match &self.forest.space {
            Stored::Single(space) => self.write_as(SINGLE, space, out),
            Stored::Double(space) => self.write_as(DOUBLE, space, out),
        }
    }

    fn write_as<T: Real>(
        &self,
        version: u32,
        space: &Space<T>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Forest { reach, frame, points, weightless, weights, cores, links, .. } = &*self.forest;
        let header = Header {
            format: FORMAT.into(),
            version,
            reach: *reach,
            choice: self.choice,
            frame: frame.clone(),
            rows: points.len(),
            points: space.len(),
            weightless: weightless.len(),
        };
        let mut checksum = crc32fast::Hasher::new();
        let mut put = |bytes: &[u8]| {
            checksum.update(bytes);
            out.write_all(bytes)
        };
        put(&serde_json::to_vec(&header)?)?;
        put(b"\n")?;
        use bytemuck::cast_slice as bytes;
        for part in [bytes(points), bytes(weightless), bytes(&space.rows), bytes(weights)] {
            put(part)?;
        }
        for cores in cores.chunks(AT_ONCE) {
            put(bytemuck::cast_slice(&Vec::from_iter(cores.iter().map(|&core| T::rounded(core)))))?;
        }
        for links in links.chunks(AT_ONCE) {
            put(bytemuck::cast_slice(&Vec::from_iter(
                links.iter().map(|link| link.convert::<T>()),
            )))?;
        }
        for points in
            (0..space.len()).step_by(AT_ONCE).map(|first| first..space.len().min(first + AT_ONCE))
        {
            put(bytes(&Vec::from_iter(points.flat_map(|point| space.point(point)))))?;
        }
        out.write_all(&checksum.finalize().to_le_bytes())
    }

    /// The content of its file, which has the points and the tree.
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

fn take<T: Pod>(bytes: &mut &[u8], len: usize) -> Result<Vec<T>, String> {
    let taken = len.checked_mul(size_of::<T>()).and_then(|len| bytes.split_off(..len));
    taken
        .map(bytemuck::pod_collect_to_vec)
        .ok_or_else(|| "it is shorter than its header says".into())
}

fn read(bytes: &[u8]) -> Result<Clustering, String> {
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    match serde_json::from_slice(line).ok().filter(|it: &Identity| it.format == FORMAT) {
        None => Err("it is not a saved clustering".into()),
        Some(Identity { version: SINGLE, .. }) => read_as::<f32>(bytes, line),
        Some(Identity { version: DOUBLE, .. }) => read_as::<f64>(bytes, line),
        Some(Identity { version, .. }) => Err(format!(
            "it has format version {version}, and this release reads versions {SINGLE} and {DOUBLE}"
        )),
    }
}

/// `line` is the header, with which `bytes` start.
fn read_as<T: Real>(bytes: &[u8], line: &[u8]) -> Result<Clustering, String>
where
    Stored: From<Space<T>>,
{
    let intact = bytes
        .split_last_chunk()
        .filter(|(content, sum)| crc32fast::hash(content).to_le_bytes() == **sum);
    let mut rest = intact
        .and_then(|(content, _)| content.get(line.len() + 1..))
        .ok_or("it is damaged or cut short")?;
    let Header { reach, choice, frame, rows, points: len, weightless, .. } =
        serde_json::from_slice(line).map_err(|error| error.to_string())?;
    reach.check().and(choice.check()).map_err(|error| error.to_string())?;

    let (dims, rest) = (frame.dims(), &mut rest);
    let (points, weightless, first_rows) =
        (take(rest, rows)?, take(rest, weightless)?, take(rest, len)?);
    let (weights, cores, links) =
        (take(rest, len)?, take::<T>(rest, len)?, take::<Link<T>>(rest, len.saturating_sub(1))?);
    let cores = cores.into_iter().map(T::widened).collect();
    let links = links.into_iter().map(Link::convert).collect();
    let placed: Vec<T> = take(rest, len.saturating_mul(dims))?;
    let coordinates = space::leaves(len, dims.max(1), |point, dim| {
        placed.get(point * dims + dim).copied().unwrap_or(T::nan())
    });
    let space = Space {
        dims,
        coordinates: coordinates.map_err(|error| error.to_string())?,
        rows: first_rows,
    };
    let forest =
        Forest { reach, frame, space: space.into(), points, weightless, weights, cores, links };
    match rest.is_empty() && is_sound::<T>(&forest) {
        true => Ok(Clustering::new(Arc::new(forest), choice)),
        false => Err("its parts do not fit together".into()),
    }
}

/// Whether nothing that is done with it can go out of bounds.
fn is_sound<T: Real>(
    Forest { reach, frame, space, points, weights, cores, links, .. }: &Forest,
) -> bool {
    let (len, mut sets) = (space.len(), UnionFind::new(space.len()));
    let is_length = |raw: &f64| raw.is_sign_positive() && *raw <= T::UNBOUNDED.widened();
    let joins = |&Link { weight, points: [a, b], .. }: &Link<f64>| {
        is_length(&weight) && (a.max(b) as usize) < len && sets.join(a, b)
    };
    len > 0
        && (1..=4096).contains(&space.dims())
        && frame.metric == reach.metric
        && (frame.given_dims() == frame.dims() || frame.dims() == 3)
        && frame.scale > 0.0
        && (0..len)
            .flat_map(|point| space.point(point))
            .all(|it| it.abs() < 2_f64.powi(T::TOP_EXPONENT + 10))
        && points.iter().all(|&point| (point as usize) < len || point >= INFINITE)
        && (0..).zip(space.rows()).all(|(point, &row)| points.get(row as usize) == Some(&point))
        && weights.iter().all(|weight| weight.is_finite() && *weight > 0.0)
        && cores.iter().all(is_length)
        && links.is_sorted_by_key(|link| link.weight)
        && links.iter().all(joins)
}
