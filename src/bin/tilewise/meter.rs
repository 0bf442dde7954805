//! Shows how far a step has come: as a bar on a terminal, and as a line now and then elsewhere.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A step that ends sooner than this has no line.
const FIRST_LINE: Duration = Duration::from_secs(5);
const LATER_LINES: Duration = Duration::from_secs(15);
const FIRST_ESTIMATE: Duration = Duration::from_millis(100);

/// What is being done, and what is counted.
#[derive(Clone, Copy, PartialEq)]
pub struct Activity {
    pub verb: &'static str,
    pub unit: &'static str,
}

pub struct Meter {
    is_quiet: bool,
    current: Option<Current>,
}

struct Current {
    step: Activity,
    done: u64,
    started: Instant,
    next_line: Duration,
    bar: Option<ProgressBar>,
}

impl Meter {
    pub fn new(is_quiet: bool) -> Self {
        Self { is_quiet, current: None }
    }

    pub fn show(&mut self, step: Activity, [done, total]: [u64; 2], remark: &str) {
        if self.is_quiet {
            return;
        }
        // A step may come twice, as for two files.
        if self.current.as_ref().is_some_and(|it| it.step != step || done < it.done) {
            self.clear();
        }
        let current = self.current.get_or_insert_with(|| Current::start(step));
        current.done = done;
        let amount = match step.unit {
            "bytes" => format!("{} of {}{remark}", ByteSize(done), ByteSize(total)),
            unit => format!("{} of {} {unit}{remark}", HumanCount(done), HumanCount(total)),
        };
        let elapsed = current.started.elapsed();
        let left = elapsed.as_secs_f64() * total.saturating_sub(done) as f64 / done as f64;
        let left = Duration::try_from_secs_f64(left).ok().filter(|_| elapsed >= FIRST_ESTIMATE);
        let left = left.map(|it| format!(", about {} left", HumanDuration(it))).unwrap_or_default();
        if let Some(bar) = &current.bar {
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
            bar.set_message(amount + &left);
        } else if elapsed >= current.next_line {
            current.next_line = elapsed + LATER_LINES;
            _ = writeln!(io::stderr(), "{}: {amount}{left}", step.verb);
        }
    }

    pub fn clear(&mut self) {
        if let Some(Current { bar: Some(bar), .. }) = self.current.take() {
            bar.finish_and_clear();
        }
    }

    /// Runs `write` with the bar out of the way.
    pub fn suspend(&self, write: impl FnOnce()) {
        match &self.current {
            Some(Current { bar: Some(bar), .. }) => bar.suspend(write),
            _ => write(),
        }
    }
}

impl Current {
    fn start(step: Activity) -> Self {
        let target = ProgressDrawTarget::stderr();
        let bar = (io::stderr().is_terminal() && !target.is_hidden()).then(|| {
            let style = ProgressStyle::with_template("{prefix:>10} [{bar:20}] {msg}");
            let style = style.expect("the template is valid").progress_chars("=> ");
            ProgressBar::with_draw_target(None, target).with_style(style).with_prefix(step.verb)
        });
        Self { step, done: 0, started: Instant::now(), next_line: FIRST_LINE, bar }
    }
}
