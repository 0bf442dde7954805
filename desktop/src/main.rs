//! Opens the window, and the table that the first argument names.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

use eframe::egui::{Ui, ViewportBuilder};
use tilewise_desktop::App;

struct Window(App);

impl eframe::App for Window {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.0.show(ui);
    }
}

fn main() -> eframe::Result {
    let viewport = ViewportBuilder::default()
        .with_inner_size([1040.0, 680.0])
        .with_min_inner_size([720.0, 480.0]);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    let mut app = App::default();
    if let Some(path) = std::env::args_os().nth(1) {
        app.open(path.into());
    }
    eframe::run_native("Tilewise", options, Box::new(|_| Ok(Box::new(Window(app)))))
}
