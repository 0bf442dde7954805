//! Draws what a job has found so far.

use std::collections::BTreeMap;

use eframe::egui::ecolor::Hsva;
use eframe::egui::{Color32, Grid, ProgressBar, Ui};
use egui_plot::{Line, MarkerShape, Plot, Points};

use crate::background::{Dot, Live};
use crate::jobs::Product;

const FEATURES: usize = 8;
const CURVE_POINTS: usize = 2000;

/// `run` tells one job's plot from the next, so that each starts with all in view.
pub fn show(ui: &mut Ui, run: u64, live: &Live, result: Option<&Product>) {
    if let Some(Product::Model(_, shares)) = result {
        ui.strong("Share of the gain");
        Grid::new("importances").show(ui, |ui| {
            for (name, share) in shares.iter().take(FEATURES) {
                ui.label(name);
                ui.add(ProgressBar::new(*share as f32).desired_width(360.0).desired_height(10.0));
                ui.label(format!("{:.1}%", 100.0 * share));
                ui.end_row();
            }
        });
        ui.add_space(8.0);
    }
    if !live.losses.is_empty() {
        let step = live.losses.len().div_ceil(CURVE_POINTS);
        let curve = Vec::from_iter(live.losses.iter().copied().rev().step_by(step));
        let plot = Plot::new(("loss", run)).x_axis_label("round").include_y(0.0);
        plot.y_axis_label(format!("training {}", live.loss_name))
            .show(ui, |plot| plot.line(Line::new(&live.loss_name, curve).width(2.0)));
    } else if !live.dots.is_empty() {
        let labels = if let Some(Product::Clusters(it)) = result { it.labels() } else { &[] };
        scatter(ui, run, &live.dots, labels);
    }
}

/// Without labels, all is grey, as noise is.
fn scatter(ui: &mut Ui, run: u64, dots: &[Dot], labels: &[i64]) {
    let mut clusters = BTreeMap::<i64, Vec<_>>::new();
    for &(place, row) in dots {
        clusters.entry(labels.get(row).copied().unwrap_or(-1)).or_default().push(place);
    }
    let radius = (200.0 / (dots.len() as f32).sqrt()).clamp(1.2, 4.0);
    Plot::new(("points", run)).data_aspect(1.0).show(ui, |plot| {
        for (label, places) in clusters {
            // Hues a golden angle apart.
            let hue = (label as f32 * 0.618_034).fract();
            let (name, colour) = match label {
                ..0 => ("noise".into(), Color32::GRAY),
                _ => (format!("cluster {label}"), Hsva::new(hue, 0.9, 0.6, 1.0).into()),
            };
            plot.points(
                Points::new(name, places).color(colour).radius(radius).shape(MarkerShape::Square),
            );
        }
    });
}
