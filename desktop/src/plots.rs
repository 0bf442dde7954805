//! Draws loss curves, and clusters with their legend.

use std::collections::BTreeMap;

use eframe::egui::ecolor::Hsva;
use eframe::egui::{Color32, Grid, Label, PopupAnchor, Role, Sense, Tooltip, Ui, WidgetInfo, vec2};
use egui_plot::{Line, LineStyle, MarkerShape, Plot, PlotResponse, Points};
use tilewise::explore::rounded;

use crate::background::Live;
use crate::jobs::Clusters;

const CURVE_POINTS: usize = 2000;
/// The most points that are drawn.
const DOTS: usize = 30_000;
/// The most clusters that the legend names.
const LISTED: usize = 24;
/// How near the pointer has to be to a dot, in points of the screen.
const REACH: f32 = 16.0;
const LEAST_HEIGHT: f32 = 240.0;

/// Down to the bottom of the window, if that leaves enough.
fn height(ui: &Ui) -> f32 {
    (ui.available_height() - 4.0).max(LEAST_HEIGHT)
}

/// A swatch and its text stay on one line.
fn legend(ui: &mut Ui, entries: impl Iterator<Item = (Color32, String)>) {
    ui.horizontal_wrapped(|ui| {
        for (colour, text) in entries {
            let font = eframe::egui::TextStyle::Body.resolve(ui.style());
            let width = ui.painter().layout_no_wrap(text.clone(), font, colour).size().x;
            if ui.available_size_before_wrap().x < width + 30.0 {
                ui.end_row();
            }
            let swatch = ui.allocate_exact_size(vec2(10.0, 10.0), Sense::hover()).0;
            ui.painter().rect_filled(swatch, 2.0, colour);
            ui.add(Label::new(text).extend());
        }
    });
}

/// `run` tells one job's plot from the next, so that each starts with all in view.
pub fn curves(ui: &mut Ui, run: u64, live: &Live) {
    let styles = [
        ("Training rows", Color32::from_rgb(70, 140, 240), LineStyle::Solid),
        ("Held-out rows", Color32::from_rgb(225, 125, 30), LineStyle::dashed_loose()),
    ];
    let curves = || styles.iter().zip(&live.curves).filter(|it| !it.1.is_empty());
    ui.strong(format!("Loss ({})", live.loss_name));
    let entry = |(&(name, colour, _), curve): (&(&str, _, _), &Vec<[f64; 2]>)| {
        (colour, format!("{name}: {}", rounded(curve[curve.len() - 1][1])))
    };
    legend(ui, curves().map(entry));
    let plot = Plot::new(("loss", run)).x_axis_label("round").include_y(0.0);
    plot.height(height(ui)).allow_scroll(false).show(ui, |plot| {
        for (&(name, colour, style), curve) in curves() {
            let points = curve.iter().copied().rev().step_by(curve.len().div_ceil(CURVE_POINTS));
            plot.line(
                Line::new(name, Vec::from_iter(points)).color(colour).style(style).width(2.0),
            );
        }
    });
}

/// Hues are a golden angle apart, and noise is grey.
fn colour(label: i64) -> Color32 {
    let hue = (label as f32 * 0.618_034).fract();
    if label < 0 { Color32::GRAY } else { Hsva::new(hue, 0.9, 0.6, 1.0).into() }
}

fn name(label: i64) -> String {
    if label < 0 { "Noise".into() } else { format!("Cluster {label}") }
}

/// The rows that are drawn, and their places.
fn dots(clusters: &Clusters) -> impl Iterator<Item = (usize, [f64; 2])> {
    let places = &clusters.scatter.places;
    let rows = places.iter().enumerate().step_by(places.len().div_ceil(DOTS).max(1));
    rows.filter_map(|(row, place)| Some((row, (*place)?)))
}

pub fn scatter(ui: &mut Ui, run: u64, clusters: &Clusters) {
    let Clusters { scatter, clustering, sizes, noise } = clusters;
    let (listed, others) = sizes.split_at(sizes.len().min(LISTED));
    let entry = |&(label, rows): &(i64, usize)| (colour(label), format!("{}: {rows}", name(label)));
    let rest = format!("{} smaller: {}", others.len(), others.iter().map(|it| it.1).sum::<usize>());
    let rest = (!others.is_empty()).then_some((Color32::TRANSPARENT, rest));
    legend(ui, listed.iter().map(entry).chain(rest).chain([entry(&(-1, *noise))]));
    if let left_out @ 1.. =
        scatter.places.len() - noise - sizes.iter().map(|it| it.1).sum::<usize>()
    {
        ui.label(format!("{left_out} row(s) with a missing or infinite value are left out."));
    }
    if scatter.is_map {
        ui.label("This is a UMAP map: it keeps near rows near, and its axes have no units.");
    }

    let mut by_label = BTreeMap::<i64, Vec<_>>::new();
    for (row, place) in dots(clusters) {
        by_label.entry(clustering.labels()[row]).or_default().push(place);
    }
    let radius = (200.0 / (scatter.places.len() as f32).sqrt()).clamp(1.2, 4.0);
    let [across, upward] = &scatter.axes;
    let plot = Plot::new(("points", run)).height(height(ui)).show_x(false).show_y(false);
    let plot = plot.x_axis_label(across).y_axis_label(upward).show_axes([true, !upward.is_empty()]);
    let plot = if scatter.is_to_scale { plot.data_aspect(1.0) } else { plot };
    let shown = plot.show(ui, |plot| {
        for (label, places) in by_label {
            let points = Points::new(name(label), places).color(colour(label));
            plot.points(points.radius(radius).shape(MarkerShape::Square));
        }
    });
    shown.response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "The scatter"));
    show_pointed_row(ui, &shown, clusters);
}

fn show_pointed_row(ui: &Ui, plot: &PlotResponse<()>, clusters: &Clusters) {
    let Some(pointer) = plot.response.hover_pos() else { return };
    let distance =
        |place: [f64; 2]| plot.transform.position_from_point(&place.into()).distance(pointer);
    let near = dots(clusters).map(|(row, place)| (row, distance(place))).filter(|it| it.1 < REACH);
    let Some((row, _)) = near.min_by(|a, b| a.1.total_cmp(&b.1)) else { return };
    let heading = [format!("Row {}", row + 1), name(clusters.clustering.labels()[row])];
    let tip = Tooltip::always_open(
        ui.ctx().clone(),
        ui.layer_id(),
        plot.response.id,
        PopupAnchor::Pointer,
    );
    tip.gap(12.0).show(|ui| {
        Grid::new("row").show(ui, |ui| {
            for [column, cell] in [heading].into_iter().chain(clusters.scatter.row(row)) {
                let id = ui.label(column).id;
                ui.strong(cell).labelled_by(id);
                ui.end_row();
            }
        });
    });
}
