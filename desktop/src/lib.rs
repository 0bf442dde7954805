//! A desktop app that opens a table, trains on it or clusters it, and saves the result.

mod background;
mod controls;
mod form;
mod jobs;
mod plots;
mod reading;
mod result;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use eframe::egui::{Button, CentralPanel, Panel, ProgressBar, ScrollArea, Ui, Window};
use rfd::AsyncFileDialog;
use tilewise::check::Report;
use tilewise::device::DeviceChoice;

use background::{Link, Task};
use controls::{chosen, path_field};
use form::{Form, Kind};
use jobs::{Opened, Outcome};
use reading::ReadingForm;
use result::{Request, Shown};

const FRAME: Duration = Duration::from_millis(33);

/// A file, and what the reading controls said when it was opened.
#[derive(Clone)]
struct Attempt {
    path: PathBuf,
    controls: ReadingForm,
}

/// The state of the window.
#[derive(Default)]
pub struct App {
    table_path: String,
    controls: ReadingForm,
    device: DeviceChoice,
    /// The last reading that was not cancelled, and the one that is under way.
    last: Option<Attempt>,
    pending: Option<Attempt>,
    /// `None` if the last reading failed.
    opened: Option<Arc<Opened>>,
    /// With the file that it was made for. It keeps its settings through other readings of that.
    form: Option<(PathBuf, Form)>,
    task: Option<Task<Outcome>>,
    /// The tasks that have been started.
    tasks: u64,
    /// Only another result takes its place.
    shown: Option<Shown>,
    report: Option<Box<Report>>,
    status: String,
    /// It stays until it is dismissed, or another job starts.
    error: Option<String>,
}

impl App {
    /// Starts to read a table. What was stated about another file does not hold for it.
    pub fn open(&mut self, path: PathBuf) {
        if self.last.as_ref().is_some_and(|last| last.path != path) {
            self.controls = ReadingForm::default();
        }
        self.table_path = path.display().to_string();
        self.pending = Some(Attempt { path: path.clone(), controls: self.controls.clone() });
        let reading = self.controls.reading();
        self.start(move |link| jobs::open(path, reading, link));
    }

    fn start(&mut self, job: impl FnOnce(&Link) -> tilewise::Result<Outcome> + Send + 'static) {
        (self.task, self.status, self.error) = (Some(Task::start(job)), String::new(), None);
        self.tasks += 1;
    }

    fn collect(&mut self) {
        let Some(task) = self.task.take_if(|task| task.is_finished()) else { return };
        let is_cancelled = task.link.is_cancelled();
        let mut outcome = task.finish();
        match (self.pending.take(), &self.last) {
            (None, _) => {}
            (Some(attempt), _) if !is_cancelled => (self.last, self.opened) = (Some(attempt), None),
            // Even if it got to its end before it saw that it was cancelled.
            (Some(_), last) => {
                outcome = Ok(None);
                if let Some(Attempt { path, controls }) = last.clone() {
                    (self.table_path, self.controls) = (path.display().to_string(), controls);
                }
            }
        }
        match outcome {
            Ok(Some(Outcome::Chosen(path))) => self.open(path),
            Ok(Some(Outcome::Opened(opened))) => {
                let suits = |it: &(PathBuf, Form)| it.0 == opened.path && it.1.suits(&opened.table);
                let kept = self.form.take().filter(suits);
                self.form = kept.or_else(|| Some((opened.path.clone(), Form::new(&opened.table))));
                self.opened = Some(opened);
            }
            Ok(Some(Outcome::Found(found))) => self.shown = Some(Shown::new(found, self.tasks)),
            Ok(Some(Outcome::Scored(file))) => {
                self.shown.iter_mut().for_each(|shown| shown.take_second(file.clone()));
            }
            Ok(Some(Outcome::Checked(report))) => self.report = Some(report),
            Ok(Some(Outcome::Saved(path))) => self.status = format!("Saved {}", path.display()),
            Ok(None) => self.status = "Cancelled".into(),
            Err(error) => self.error = Some(error),
        }
    }

    /// Draws one frame, and never waits for a job.
    pub fn show(&mut self, ui: &mut Ui) {
        self.collect();
        let dropped = ui.input(|input| Some(input.raw.dropped_files.first()?.path().to_owned()));
        if let Some(path) = dropped.filter(|_| self.is_idle()) {
            self.open(path);
        }
        Panel::top("file")
            .show(ui, |ui| ui.add_enabled_ui(self.is_idle(), |ui| self.show_file(ui)));
        Panel::bottom("status").show(ui, |ui| self.show_status(ui));
        if self.form.is_some() {
            let is_usable = self.is_idle() && self.opened.is_some();
            Panel::left("form").exact_size(280.0).resizable(false).show(ui, |ui| {
                if !is_usable {
                    ui.disable();
                }
                Panel::bottom("start").show(ui, |ui| self.show_start(ui));
                ScrollArea::vertical().show(ui, |ui| self.show_form(ui));
            });
        }
        CentralPanel::default().show(ui, |ui| self.show_result(ui));
        self.show_report(ui);
        if !self.is_idle() {
            ui.ctx().request_repaint_after(FRAME);
        }
    }

