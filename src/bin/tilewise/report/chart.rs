//! Scales, axes and bars in SVG.

use maud::{Markup, html};
use num_traits::AsPrimitive;

pub const WIDTH: f64 = 560.0;
/// Okabe and Ito's colours, which stay apart for colour-blind readers.
pub const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
pub const GREY: &str = "#aab2bd";
/// The room for names to the left of rows, and a row's height.
pub const NAMES: f64 = 185.0;
pub const ROW: f64 = 22.0;
const NAME_CHARACTERS: usize = 26;

/// From values to places in a picture.
#[derive(Clone, Copy)]
pub struct Scale {
    values: [f64; 2],
    pub places: [f64; 2],
    /// The values are logarithms to the base 10, and are labelled as what they stand for.
    is_logarithmic: bool,
}

impl Scale {
    /// Over the finite ones of `values`.
    pub fn new(values: impl IntoIterator<Item = f64>, places: [f64; 2]) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let [low, high] =
            finite.fold([f64::MAX, f64::MIN], |[low, high], it| [low.min(it), high.max(it)]);
        let least_span = 1e-6 * low.abs().max(high.abs());
        let values = match high - low {
            _ if low > high => [0.0, 1.0],
            span if span > least_span => [low, high],
            _ => [low - least_span.max(0.5), high + least_span.max(0.5)],
        };
        Self { values, places, is_logarithmic: false }
    }

    pub fn logarithmic(self) -> Self {
        Self { is_logarithmic: true, ..self }
    }

    /// To a tenth, which keeps the page small.
    pub fn at(&self, value: f64) -> f64 {
        let ([low, high], [start, end]) = (self.values, self.places);
        let share = ((value - low) / (high - low)).clamp(0.0, 1.0);
        tenth(start + share * (end - start))
    }

    /// Round values, with their places and labels.
    fn ticks(&self) -> Vec<(f64, String)> {
        let [low, high] = self.values;
        if !self.is_logarithmic {
            return round_values(low, high).map(|(it, label)| (self.at(it), label)).collect();
        }
        if high - low < 0.8 {
            let ticks = round_values(10_f64.powf(low), 10_f64.powf(high));
            return ticks.map(|(it, label)| (self.at(it.log10()), label)).collect();
        }
        let factors: &[f64] = if high - low < 2.5 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let [first, last]: [i32; 2] = [low, high].map(|it| it.floor().as_());
        let powers = (first..=last).step_by(((high - low) / 8.0).ceil().as_());
        let values = powers.flat_map(|power| factors.iter().map(move |it| it * 10_f64.powi(power)));
        let inside = values.filter(|it| (low..=high).contains(&it.log10()));
        inside.map(|it| (self.at(it.log10()), label(it, it))).collect()
    }

    /// As the horizontal axis, with rules between two heights.
    pub fn across(&self, title: &str, [bottom, top]: [f64; 2]) -> Markup {
        html! {
            @for (x, label) in self.ticks() {
                line class=(rule(&label)) x1=(x) x2=(x) y1=(top) y2=(bottom) {}
                text x=(x) y=(bottom + 16.0) text-anchor="middle" { (label) }
            }
            text x=(self.places[0].midpoint(self.places[1])) y=(bottom + 35.0) text-anchor="middle" { (title) }
        }
    }

    /// As the vertical axis.
    pub fn upward(&self, title: &str, [left, right]: [f64; 2]) -> Markup {
        let middle = self.places[0].midpoint(self.places[1]);
        html! {
            @for (y, label) in self.ticks() {
                line class=(rule(&label)) x1=(left) x2=(right) y1=(y) y2=(y) {}
                text x=(left - 6.0) y=(y + 4.0) text-anchor="end" { (label) }
            }
            text transform={"translate(12 " (middle) ") rotate(-90)"} text-anchor="middle" { (title) }
        }
    }
}

fn rule(label: &str) -> &'static str {
    if label == "0" { "zero" } else { "rule" }
}

pub fn tenth(value: f64) -> f64 {
    (10.0 * value).round() / 10.0
}

