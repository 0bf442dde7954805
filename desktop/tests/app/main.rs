//! Drives the window as a person would, through its accessibility tree.

use std::path::Path;
use std::time::{Duration, Instant};

use eframe::egui::Key;
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use tempfile::TempDir;
use tilewise::ndarray::array;
use tilewise::{Device, Model};
use tilewise_desktop::App;

struct Window {
    harness: Harness<'static, App>,
    folder: TempDir,
}

impl Window {
    /// With `table.csv` opened.
    fn with(text: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("table.csv");
        std::fs::write(&path, text).unwrap();
        let builder = Harness::builder().with_size([1040.0, 680.0]);
        let harness = builder.build_ui_state(|ui, app: &mut App| app.show(ui), App::default());
        let mut window = Self { harness, folder };
        window.enter("Table", path.to_str().unwrap());
        window.wait_for("columns");
        window
    }

    fn enter(&mut self, label: &str, text: &str) {
        self.harness.get_by_label(label).focus();
        self.harness.run_steps(2);
        self.harness.get_by_label(label).type_text(text);
        self.harness.run_steps(2);
        self.harness.key_press(Key::Enter);
        self.harness.run_steps(2);
    }

    fn click(&mut self, label: &str) {
        self.harness.get_by_label(label).click();
        self.harness.run_steps(3);
    }

    fn shows(&self, text: &str) -> bool {
        self.harness.query_all_by_label_contains(text).next().is_some()
    }

    #[track_caller]
    fn wait_for(&mut self, text: &str) {
        let start = Instant::now();
        while !self.shows(text) {
            assert!(start.elapsed().as_secs() < 120, "no {text:?} in {:?}", self.harness);
            std::thread::sleep(Duration::from_millis(5));
            self.harness.step();
        }
        self.harness.run_steps(3);
    }

    fn file(&self, name: &str) -> impl AsRef<Path> + use<> {
        self.folder.path().join(name)
    }
}

/// Two squares of points, and which square each is in.
fn squares() -> String {
    let row = |row: u32| {
        format!(
            "{},{},{}\n",
            row / 100 * 50 + row % 10,
            row / 10 % 10,
            ["left", "right"][row as usize / 100]
        )
    };
    format!("x,y,side\n{}", String::from_iter((0..200).map(row)))
}

#[test]
fn a_model_is_trained_and_saved_and_replaces_no_file() {
    let mut window = Window::with(&squares());
    window.click("Train");
    window.wait_for("Trained 100 rounds (binary)");
    assert!(window.shows("100.0%"));
    window.click("Save");
    window.wait_for("Saved");
    let model = Model::load(window.file("table.model.json")).unwrap();
    let right = model.predict(&Device::auto().unwrap(), array![[3.0, 3.0], [53.0, 3.0]].view());
    assert_eq!(right.unwrap().round(), array![[0.0], [1.0]]);
    window.click("Save");
    assert!(window.shows("table.model.json exists"));
}

#[test]
fn points_are_clustered_and_their_labels_saved() {
    let mut window = Window::with(&squares());
    window.click("HDBSCAN");
    window.click("Cluster");
    window.wait_for("Found 2 cluster(s)");
    window.click("Save");
    window.wait_for("Saved");
    let text = std::fs::read_to_string(window.file("table.clusters.csv")).unwrap();
    let labels = Vec::from_iter(text.lines().map(|line| line.split(',').next().unwrap()));
    assert_eq!(labels, [vec!["cluster"], vec!["0"; 100], vec!["1"; 100]].concat());
}

#[test]
fn frames_go_on_during_a_job_and_it_can_be_cancelled() {
    let mut window = Window::with(&squares());
    window.harness.get_by_label("Rounds").set_value_accesskit(1e6);
    window.harness.run_steps(2);
    window.click("Train");
    window.wait_for("Training: ");
    window.click("Cancel");
    window.wait_for("Cancelled");
}

#[test]
fn an_error_stays_until_it_is_dismissed() {
    let mut window = Window::with(&squares().replace("\n7,3,", "\nseven,3,"));
    window.click("Train");
    let message = "line 39: \"seven\" in the column \"x\" is not a number";
    window.wait_for(message);
    window.click("HDBSCAN");
    window.harness.run_steps(100);
    assert!(window.shows(message));
    window.click("Dismiss");
    assert!(!window.shows(message));
}
