//! Draws points as a scatter plot: a colour for each cluster, and grey for noise.

use std::io::{self, Write};
use std::path::Path;

use num_traits::AsPrimitive;

use crate::WrongCall;
use crate::tables::has_extension;

const SIDE: u32 = 1200;
const MARGIN: f64 = 30.0;
const NOISE: [f32; 3] = [190.0; 3];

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

pub fn check_name(path: &Path) -> anyhow::Result<()> {
    anyhow::ensure!(
        has_extension(path, "png"),
        WrongCall(format!("the picture is a PNG, which {} is not", path.display()))
    );
    Ok(())
}

/// A row without a place is left out.
pub fn write(places: &[Option<[f64; 2]>], labels: &[i64], out: &mut dyn Write) -> io::Result<()> {
    let places = places.iter().copied().zip(labels);
    let mut places: Vec<_> = places.filter_map(|(place, &label)| Some((place?, label))).collect();
    // Noise goes underneath.
    places.sort_by_key(|it| it.1 >= 0);
    let ranges = [0, 1].map(|axis| {
        places.iter().fold([f64::MAX, f64::MIN], |[low, high], (it, _)| {
            [low.min(it[axis]), high.max(it[axis])]
        })
    });
    // Both axes have one scale, since distances made the clusters.
    let span = ranges.iter().map(|[low, high]| high - low).fold(1e-300, f64::max);
    let (side, scale) = (SIDE as usize, (f64::from(SIDE) - 2.0 * MARGIN) / span);
    let radius = (250.0 / (places.len() as f64).sqrt()).clamp(0.7, 6.0);

    let mut pixels = vec![[255.0_f32; 3]; side * side];
    for (place, label) in places {
        let [x, y] =
            [0, 1].map(|axis| (place[axis] - ranges[axis][0].midpoint(ranges[axis][1])) * scale);
        let (x, y) = (f64::from(SIDE / 2) + x, f64::from(SIDE / 2) - y);
        let paint = if label < 0 { NOISE } else { colour(label) };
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