fn round_values(low: f64, high: f64) -> impl Iterator<Item = (f64, String)> {
    let power = 10_f64.powf(((high - low) / 6.0).log10().floor());
    let fits = |step: &f64| (high - low) / step <= 7.0;
    let step = [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(fits).unwrap_or(10.0 * power);
    let values = (0..8).map(move |place| ((low / step).ceil() + f64::from(place)) * step);
    values.filter(move |&it| it <= high + step / 1e6).map(move |it| (it, label(it, step)))
}

/// With the digits that tell it from a value `step` away.
fn label(value: f64, step: f64) -> String {
    let place = |it: f64| (it.abs().log10() + 1e-9).floor();
    match value.abs() {
        0.0 => "0".into(),
        1e-4..1e6 => format!("{value:.*}", (-place(step)).as_()),
        _ => format!("{value:.*e}", (place(value) - place(step)).as_()),
    }
}

pub fn picture(description: &str, height: f64, content: Markup) -> Markup {
    html! { svg viewBox={"0 0 " (WIDTH) " " (height)} role="img" aria-label=(description) { (content) } }
}

/// Two axes, and the room between them.
pub struct Plane {
    pub x: Scale,
    pub y: Scale,
}

impl Plane {
    const HEIGHT: f64 = 320.0;

    pub fn over(points: impl Iterator<Item = [f64; 2]> + Clone) -> Self {
        let x = Scale::new(points.clone().map(|it| it[0]), [72.0, WIDTH - 24.0]);
        Self { x, y: Scale::new(points.map(|it| it[1]), [Self::HEIGHT - 44.0, 10.0]) }
    }

    pub fn draw(&self, [across, upward]: [&str; 2], content: Markup) -> Markup {
        let axes =
            html! { (self.x.across(across, self.y.places)) (self.y.upward(upward, self.x.places)) };
        picture(&format!("{upward} by {across}"), Self::HEIGHT, html! { (axes) (content) })
    }
}

/// Round dots of one colour, as one path.
pub fn dots(places: impl Iterator<Item = [f64; 2]>, colour: &str) -> Markup {
    html! {
        path d={ @for [x, y] in places { "M" (x) " " (y) "h0" } }
            stroke=(colour) stroke-width="3.5" stroke-linecap="round" stroke-opacity="0.65" {}
    }
}

/// To the left of a row. A long one is whole in its tooltip.
pub fn name(name: &str, middle: f64) -> Markup {
    let end = name.char_indices().nth(NAME_CHARACTERS).map(|it| it.0);
    html! {
        text.name x=(NAMES - 8.0) y=(middle + 4.0) text-anchor="end" {
            title { (name) }
            (&name[..end.unwrap_or(name.len())]) @if end.is_some() { "…" }
        }
    }
}

pub struct Bar {
    pub name: String,
    pub value: f64,
    pub label: String,
    pub colour: String,
}

pub fn bars(description: &str, bars: &[Bar]) -> Markup {
    let longest = bars.iter().map(|bar| bar.value).fold(f64::MIN_POSITIVE, f64::max);
    let row = |(place, bar): (usize, &Bar)| {
        let middle = (place as f64 + 0.5) * ROW;
        let length = tenth(bar.value.max(0.0) / longest * (WIDTH - NAMES - 85.0));
        html! {
            (name(&bar.name, middle))
            rect x=(NAMES) y=(middle - 8.0) width=(length) height="16" rx="2" fill=(bar.colour) {}
            text x=(NAMES + length + 6.0) y=(middle + 4.0) { (bar.label) }
        }
    };
    let rows = html! { @for bar in bars.iter().enumerate() { (row(bar)) } };
    picture(description, bars.len() as f64 * ROW, rows)
}

/// Takes names and their colours.
pub fn legend<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Markup {
    html! { ul.legend { @for (name, colour) in entries { li { span style={"background:" (colour)} {} (name) } } } }
}

/// The places of the `most` largest values, the largest first.
pub fn largest(values: &[f64], most: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order.truncate(most);
    order
}
