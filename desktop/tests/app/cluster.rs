//! Clustering, its picture, and its file.

use eframe::egui::{Rect, pos2};
use egui_kittest::kittest::Queryable;
use tilewise::ndarray::Array2;
use tilewise::{Device, Hdbscan, Umap};

use crate::window::{PENGUINS, Window, records, squares};

const MEASURES: [&str; 4] = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"];

fn penguins_by(columns: &[&str]) -> Window {
    let mut window = Window::with(PENGUINS);
    window.click("HDBSCAN");
    window.tick_only(columns);
    window
}

/// The rows of a CSV file that have numbers in these columns.
fn matrix(text: &str, columns: &[&str]) -> Array2<f64> {
    let rows = records(text);
    let cells =
        Vec::from_iter(rows.iter().flat_map(|row| columns.iter().flat_map(|it| row[it].parse())));
    Array2::from_shape_vec((cells.len() / columns.len(), columns.len()), cells).unwrap()
}

#[test]
fn points_are_clustered_and_saved_with_their_coordinates() {
    let mut window = Window::with(squares().replace("x,y", "=x(),cluster"));
    window.click("HDBSCAN");
    window.run("Cluster");
    window.assert_shows("Found 2 cluster(s)");
    window.run("Save");
    let text = window.read("table.clusters.csv");
    assert!(text.starts_with("cluster,probability,outlier_score,'=x(),cluster_\n"), "{text}");
    let labels = Vec::from_iter(records(&text).iter().map(|row| row["cluster"]));
    assert_eq!(labels, [["0"; 100], ["1"; 100]].concat());
    assert_eq!(matrix(&text, &["'=x()", "cluster_"]), matrix(&squares(), &["x", "y"]));
}

#[test]
fn a_dominant_column_is_named_and_standardising_gives_the_clusters_of_z_scores() {
    let columns = ["bill_depth_mm", "body_mass_g"];
    let mut window = penguins_by(&columns);
    window.run("Cluster");
    window.assert_shows("\"body_mass_g\" has at least 99% of the variance");
    window.click("Standardise the columns");
    window.assert_shows("This result is old");
    window.run("Cluster");
    assert!(!window.shows("of the variance"));
    window.run("Save");

    let mut scores = matrix(PENGUINS, &columns);
    for mut column in scores.columns_mut() {
        let (mean, deviation) = (column.mean().unwrap(), column.std(0.0));
        column.mapv_inplace(|it| (it - mean) / deviation);
    }
    let expected = Hdbscan::new(10).min_samples(10).fit(&Device::auto().unwrap(), scores).unwrap();
    let labels = matrix(&window.read("table.clusters.csv"), &["cluster"]);
    let labels = Vec::from_iter(labels.iter().map(|&it| it as i64).filter(|&it| it >= -1));
    assert_eq!(labels, expected.labels());
    for (name, label) in [("Cluster 0: ", 0), ("Cluster 1: ", 1), ("Noise: ", -1)] {
        assert_eq!(window.figure(name), labels.iter().filter(|&&it| it == label).count() as f64);
    }
    window.assert_shows("2 row(s) with a missing or infinite value");
}

#[test]
fn the_values_on_the_axes_lead_the_pointer_to_a_row_whose_values_are_shown() {
    let mut window = penguins_by(&["bill_depth_mm", "body_mass_g"]);
    window.run("Cluster");
    let (plot, texts) = (window.harness.get_by_label("The scatter").rect(), window.painted());
    // Where a value lies, going by the first and the last number that is painted beside the plot.
    let locate = |value: f32, axis: usize, is_beside: &dyn Fn(Rect) -> bool| {
        let tick = |it: &(String, Rect, _)| Some([it.0.parse::<f32>().ok()?, it.1.center()[axis]]);
        let ticks = Vec::from_iter(texts.iter().filter(|it| is_beside(it.1)).filter_map(tick));
        let ([low, start], [high, end]) = (ticks[0], ticks[ticks.len() - 1]);
        start + (value - low) / (high - low) * (end - start)
    };
    let x = |value| locate(value, 0, &|it| it.top() >= plot.bottom() && it.right() > plot.left());
    let y = locate(6300.0, 1, &|it| (plot.left() - 60.0..plot.left()).contains(&it.center().x));
    assert!(x(21.5) - x(13.1) > 0.8 * plot.width());

    window.harness.hover_at(pos2(x(15.2), y));
    window.harness.run_steps(4);
    let row = records(PENGUINS).iter().position(|it| it["body_mass_g"] == "6300").unwrap();
    window.assert_shows(&format!("Row {}", row + 1));
    assert_eq!([window.value("species"), window.value("island")], ["Gentoo", "Biscoe"]);
    assert!(["15.2", "6300"].iter().all(|cell| window.painted().iter().any(|it| it.0 == *cell)));
}

#[test]
fn many_columns_lie_on_a_umap_map_which_is_saved() {
    let mut window = penguins_by(&MEASURES);
    window.run("Cluster");
    window.assert_shows("This is a UMAP map");
    window.run("Save");
    let expected = Umap::new().places(&Device::auto().unwrap(), matrix(PENGUINS, &MEASURES));
    let found = matrix(&window.read("table.clusters.csv"), &["map_x", "map_y"]);
    assert_eq!(found, expected.unwrap().mapv(f64::from));
}
