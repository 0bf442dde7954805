//! A window with a folder of its own, and the tables that tests open in it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use eframe::egui::{Key, Modifiers, Rect, Role, Shape};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use tempfile::TempDir;
use tilewise_desktop::App;

pub const PENGUINS: &str = include_str!("../../../examples/data/penguins.csv");

pub struct Window {
    pub harness: Harness<'static, App>,
    folder: TempDir,
}

impl Window {
    /// With `table.csv` opened, or refused.
    pub fn with(bytes: impl AsRef<[u8]>) -> Self {
        let builder = Harness::builder().with_size([1040.0, 680.0]);
        let harness = builder.build_ui_state(|ui, app: &mut App| app.show(ui), App::default());
        let mut window = Self { harness, folder: TempDir::new().unwrap() };
        let path = window.write("table.csv", bytes);
        window.enter("Table", &path);
        window
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Returns its path.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        std::fs::write(self.file(name), bytes).unwrap();
        self.file(name).display().to_string()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.file(name)).unwrap()
    }

    /// Replaces a field's text, presses Enter, and waits for what that starts.
    pub fn enter(&mut self, label: &str, text: &str) {
        self.harness.get_by_label(label).focus();
        self.harness.run_steps(2);
        self.harness.key_press_modifiers(Modifiers::COMMAND, Key::A);
        self.harness.get_by_label(label).type_text(text);
        self.harness.run_steps(2);
        self.harness.key_press(Key::Enter);
        self.settle();
    }

    pub fn click(&mut self, label: &str) {
        self.harness.get_by_label(label).click();
        self.harness.run_steps(3);
    }

    /// Clicks, and waits for what that starts.
    pub fn run(&mut self, label: &str) {
        self.click(label);
        self.settle();
    }

    /// Picks from a list, without waiting.
    pub fn choose(&mut self, list: &str, entry: &str) {
        self.click(list);
        self.harness.get_by_role_and_label(Role::Button, entry).click();
        self.harness.run_steps(3);
    }

    pub fn tick_only(&mut self, columns: &[&str]) {
        self.click("None");
        for column in columns {
            self.harness.get_by_role_and_label(Role::CheckBox, column).click();
            self.harness.run_steps(3);
        }
    }

    pub fn set(&mut self, label: &str, value: f64) {
        self.harness.get_by_label(label).set_value_accesskit(value);
        self.harness.run_steps(2);
    }

    /// That of the widget that stands beside a label which starts with this text.
    pub fn value(&self, label: &str) -> String {
        let is_ours = |text: Option<String>| text.is_some_and(|it| it.starts_with(label));
        let widget = self.harness.get_by(|node| node.labelled_by().any(|it| is_ours(it.value())));
        widget.value().unwrap()
    }

    pub fn shows(&self, text: &str) -> bool {
        self.harness.query_all_by_label_contains(text).next().is_some()
    }

    #[track_caller]
    pub fn assert_shows(&self, text: &str) {
        assert!(self.shows(text), "no {text:?} in {:?}", self.painted());
    }

    #[track_caller]
    pub fn wait_until(&mut self, holds: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !holds(self) {
            assert!(start.elapsed().as_secs() < 600, "still {:?}", self.painted());
            std::thread::sleep(Duration::from_millis(5));
            self.harness.step();
        }
        self.harness.run_steps(3);
    }

    /// Waits until no job runs.
    pub fn settle(&mut self) {
        self.harness.run_steps(3);
        self.wait_until(|it| it.harness.query_by_label("Cancel").is_none());
    }

    /// Each text of the last frame, where it is, and what clips it.
    pub fn painted(&self) -> Vec<(String, Rect, Rect)> {
        let texts = self.harness.output().shapes.iter().filter_map(|it| match &it.shape {
            Shape::Text(text) => {
                Some((text.galley.text().into(), text.visual_bounding_rect(), it.clip_rect))
            }
            _ => None,
        });
        texts.collect()
    }

    /// The number after `start`, in the text that starts so.
    #[track_caller]
    pub fn figure(&self, start: &str) -> f64 {
        let figure =
            self.painted().into_iter().find_map(|it| it.0.strip_prefix(start)?.parse().ok());
        figure.unwrap_or_else(|| panic!("no {start:?} in {:?}", self.painted()))
    }
}

/// The rows of a CSV file without quotes.
pub fn records(text: &str) -> Vec<HashMap<&str, &str>> {
    let names = text.lines().next().unwrap();
    text.lines().skip(1).map(|line| names.split(',').zip(line.split(',')).collect()).collect()
}

/// Two squares of points, and which square each is in.
pub fn squares() -> String {
    let row = |row: usize| {
        format!(
            "{},{},{}\n",
            row / 100 * 50 + row % 10,
            row / 10 % 10,
            ["left", "right"][row / 100]
        )
    };
    format!("x,y,side\n{}", String::from_iter((0..200).map(row)))
}
