//! The file of a clustering. `docs/clustering.md` describes it.

use std::io::{self, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Choice, Clustering};
use crate::Result;
use crate::cluster::boruvka::Link;
use crate::cluster::forest::{Forest, INFINITE, Reach};
use crate::cluster::frame::Frame;
use crate::cluster::real::Real;
use crate::cluster::saved::{self, Body, Writer};
use crate::cluster::space::{self, Space};
use crate::cluster::stored::Stored;
use crate::cluster::union_find::UnionFind;

const FORMAT: &str = "tilewise-clustering";
/// The two versions differ only in the type of their coordinates and distances.
const SINGLE: u32 = 1;
const DOUBLE: u32 = 2;
/// The items that are converted for one write.
const AT_ONCE: usize = 1 << 10;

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
        let mut out = Writer::start(out, &header)?;
        out.put(points)?;
        out.put(weightless)?;
        out.put(&space.rows)?;
        out.put(weights)?;
        for cores in cores.chunks(AT_ONCE) {
            out.put(&Vec::from_iter(cores.iter().map(|&core| T::rounded(core))))?;
        }
        for links in links.chunks(AT_ONCE) {
            out.put(&Vec::from_iter(links.iter().map(|link| link.convert::<T>())))?;
        }
        for first in (0..space.len()).step_by(AT_ONCE) {
            let points = first..space.len().min(first + AT_ONCE);
            out.put(&Vec::from_iter(points.flat_map(|point| space.point(point))))?;
        }
        out.finish()
    }

    /// The content of its file, which has the points and the tree.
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

fn read(bytes: &[u8]) -> Result<Clustering, String> {
    match saved::open(bytes, FORMAT, DOUBLE)? {
        (header @ Header { version: SINGLE, .. }, body) => read_as::<f32>(header, body),
        (header, body) => read_as::<f64>(header, body),
    }
}

fn read_as<T: Real>(header: Header, mut rest: Body<'_>) -> Result<Clustering, String>
where
    Stored: From<Space<T>>,
{
    let Header { reach, choice, frame, rows, points: len, weightless, .. } = header;
    reach.check().and(choice.check()).map_err(|error| error.to_string())?;

    let dims = frame.dims();
    let (points, weightless, first_rows) =
        (rest.take(rows)?, rest.take(weightless)?, rest.take(len)?);
    let (weights, cores, links) =
        (rest.take(len)?, rest.take::<T>(len)?, rest.take::<Link<T>>(len.saturating_sub(1))?);
    let cores = cores.into_iter().map(T::widened).collect();
    let links = links.into_iter().map(Link::convert).collect();
    let placed: Vec<T> = rest.take(len.saturating_mul(dims))?;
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
