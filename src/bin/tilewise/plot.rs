//! Draws a clustering as a scatter plot: a colour for each cluster, and grey for noise.

use std::io::{self, Write};

use num_traits::AsPrimitive;
use rayon::prelude::*;
use tilewise::ndarray::{Array1, Array2, Axis};
use tilewise::{Clustering, Points};

const SIDE: u32 = 1200;
const MARGIN: f64 = 30.0;
/// The most numbers that the principal components are found from.
const SAMPLE_VALUES: usize = 1 << 22;
const NOISE: [f32; 3] = [190.0; 3];

/// The two directions in which a sample of the rows varies most, by power iteration.
fn principal_components(points: &Points<'_>, rows: &[usize]) -> [Array1<f64>; 2] {
    let (dims, step) = (points.dims(), (rows.len() * points.dims()).div_ceil(SAMPLE_VALUES));
    let mut sample = Array2::from_shape_fn((rows.len().div_ceil(step), dims), |(at, dim)| {
        points.get(rows[at * step], dim)
    });
    sample -= &sample.mean_axis(Axis(0)).unwrap_or_default();
    sample /= sample.fold(f64::MIN_POSITIVE, |most, it| most.max(it.abs()));
    [1.0, 2.0].map(|start: f64| {
        let mut direction = Array1::from_shape_fn(dims, |dim| (start * (dim + 1) as f64).sin());
        for _ in 0..50 {
            let along = sample.dot(&direction);
            direction.fill(0.0);
            sample
                .rows()
                .into_iter()
                .zip(along)
                .for_each(|(row, along)| direction.scaled_add(along, &row));
            direction /= direction.dot(&direction).sqrt().max(f64::MIN_POSITIVE);
        }
        for mut row in sample.rows_mut() {
            let along = row.dot(&direction);
            row.scaled_add(-along, &direction);
        }
        direction
    })
}

/// Where each of the rows lies in the plane.
fn project(points: &Points<'_>, rows: &[usize]) -> Vec<[f64; 2]> {
    let at = |row, dim| if dim < points.dims() { points.get(row, dim) } else { 0.0 };
    if points.dims() <= 2 {
        return rows.iter().map(|&row| [at(row, 0), at(row, 1)]).collect();
    }
    let axes = principal_components(points, rows);
    let along = |row, axis: &Array1<f64>| {
        axis.iter().enumerate().map(|(dim, share)| share * at(row, dim)).sum()
    };
    rows.par_iter().map(|&row| [along(row, &axes[0]), along(row, &axes[1])]).collect()
}

/// Hues a golden angle apart, so that clusters with near numbers differ most.
fn colour(label: i64) -> [f32; 3] {
    let (hue, brightness) = (label as f64 * 2.399_963, 105.0 + 27.0 * ((label + 1) % 3) as f64);
    [4.0, 2.0, 0.0].map(|phase: f64| {
        (brightness + 95.0 * (hue + phase * std::f64::consts::FRAC_PI_3).cos()).as_()
    })
}

pub fn css_colour(label: i64) -> String {
    let [red, green, blue] = colour(label).map(f32::round);
    format!("rgb({red},{green},{blue})")
}

pub fn write(points: &Points<'_>, clustering: &Clustering, out: &mut dyn Write) -> io::Result<()> {
    let labels = clustering.labels();
    let mut rows: Vec<_> =
        (0..labels.len()).filter(|&row| labels[row] >= Clustering::NOISE).collect();
    // Noise goes underneath.
    rows.sort_by_key(|&row| labels[row] >= 0);
    let places = project(points, &rows);
    let ranges = [0, 1].map(|axis| {
        places
            .iter()
            .fold([f64::MAX, f64::MIN], |[low, high], it| [low.min(it[axis]), high.max(it[axis])])
    });
    // Both axes have one scale, since distances made the clusters.
    let span = ranges.iter().map(|[low, high]| high - low).fold(1e-300, f64::max);
    let (side, scale) = (SIDE as usize, (f64::from(SIDE) - 2.0 * MARGIN) / span);
    let radius = (250.0 / (rows.len() as f64).sqrt()).clamp(0.7, 6.0);

    let mut pixels = vec![[255.0_f32; 3]; side * side];
    for (&row, place) in rows.iter().zip(places) {
        let [x, y] =
            [0, 1].map(|axis| (place[axis] - ranges[axis][0].midpoint(ranges[axis][1])) * scale);
        let (x, y) = (f64::from(SIDE / 2) + x, f64::from(SIDE / 2) - y);
        let paint = if labels[row] < 0 { NOISE } else { colour(labels[row]) };
        let around = |centre: f64| (centre - radius).as_()..side.min((centre + radius + 2.0).as_());
        for (line, column) in
            around(y).flat_map(|line: usize| around(x).map(move |column| (line, column)))
        {
            let cover: f32 =
                (radius + 0.5 - (column as f64 - x).hypot(line as f64 - y)).clamp(0.0, 0.85).as_();
            pixels[line * side + column]
                .iter_mut()
                .zip(paint)
                .for_each(|(pixel, paint)| *pixel += cover * (paint - *pixel));
        }
    }
    let mut encoder = png::Encoder::new(out, SIDE, SIDE);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&Vec::from_iter(
        pixels.as_flattened().iter().map(|it| -> u8 { it.round().as_() }),
    ))?;
    Ok(writer.finish()?)
}
