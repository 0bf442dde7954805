//! Progress reports, and cancellation through their callback.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use web_time::Instant;

use crate::{Error, Result};

/// The part of a job that a [`Progress`] report counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The first reading of a text file, which finds the types of its columns. Counts stored bytes.
    Scanning,
    /// The first pass over a table, which for training finds labels, categories and cut points.
    /// Counts rows.
    Surveying,
    /// The second pass, which turns values into bins. Counts rows.
    Binning,
    /// The trials that settings are chosen by. Counts rounds, up to the most that they could take.
    Choosing,
    /// Counts finished rounds.
    Training,
    /// Counts rows.
    Predicting,
    /// Giving each row of a group-by or join the number of its key. Counts rows.
    Hashing,
    /// Finding nearest neighbours. Counts queries.
    Searching,
    /// Joining points into a spanning tree. Counts edges.
    Spanning,
    /// Moving the points of a map. Counts epochs.
    Mapping,
}

/// How far a job has come.
///
/// A report comes after every step. Inside a long step the last report is repeated now and then,
/// so that the job can be cancelled.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being counted.
    pub stage: Stage,
    /// Units finished.
    pub done: u64,
    /// Units in this stage.
    pub total: u64,
    /// The training loss after the last finished round, in [`crate::Objective::metric`].
    pub loss: Option<f64>,
}

pub(crate) type Callback = Arc<dyn Fn(&Progress) -> ControlFlow<()> + Send + Sync>;

/// Reports one stage of one job.
pub(crate) struct Monitor {
    callback: Option<Callback>,
    progress: Progress,
    reported: Instant,
}

impl Monitor {
    const HEARTBEAT: Duration = Duration::from_millis(100);

    pub fn start(callback: Option<&Callback>, stage: Stage, total: u64) -> Result<Self> {
        let progress = Progress { stage, done: 0, total, loss: None };
        let mut monitor = Self { callback: callback.cloned(), progress, reported: Instant::now() };
        monitor.report()?;
        Ok(monitor)
    }

    /// Whether anyone listens, and so whether the loss is worth computing.
    pub fn is_watched(&self) -> bool {
        self.callback.is_some()
    }

    pub fn advance(&mut self, units: u64, loss: Option<f64>) -> Result<()> {
        self.progress.done += units;
        self.progress.loss = loss;
        self.report()
    }

    /// Advances to `done`, unless it is there already. The callback may cancel in either case.
    pub fn reach(&mut self, done: u64) -> Result<()> {
        match done.saturating_sub(self.progress.done) {
            0 => self.heartbeat(),
            units => self.advance(units, None),
        }
    }

    pub fn done(&self) -> u64 {
        self.progress.done
    }

    /// Takes back the units after `done`, which have to be done again.
    pub fn rewind(&mut self, done: u64) {
        self.progress.done = done;
    }

    /// Gives the callback a chance to cancel, if it has not had one lately.
    pub fn heartbeat(&mut self) -> Result<()> {
        if self.is_watched() && self.reported.elapsed() >= Self::HEARTBEAT {
            self.report()?;
        }
        Ok(())
    }

    fn report(&mut self) -> Result<()> {
        self.reported = Instant::now();
        match self.callback.as_ref().map(|callback| callback(&self.progress)) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}
