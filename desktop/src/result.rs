//! Shows what a job has found, with the fields that save it and score a second file.

use std::path::PathBuf;
use std::sync::Arc;

use eframe::egui::{Grid, Label, ProgressBar, RichText, Ui};
use tilewise::explore::{Score, Trained};

use crate::controls::path_field;
use crate::jobs::{Found, Output, Product, SecondFile, name_of};
use crate::plots;

const FEATURES: usize = 10;

/// What a button of a result asks for.
pub enum Request {
    Save(Output, PathBuf),
    /// With the path that the dialog starts at.
    SaveAs(Output, PathBuf),
    /// Without a path, a dialog asks for one.
    Score(Option<PathBuf>),
}

pub struct Shown {
    pub found: Arc<Found>,
    /// That of its task.
    number: u64,
    path: String,
    second_path: String,
    /// With where its predictions are to be saved.
    second: Option<(Arc<SecondFile>, String)>,
}

impl Shown {
    /// It is to be saved beside its table.
    pub fn new(found: Arc<Found>, number: u64) -> Self {
        let extension =
            if let Product::Model(_) = found.product { "model.json" } else { "clusters.csv" };
        let path = found.source.path.with_extension(extension).display().to_string();
        Self { found, number, path, second_path: String::new(), second: None }
    }

    pub fn take_second(&mut self, file: Arc<SecondFile>) {
        self.second_path = file.path.display().to_string();
        let path = file.path.with_extension("predictions.csv").display().to_string();
        self.second = Some((file, path));
    }

    pub fn show(&mut self, ui: &mut Ui, is_old: bool, is_idle: bool) -> Option<Request> {
        let found = self.found.clone();
        ui.heading(&found.title);
        if is_old {
            let text = "This result is old: the form has changed since it was made.";
            ui.colored_label(ui.visuals().warn_fg_color, text);
        }
        ui.label(&found.summary);
        let label = if let Product::Model(_) = found.product { "Model" } else { "Labels" };
        let output = Output::Result(found.clone());
        let mut request = saving(ui, is_idle, [label, "Save", "Save as…"], &mut self.path, output);
        ui.separator();
        match &found.product {
            Product::Model(trained) => {
                score_and_notes(ui, trained.score.as_ref(), &found.notes);
                ui.separator();
                request = self.show_second(ui, is_idle).or(request);
                ui.separator();
                ui.columns_const(|[left, right]| {
                    plots::curves(left, self.number, &found.link.live());
                    gains(right, trained);
                });
            }
            Product::Clusters(clusters) => {
                if let Some(warning) = &clusters.scatter.warning {
                    ui.colored_label(ui.visuals().warn_fg_color, warning);
                }
                score_and_notes(ui, None, &found.notes);
                plots::scatter(ui, self.number, clusters);
            }
        }
        request
    }

    fn show_second(&mut self, ui: &mut Ui, is_idle: bool) -> Option<Request> {
        let request = row(ui, is_idle, |ui| {
            let typed = path_field(ui, "Second file", &mut self.second_path, "Score");
            (ui.button("Choose…").clicked() || typed.is_some()).then_some(Request::Score(typed))
        });
        let Some((file, path)) = &mut self.second else { return request };
        let rows = file.scored.predictions.num_rows();
        ui.strong(format!("Predicted the {rows} rows of {}", name_of(&file.path)));
        score_and_notes(ui, file.scored.score.as_ref(), &file.scored.notes);
        let output = Output::Predictions(file.clone());
        saving(ui, is_idle, ["Predictions", "Write", "Write as…"], path, output).or(request)
    }
}

fn row<R>(ui: &mut Ui, is_enabled: bool, show: impl FnOnce(&mut Ui) -> R) -> R {
    ui.add_enabled_ui(is_enabled, |ui| ui.horizontal(show).inner).inner
}

fn saving(
    ui: &mut Ui,
    is_idle: bool,
    [label, verb, dialog]: [&str; 3],
    path: &mut String,
    output: Output,
) -> Option<Request> {
    row(ui, is_idle, |ui| {
        let typed = path_field(ui, label, path, verb);
        match ui.button(dialog).clicked() {
            true => Some(Request::SaveAs(output, path.trim().into())),
            false => typed.map(|path| Request::Save(output, path)),
        }
    })
}

fn score_and_notes(ui: &mut Ui, score: Option<&Score>, notes: &[String]) {
    if let Some(score) = score {
        ui.columns_const(|columns: &mut [Ui; 2]| {
            for (ui, [caption, figure]) in columns.iter_mut().zip(&score.figures) {
                let id = ui.add(Label::new(caption).halign(eframe::egui::Align::LEFT)).id;
                ui.label(RichText::new(figure).size(24.0).strong()).labelled_by(id);
            }
        });
    }
    notes.iter().for_each(|note| _ = ui.label(format!("Note: {note}")));
}

fn gains(ui: &mut Ui, Trained { gains, .. }: &Trained) {
    let total = gains.iter().map(|it| it.1).sum::<f64>().max(f64::MIN_POSITIVE);
    // A long name is cut short, so that a share never is.
    let width = ((ui.available_width() - 70.0) / 2.0).max(20.0);
    ui.strong("Share of the gain");
    Grid::new("gains").max_col_width(width).show(ui, |ui| {
        for (name, gain) in gains.iter().take(FEATURES) {
            ui.add(Label::new(name).truncate());
            ui.add(
                ProgressBar::new((gain / total) as f32).desired_width(width).desired_height(10.0),
            );
            ui.add(Label::new(format!("{:.1}%", 100.0 * gain / total)).extend());
            ui.end_row();
        }
    });
}
