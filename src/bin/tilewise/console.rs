//! All that the command says beside its results: progress, notes, the summary and errors.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::{Value, json};
use tilewise::{Device, Progress, Stage};

use crate::interrupt;

#[derive(Clone)]
pub struct Console {
    quiet: bool,
    json: bool,
    started: Instant,
    /// It draws only on a terminal.
    bar: ProgressBar,
    last: Arc<Mutex<Option<Progress>>>,
}

impl Console {
    pub fn new(quiet: bool, json: bool) -> Self {
        let target =
            if quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let style = ProgressStyle::with_template(
            "{prefix:>10} [{bar:30}] {human_pos}/{human_len} {msg}  {eta} left",
        );
        let style = style.expect("the template is valid").progress_chars("=> ");
        let bar = ProgressBar::with_draw_target(None, target).with_style(style);
        Self { quiet, json, started: Instant::now(), bar, last: Arc::default() }
    }

    pub fn note(&self, text: impl Display) {
        if !self.quiet {
            self.say(text);
        }
    }

    /// Says which device runs the job, after any card that could not.
    pub fn announce(&self, device: &Device) {
        for problem in device.passed_over() {
            self.note(format_args!("note: {problem}\n  help: {}", problem.fix()));
        }
        self.note(format_args!("device: {device}"));
    }

    /// A progress callback that moves the bar.
    pub fn watcher(
        &self,
        loss_name: &str,
    ) -> impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + use<> {
        let (Self { bar, last, .. }, loss_name) = (self.clone(), loss_name.to_owned());
        move |progress| {
            let (verb, unit) = match progress.stage {
                Stage::Surveying => ("reading", "rows"),
                Stage::Binning => ("binning", "rows"),
                Stage::Training => ("training", "rounds"),
                Stage::Hashing => ("hashing", "rows"),
                Stage::Searching => ("searching", "points"),
                Stage::Spanning => ("spanning", "edges"),
                _ => ("predicting", "rows"),
            };
            let previous = last.lock().ok().and_then(|mut last| last.replace(*progress));
            bar.update(|state| {
                state.set_len(progress.total);
                state.set_pos(progress.done);
            });
            if previous.is_none_or(|previous| previous.stage != progress.stage) {
                bar.set_prefix(verb);
                bar.reset_eta();
            }
            bar.set_message(match progress.loss {
                Some(loss) => format!("{unit}  {loss_name} {}", significant(loss)),
                None => unit.into(),
            });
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
        fields["device"] = json!(device.to_string());
        fields["peak_device_bytes"] = json!(device.peak_bytes());
        self.finish_on_host(summary, fields)
    }

    /// The same for a job that opens no device.
    pub fn finish_on_host(&self, summary: impl Display, mut fields: Value) -> io::Result<()> {
        self.clear_bar();
        let seconds = self.started.elapsed().as_secs_f64();
        if !self.json {
            self.note(format_args!("{summary} in {seconds:.2} s"));
            return Ok(());
        }
        if fields["device"].is_null() {
            (fields["device"], fields["peak_device_bytes"]) = (json!("none"), json!(0));
        }
        fields["seconds"] = json!(seconds);
        writeln!(io::stdout(), "{fields}")
    }

    pub fn clear_bar(&self) {
        self.bar.finish_and_clear();
    }

    pub fn error(&self, message: &str, help: Option<String>) {
        self.clear_bar();
        self.say(format_args!("error: {message}"));
        if let Some(help) = help {
            self.say(format_args!("  help: {help}"));
        }
    }

    fn say(&self, text: impl Display) {
        // If standard error is closed there is nobody to tell.
        let write = || _ = writeln!(io::stderr(), "{text}");
        if self.bar.length().is_some() { self.bar.suspend(write) } else { write() }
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
