//! Lays points out in the plane for drawing, and finds their principal components.

use ndarray::Array2;
use rayon::prelude::*;

use super::{Metric, Points, Umap};
use crate::{Device, Result, random};

/// The most numbers that the principal components are found from.
const SAMPLE_VALUES: usize = 1 << 19;
const ITERATIONS: u32 = 30;

impl Points<'_> {
    /// Where to draw each point: at its own coordinates if it has up to two, or else along the first
    /// two principal components. `None` for a point with a NaN or an infinity.
    pub fn in_the_plane(&self) -> Vec<Option<[f64; 2]>> {
        let (finite, mut places) = (self.finite_rows(|_| true), vec![None; self.rows()]);
        let axes =
            (self.dims() > 2 && !finite.is_empty()).then(|| Axes::of(self, &finite, 2, false));
        let place = |scratch: &mut Vec<f64>, &row: &u32| {
            let (mut place, row) = ([0.0; 2], row as usize);
            match &axes {
                Some(axes) => place
                    .iter_mut()
                    .zip(axes.along(self, row, scratch))
                    .for_each(|(to, it)| *to = it * axes.unit),
                None => (0..self.dims()).for_each(|dim| place[dim] = self.get(row, dim)),
            }
            place
        };
        let found: Vec<_> = finite.par_iter().map_init(Vec::new, place).collect();
        finite.iter().zip(found).for_each(|(&row, place)| places[row as usize] = Some(place));
        places
    }

    /// The same, but points of more than two dimensions lie on a [`Umap`] by this `metric`, which keeps clusters apart.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn on_a_map(&self, device: &Device, metric: Metric) -> Result<Vec<Option<[f64; 2]>>> {
        crate::device::block_on(self.on_a_map_async(device, metric))
    }

    /// The async twin of [`Self::on_a_map`].
    pub async fn on_a_map_async(
        &self,
        device: &Device,
        metric: Metric,
    ) -> Result<Vec<Option<[f64; 2]>>> {
        let finite = device.threads().run(|| self.finite_rows(|_| true));
        if self.dims() <= 2 || finite.is_empty() {
            return Ok(device.threads().run(|| self.in_the_plane()));
        }
        let some = (finite.len() < self.rows()).then(|| self.select(&finite)).transpose()?;
        let points = some.as_ref().map_or_else(|| Points::from(self), Points::from);
        let found: Array2<f32> = Umap::new().metric(metric).places_async(device, points).await?;
        let mut places = vec![None; self.rows()];
        for (&row, place) in finite.iter().zip(found.rows()) {
            places[row as usize] = Some([place[0], place[1]].map(f64::from));
        }
        Ok(places)
    }
}

/// The directions in which a sample of some points varies most.
pub(super) struct Axes {
    directions: Vec<Vec<f64>>,
    mean: Vec<f64>,
    /// The sample's greatest distance from its mean along any dimension.
    unit: f64,
    /// Whether a point is first scaled to length 1.
    normalizes: bool,
}

/// Summed in one order, in lanes that vectorise.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, rest_a), (b, rest_b), mut sums) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    a.iter().zip(b).for_each(|(a, b)| (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]));
    sums.into_iter().chain(rest_a.iter().zip(rest_b).map(|(a, b)| a * b)).sum()
}

fn add_scaled(to: &mut [f64], factor: f64, other: &[f64]) {
    to.iter_mut().zip(other).for_each(|(to, it)| *to += factor * it);
}

fn normalize(values: &mut [f64]) {
    let most = values.iter().fold(f64::MIN_POSITIVE, |most, it| most.max(it.abs()));
    values.iter_mut().for_each(|it| *it /= most);
    let length = dot(values, values).sqrt().max(f64::MIN_POSITIVE);
    values.iter_mut().for_each(|it| *it /= length);
}

impl Axes {
    /// The first `count` for some `rows`, which are finite, by power iteration.
    pub fn of(points: &Points<'_>, rows: &[u32], count: usize, normalizes: bool) -> Self {
        let (dims, step) = (points.dims(), (rows.len() * points.dims()).div_ceil(SAMPLE_VALUES));
        let mut axes =
            Self { directions: Vec::new(), mean: vec![0.0; dims], unit: 1.0, normalizes };
        let (mut sample, mut mean) = (vec![0.0; rows.len().div_ceil(step) * dims], vec![0.0; dims]);
        for (values, &row) in sample.chunks_mut(dims).zip(rows.iter().step_by(step)) {
            axes.read(points, row as usize, values);
            add_scaled(&mut mean, 1.0 / rows.len().div_ceil(step) as f64, values);
        }
        sample.chunks_mut(dims).for_each(|values| add_scaled(values, -1.0, &mean));
        (axes.mean, axes.unit) =
            (mean, sample.iter().fold(f64::MIN_POSITIVE, |most, it| most.max(it.abs())));
        sample.iter_mut().for_each(|it| *it /= axes.unit);
        for axis in 0..count {
            let start = |dim| {
                f64::from(random::for_row(random::key(0, axis as u64), dim))
                    - f64::from(1_u32 << 31)
            };
            let mut direction = Vec::from_iter((0..dims as u64).map(start));
            for _ in 0..ITERATIONS {
                let mut next = vec![0.0; dims];
                sample
                    .chunks(dims)
                    .for_each(|values| add_scaled(&mut next, dot(values, &direction), values));
                normalize(&mut next);
                direction = next;
            }
            sample
                .chunks_mut(dims)
                .for_each(|values| add_scaled(values, -dot(values, &direction), &direction));
            axes.directions.push(direction);
        }
        axes
    }

    fn read(&self, points: &Points<'_>, row: usize, values: &mut [f64]) {
        points.copy_row(row, values);
        if self.normalizes {
            add_scaled(values, 1.0, &points.origins);
            normalize(values);
        }
    }

    /// A row's coordinate along each, in the sample's unit.
    pub fn along<'a>(
        &'a self,
        points: &Points<'_>,
        row: usize,
        scratch: &'a mut Vec<f64>,
    ) -> impl Iterator<Item = f64> + use<'a> {
        scratch.resize(points.dims(), 0.0);
        self.read(points, row, scratch);
        add_scaled(scratch, -1.0, &self.mean);
        self.directions.iter().map(|it| (dot(scratch, it) / self.unit).clamp(-1e30, 1e30))
    }
}
