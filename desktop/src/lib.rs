//! A desktop app that opens a table, trains on it or clusters it, and saves the result.

mod background;
mod form;
mod jobs;
mod plots;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use eframe::egui::{Button, CentralPanel, Key, Panel, ProgressBar, TextEdit, Ui};
use rfd::{AsyncFileDialog, FileHandle};

use background::{Link, Task};
use form::{Form, Kind};
use jobs::{Found, Opened, Outcome, Product};

const FRAME: Duration = Duration::from_millis(33);

/// The state of the window.
#[derive(Default)]
pub struct App {
    table_path: String,
    result_path: String,
    table: Option<(Arc<Opened>, Form)>,
    task: Option<Task<Outcome>>,
    /// The tasks that have been started.
    tasks: u64,
    /// The last result and its task's number. Only another result takes its place.
    found: Option<(Arc<Found>, u64)>,
    status: String,
    /// It stays until it is dismissed, or another job starts.
    error: Option<String>,
}

impl App {
    /// Starts to read a table.
    pub fn open(&mut self, path: PathBuf) {
        self.table_path = path.display().to_string();
        self.start(move |link| jobs::open(path, link));
    }

    fn start(&mut self, job: impl FnOnce(&Link) -> tilewise::Result<Outcome> + Send + 'static) {
        (self.task, self.status, self.error) = (Some(Task::start(job)), String::new(), None);
        self.tasks += 1;
    }

    fn collect(&mut self) {
        let Some(task) = self.task.take_if(|task| task.is_finished()) else { return };
        match task.finish() {
            Ok(Some(Outcome::Opened(opened))) => {
                let form = Form::new(&opened.table);
                self.table_path = opened.path.display().to_string();
                self.table = Some((opened, form));
            }
            Ok(Some(Outcome::Found(found))) => {
                self.result_path = found.path.display().to_string();
                self.found = Some((found, self.tasks));
            }
            Ok(Some(Outcome::Saved(status))) => self.status = status,
            Ok(None) => self.status = "Cancelled".into(),
            Err(error) => self.error = Some(error),
        }
    }

    /// Draws one frame, and never waits for a job.
    pub fn show(&mut self, ui: &mut Ui) {
        self.collect();
        let is_idle = self.task.is_none();
        let dropped = ui.input(|input| Some(input.raw.dropped_files.first()?.path().to_owned()));
        if let Some(path) = dropped.filter(|_| is_idle) {
            self.open(path);
        }
        Panel::top("file").show(ui, |ui| ui.add_enabled_ui(is_idle, |ui| self.show_file(ui)));
        Panel::bottom("status").show(ui, |ui| self.show_status(ui));
        if self.table.is_some() {
            let panel = Panel::left("form").exact_size(280.0).resizable(false);
            panel.show(ui, |ui| ui.add_enabled_ui(is_idle, |ui| self.show_form(ui)));
        }
        CentralPanel::default().show(ui, |ui| self.show_result(ui));
        if self.task.is_some() {
            ui.ctx().request_repaint_after(FRAME);
        }
    }

    fn show_file(&mut self, ui: &mut Ui) {
        ui.add_space(6.0);
        ui.horizontal(|ui| {
            if path_field(ui, "Table", &mut self.table_path, "Open") {
                self.open(self.table_path.trim().into());
            }
            if ui.button("Browse…").clicked() {
                self.start(|link| jobs::open(chosen(AsyncFileDialog::new().pick_file())?, link));
            }
        });
        ui.add_space(4.0);
    }

    fn show_form(&mut self, ui: &mut Ui) {
        let Some((opened, form)) = &mut self.table else { return };
        ui.add_space(8.0);
        ui.strong(opened.path.file_name().unwrap_or_default().to_string_lossy());
        ui.label(format!("{} rows, {} columns", opened.table.rows(), form.columns.len()));
        ui.separator();
        form.show(ui);
        ui.separator();
        let verb = if form.kind == Kind::Train { "Train" } else { "Cluster" };
        if ui.add_sized([ui.available_width(), 30.0], Button::new(verb)).clicked() {
            let (opened, form) = (opened.clone(), form.clone());
            self.start(move |link| jobs::run(&opened, &form, link));
        }
    }

    fn show_status(&mut self, ui: &mut Ui) {
        ui.add_space(4.0);
        if let Some(error) = &self.error {
            ui.colored_label(ui.visuals().error_fg_color, error);
            self.error.take_if(|_| ui.button("Dismiss").clicked());
        }
        ui.horizontal(|ui| {
            let Some(task) = &self.task else {
                ui.label(&self.status);
                return;
            };
            if ui.button("Cancel").clicked() {
                task.link.cancel();
            }
            let progress = task.link.live().progress;
            let share = progress.map_or(0.0, |it| it.done as f32 / it.total.max(1) as f32);
            let text = progress.map(|it| format!("{:?}: {} of {}", it.stage, it.done, it.total));
            ui.add(ProgressBar::new(share).text(text.unwrap_or_else(|| "Working".into())));
        });
        ui.add_space(2.0);
    }

    fn show_result(&mut self, ui: &mut Ui) {
        if self.table.is_none() {
            let hint = "Open a CSV, Parquet, Arrow or NPY file, or drop one here.";
            ui.centered_and_justified(|ui| ui.label(hint));
        }
        if let Some(live) = self.task.as_ref().map(|task| task.link.live())
            && !(live.losses.is_empty() && live.dots.is_empty())
        {
            return plots::show(ui, self.tasks, &live, None);
        }
        let Some((found, number)) = self.found.clone() else { return };
        ui.heading(&found.summary);
        ui.add_enabled_ui(self.task.is_none(), |ui| {
            ui.horizontal(|ui| self.show_saving(ui, &found))
        });
        found.notes.iter().take(5).for_each(|note| _ = ui.weak(note));
        ui.separator();
        plots::show(ui, number, &found.link.live(), Some(&found.result));
    }

    fn show_saving(&mut self, ui: &mut Ui, found: &Arc<Found>) {
        let label = if let Product::Model(..) = found.result { "Model" } else { "Labels" };
        let is_confirmed = path_field(ui, label, &mut self.result_path, "Save");
        let (found, path) = (found.clone(), PathBuf::from(self.result_path.trim()));
        if ui.button("Save as…").clicked() {
            let dialog = AsyncFileDialog::new()
                .set_directory(path.parent().unwrap_or(&path))
                .set_file_name(path.file_name().unwrap_or_default().to_string_lossy());
            self.start(move |_| jobs::save(&found, &chosen(dialog.save_file())?));
        } else if is_confirmed && path.exists() {
            // Only the system's dialog asks before it replaces a file.
            let help = "give another name, or replace it through \"Save as…\"";
            self.error = Some(format!("error: {} exists\n  help: {help}", path.display()));
        } else if is_confirmed {
            self.start(move |_| jobs::save(&found, &path));
        }
    }
}

/// Waits for a file dialog, on a task's thread.
fn chosen(dialog: impl Future<Output = Option<FileHandle>>) -> tilewise::Result<PathBuf> {
    pollster::block_on(dialog).map(PathBuf::from).ok_or(tilewise::Error::Cancelled)
}

/// Whether a path was confirmed, by its button or by Enter.
fn path_field(ui: &mut Ui, label: &str, path: &mut String, verb: &str) -> bool {
    let (label, width) = (ui.label(label), ui.available_width() - 140.0);
    let field = ui.add(TextEdit::singleline(path).desired_width(width)).labelled_by(label.id);
    let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
    let is_named = !path.trim().is_empty();
    ui.add_enabled(is_named, Button::new(verb)).clicked() || (is_named && is_entered)
}