    fn is_idle(&self) -> bool {
        self.task.is_none()
    }

    fn show_file(&mut self, ui: &mut Ui) {
        ui.add_space(6.0);
        ui.horizontal(|ui| {
            if let Some(path) = path_field(ui, "Table", &mut self.table_path, "Open") {
                self.open(path);
            }
            if ui.button("Browse…").clicked() {
                self.start(|_| chosen(AsyncFileDialog::new().pick_file()).map(Outcome::Chosen));
            }
        });
        ui.horizontal(|ui| {
            ui.label("Device");
            ui.selectable_value(&mut self.device, DeviceChoice::Auto, "Best");
            ui.selectable_value(&mut self.device, DeviceChoice::Gpu, "GPU");
            ui.selectable_value(&mut self.device, DeviceChoice::Cpu, "CPU");
            if ui.button("Check the device").clicked() {
                let device = self.device.clone();
                self.start(|_| jobs::check(device));
            }
        });
        let is_typing = ui.collapsing("How the file is read", |ui| self.controls.show(ui));
        if is_typing.body_returned != Some(true)
            && self.is_idle()
            && let Some(last) = self.last.as_ref().filter(|last| last.controls != self.controls)
        {
            self.open(last.path.clone());
        }
        ui.add_space(4.0);
    }

    fn show_form(&mut self, ui: &mut Ui) {
        let Some((path, form)) = &mut self.form else { return };
        ui.add_space(8.0);
        ui.strong(jobs::name_of(path));
        if let Some(Opened { table, notes, .. }) = self.opened.as_deref() {
            ui.label(format!("{} rows, {} columns", table.rows(), table.schema().fields().len()));
            notes.iter().for_each(|note| _ = ui.label(format!("Note: {note}")));
        }
        ui.separator();
        form.show(ui);
    }

    fn show_start(&mut self, ui: &mut Ui) {
        let Some((_, form)) = &self.form else { return };
        ui.add_space(6.0);
        let verb = if form.kind == Kind::Train { "Train" } else { "Cluster" };
        if ui.add_sized([ui.available_width(), 30.0], Button::new(verb)).clicked()
            && let Some(opened) = self.opened.clone()
        {
            let (job, device) = (form.job(), self.device.clone());
            self.start(move |link| jobs::run(opened, job, device, link));
        }
        ui.add_space(4.0);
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
        if self.form.is_none() {
            let hint = "Open a CSV, Parquet, Arrow or NPY file, or drop one here.";
            ui.centered_and_justified(|ui| ui.label(hint));
        }
        if let Some(live) = self.task.as_ref().map(|task| task.link.live())
            && !live.curves[0].is_empty()
        {
            return plots::curves(ui, self.tasks, &live);
        }
        let is_idle = self.is_idle();
        let (Some(shown), Some((_, form))) = (&mut self.shown, &self.form) else { return };
        let found = shown.found.clone();
        let has_its_table = self.opened.as_ref().is_some_and(|it| Arc::ptr_eq(it, &found.source));
        let is_old = !has_its_table || form.job() != found.job;
        let area = ScrollArea::vertical().auto_shrink(false);
        match area.show(ui, |ui| shown.show(ui, is_old, is_idle)).inner {
            None => {}
            Some(Request::Save(_, path)) if path.exists() => {
                // Only the system's dialog asks before it replaces a file.
                let help =
                    "give another name, or replace it through the button that ends in \"as…\"";
                self.error = Some(format!("error: {} exists\n  help: {help}", path.display()));
            }
            Some(Request::Save(output, path)) => self.start(move |_| output.save(path)),
            Some(Request::SaveAs(output, path)) => {
                let dialog = AsyncFileDialog::new()
                    .set_directory(path.parent().unwrap_or(&path))
                    .set_file_name(jobs::name_of(&path));
                self.start(move |_| output.save(chosen(dialog.save_file())?));
            }
            Some(Request::Score(path)) => {
                let device = self.device.clone();
                self.start(move |link| {
                    let path =
                        path.map_or_else(|| chosen(AsyncFileDialog::new().pick_file()), Ok)?;
                    jobs::score(&found, path, device, link)
                });
            }
        }
    }

    fn show_report(&mut self, ui: &Ui) {
        let Some(report) = &self.report else { return };
        let mut is_open = true;
        let window = Window::new("Device check").open(&mut is_open).collapsible(false);
        window.default_size([600.0, 420.0]).vscroll(true).show(ui.ctx(), |ui| {
            ui.strong(match report.holds() {
                true => "The device gave every known answer.",
                false => "The device failed the check. Run on the CPU instead.",
            });
            ui.monospace(report.to_string());
        });
        self.report.take_if(|_| !is_open);
    }
}
