//! Decides when training on a lazy device moves from the CPU to a GPU.
//!
//! An estimate sends a large job there at once. Any other starts on the CPU, whose rounds then tell what the rest would take.

use web_time::Instant;

use crate::Device;
use crate::boost::encoding::stored::TableBins;
use crate::boost::job::Job;
use crate::device::Effort;

/// The seconds that one core and a GPU take to add one value to a histogram, with the rest of a round spread over that.
const CELL_SECONDS: [f64; 2] = [1.5e-9, 2.5e-12];
/// What a GPU takes for a level however small, and for one that the host has to decide.
const LEVEL_SECONDS: [f64; 2] = [5e-5, 4e-4];
/// How far the estimate of the CPU's time may be off.
const DOUBT: f64 = 3.0;
/// Rounds are timed for at least this long. Moving over takes about as much.
const TRIAL_SECONDS: f64 = 0.02;

pub(super) struct Handover<'d> {
    device: &'d Device,
    /// Of one round.
    effort: Effort,
    patience: Option<u32>,
    started: Instant,
    rounds: u32,
    /// The seconds that moving now would save.
    saving: f64,
}

impl<'d> Handover<'d> {
    /// For so many `rounds` at most.
    pub fn new(device: &'d Device, job: &Job<'_>, rounds: u32, patience: Option<u32>) -> Self {
        let (table, depth) = (job.training(), f64::from(job.settings.max_depth().min(16)));
        let values = match table.bins() {
            TableBins::Dense(_) => table.rows() as f64 * (f64::from(job.columns.by_tree) + 8.0),
            TableBins::Sparse(bins) => {
                job.columns.all().iter().map(|it| bins.span(it.source as usize).len() as f64).sum()
            }
        };
        let cells = f64::from(job.outputs) * values * (1.0 + 0.4 * depth);
        let asks_host = job.settings.leaves.is_some() || job.needs_histograms();
        let batches = f64::from(job.outputs.div_ceil(if job.has_like_trees() { 8 } else { 1 }));
        let gpu_seconds =
            cells * CELL_SECONDS[1] + batches * depth * LEVEL_SECONDS[usize::from(asks_host)];
        let effort = Effort { core_seconds: cells * CELL_SECONDS[0], gpu_seconds };
        let mut handover =
            Self { device, effort, patience, started: Instant::now(), rounds: 0, saving: 0.0 };
        let doubt = if device.is_deferred() { DOUBT } else { 1.0 };
        handover.saving = device.saving(effort) * handover.likely_rounds(rounds) / doubt;
        handover
    }

    /// Of those that are `left`. A run that may stop early is taken to go on for as long as it has gone.
    fn likely_rounds(&self, left: u32) -> f64 {
        self.patience
            .map_or(left, |it| left.min(self.rounds.saturating_add(it.saturating_mul(4))))
            .into()
    }

    fn saving_so_far(&self) -> f64 {
        self.started.elapsed().as_secs_f64() - self.effort.gpu_seconds * f64::from(self.rounds)
    }

    /// Is told of each round on the CPU, and says whether the ones that are `left` should go to a GPU.
    pub fn is_due(&mut self, left: u32) -> bool {
        self.rounds += 1;
        if self.started.elapsed().as_secs_f64() > TRIAL_SECONDS {
            let saving = self.saving_so_far() / f64::from(self.rounds) * self.likely_rounds(left);
            self.saving = saving - TRIAL_SECONDS;
        }
        self.device.is_worth_moving(self.saving)
    }

    /// Opens the GPU, if it is time for that and there is one.
    pub fn gpu(&mut self) -> Option<Device> {
        self.device.gpu_to_save(std::mem::take(&mut self.saving))
    }

    /// Is told that training has ended on the CPU.
    pub fn end(self) {
        self.device.forgo(self.saving_so_far());
    }
}
