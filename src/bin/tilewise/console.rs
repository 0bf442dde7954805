//! All that the command says beside its results: progress, notes, the summary and errors.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use serde_json::{Value, json};
use tilewise::{Device, Progress, Stage, TableFile};

use crate::meter::{Activity, Meter};
use crate::{interrupt, terminal};

/// The most notes that are told about a table at a time.
const TABLE_NOTES: usize = 12;

#[derive(Clone)]
pub struct Console {
    quiet: bool,
    json: bool,
    started: Instant,
    meter: Arc<Mutex<Meter>>,
    listening: Arc<Mutex<Listening>>,
    /// A device that has yet to show whether it opens a GPU.
    unannounced: Arc<Mutex<Option<Device>>>,
}

#[derive(Default)]
struct Listening {
    /// Those that may have more to say once a job has read them.
    tables: Vec<Arc<TableFile>>,
    told: HashSet<String>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Console {
    pub fn new(quiet: bool, json: bool) -> Self {
        let meter = Arc::new(Mutex::new(Meter::new(quiet)));
        let (listening, unannounced) = Default::default();
        Self { quiet, json, started: Instant::now(), meter, listening, unannounced }
    }

    /// Tells a table's notes now, and any further ones at the next [`Self::end_step`].
    pub fn listen_to(&self, table: &Arc<TableFile>) {
        if !self.quiet {
            self.tell_notes(table);
            lock(&self.listening).tables.push(table.clone());
        }
    }

    fn tell_notes(&self, table: &TableFile) {
        let mut notes = table.notes();
        notes.retain(|note| lock(&self.listening).told.insert(note.clone()));
        notes.iter().take(TABLE_NOTES).for_each(|note| self.note(format_args!("note: {note}")));
        if let more @ 1.. = notes.len().saturating_sub(TABLE_NOTES) {
            self.note(format_args!("note: {more} more like these are left out"));
        }
    }

    pub fn note(&self, text: impl Display) {
        if !self.quiet {
            self.say(text);
        }
    }

    /// Says which device runs the job, after any card that could not. Under `auto` that waits until it is known.
    pub fn announce(&self, device: &Device) {
        *lock(&self.unannounced) = Some(device.clone());
        self.announce_if(|it| !it.is_deferred());
    }

    fn announce_if(&self, is_known: fn(&mut Device) -> bool) {
        let Some(device) = lock(&self.unannounced).take_if(is_known) else { return };
        for problem in device.passed_over() {
            self.note(format_args!("note: {problem}"));
            self.note(format_args!("  help: {}", problem.fix()));
        }
        self.note(format_args!("device: {device}"));
    }

    /// A progress callback that moves the bar.
    pub fn watcher(
        &self,
        loss_name: &str,
    ) -> impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + use<> {
        let (console, loss_name) = (self.clone(), loss_name.to_owned());
        move |progress| {
            console.announce_if(|it| !it.is_deferred());
            let (verb, unit) = match progress.stage {
                Stage::Scanning => ("scanning", "bytes"),
                Stage::Surveying => ("reading", "rows"),
                Stage::Binning => ("binning", "rows"),
                Stage::Choosing => ("choosing", "rounds"),
                Stage::Training => ("training", "rounds"),
                Stage::Hashing => ("hashing", "rows"),
                Stage::Searching => ("searching", "points"),
                Stage::Spanning => ("spanning", "edges"),
                Stage::Mapping => ("mapping", "epochs"),
                _ => ("predicting", "rows"),
            };
            let loss = progress.loss.map(|loss| format!(", {loss_name} {}", significant(loss)));
            let counts = [progress.done, progress.total];
            lock(&console.meter).show(Activity { verb, unit }, counts, &loss.unwrap_or_default());
            if interrupt::has_come() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }

    /// Ends a job with `summary`, or with `fields` and the fields that every job reports.
    pub fn finish(
        &self,
        device: &Device,
        summary: impl Display,
        mut fields: Value,
    ) -> io::Result<()> {
        self.announce_if(|_| true);
        fields["device"] = json!(device.to_string());
        fields["peak_device_bytes"] = json!(device.peak_bytes());
        self.finish_on_host(summary, fields)
    }

    /// The same for a job that opens no device.
    pub fn finish_on_host(&self, summary: impl Display, mut fields: Value) -> io::Result<()> {
        self.end_step();
        let seconds = self.started.elapsed().as_secs_f64();
        if !self.json {
            self.note(format_args!("{summary} in {seconds:.2} s"));
            return Ok(());
        }
        if fields["device"].is_null() {
            (fields["device"], fields["peak_device_bytes"]) = (json!("none"), json!(0));
        }
        fields["seconds"] = json!(seconds);
        writeln!(io::stdout(), "{}", terminal::escaped_json(&fields.to_string()))
    }

    /// For a step of the command's own. Takes the units that are done, and all.
    pub fn show(&self, step: Activity, counts: [u64; 2]) {
        lock(&self.meter).show(step, counts, "");
    }

    /// Clears the bar, and tells what has come up in reading the tables.
    pub fn end_step(&self) {
        lock(&self.meter).clear();
        let tables = std::mem::take(&mut lock(&self.listening).tables);
        tables.iter().for_each(|table| self.tell_notes(table));
    }

    pub fn error(&self, message: &str, help: Option<String>) {
        self.end_step();
        self.say(format_args!("error: {message}"));
        if let Some(help) = help {
            self.say(format_args!("  help: {help}"));
        }
    }

    fn say(&self, text: impl Display) {
        let text = terminal::escaped(&text.to_string());
        // If standard error is closed there is nobody to tell.
        lock(&self.meter).suspend(|| _ = writeln!(io::stderr(), "{text}"));
    }
}

/// A loss to about five digits.
pub fn significant(value: f64) -> String {
    match value {
        0.001..100.0 => format!("{value:.5}"),
        100.0..1e9 => format!("{value:.1}"),
        _ => format!("{value:.4e}"),
    }
}
