//! A device that works on the CPU until a job would repay opening a GPU. The results are the same on both.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::Device;

/// About what it takes to open a GPU, to compile a job's kernels, and to close it again.
const OPENING_SECONDS: f64 = 0.35;

/// An estimate of a job.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// On one core, for work that all cores can share.
    pub core_seconds: f64,
    /// On a GPU that is open.
    pub gpu_seconds: f64,
}

pub(super) struct Deferred {
    open: Box<dyn Fn() -> Option<Device> + Send + Sync>,
    is_asked_for: AtomicBool,
    opened: OnceLock<Option<Device>>,
    /// The seconds that a GPU would have saved so far. Many small jobs repay one too.
    forgone: Mutex<f64>,
}

impl Deferred {
    fn opened(&self) -> Option<&Device> {
        self.opened.get()?.as_ref()
    }

    fn open(&self) -> Option<&Device> {
        // A thread of rayon's may be in the middle of this very opening.
        if self.is_asked_for.swap(true, Relaxed) && rayon::current_thread_index().is_some() {
            return self.opened();
        }
        self.opened.get_or_init(&self.open).as_ref()
    }

    fn forgone(&self) -> std::sync::MutexGuard<'_, f64> {
        self.forgone.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Device {
    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn deferring(self, open: impl Fn() -> Option<Self> + Send + Sync + 'static) -> Self {
        let (is_asked_for, opened, forgone) = Default::default();
        let deferred = Deferred { open: Box::new(open), is_asked_for, opened, forgone };
        Self { deferred: Some(Arc::new(deferred)), ..self }
    }

    /// Whether it was [built lazily](super::DeviceBuilder::build_lazily), and has not looked for a GPU yet.
    pub fn is_deferred(&self) -> bool {
        self.deferred.as_ref().is_some_and(|it| it.opened.get().is_none())
    }

    /// For a device that was built lazily, what `auto` finds, which is opened now. For any other, the device itself.
    ///
    /// Sets, maps and device arrays stay where they are made, so on a lazy device they need this to be on a GPU.
    #[must_use]
    pub fn opened(&self) -> Self {
        self.deferred
            .as_ref()
            .and_then(|it| it.open())
            .map_or_else(|| self.without_deferral(), |it| self.on(it))
    }

    /// What it is to the caller: a lazy device stands for its GPU once that is open.
    pub(super) fn shown(&self) -> &Self {
        self.deferred.as_ref().and_then(|it| it.opened()).unwrap_or(self)
    }

    /// `other` with this one's callback.
    fn on(&self, other: &Self) -> Self {
        Self { progress: self.progress.clone(), ..other.clone() }
    }

    pub(crate) fn without_deferral(&self) -> Self {
        Self { deferred: None, ..self.clone() }
    }

    /// `other` with this one's callback, if that is a device that this one gives to jobs.
    pub(crate) fn handle_to(&self, other: &Self) -> Option<Self> {
        let is_own = [self, self.shown()].iter().any(|it| it.is(other));
        is_own.then(|| self.on(other))
    }

    /// Whether a job might still move from this device's CPU to a GPU.
    pub(crate) fn may_move(&self) -> bool {
        self.is_deferred() || self.deferred.is_some() && self.shown().gpu().is_some()
    }

    /// Whether a job on a lazy device should use a GPU to save so many `seconds`.
    pub(crate) fn is_worth_moving(&self, seconds: f64) -> bool {
        let repays = |it: &Arc<Deferred>| seconds + *it.forgone() > OPENING_SECONDS;
        seconds > 0.0
            && self.may_move()
            && (!self.is_deferred() || self.deferred.as_ref().is_some_and(repays))
    }

    /// That GPU, if it should and there is one. It is opened if it must be.
    pub(crate) fn gpu_to_save(&self, seconds: f64) -> Option<Self> {
        self.is_worth_moving(seconds).then(|| self.opened()).filter(|it| it.gpu().is_some())
    }

    /// Notes that a job has stayed on the CPU, where a GPU would have saved so many `seconds`.
    pub(crate) fn forgo(&self, seconds: f64) {
        self.deferred.iter().for_each(|it| *it.forgone() += seconds.max(0.0));
    }

    /// The seconds that a GPU would save.
    pub(crate) fn saving(&self, effort: Effort) -> f64 {
        effort.core_seconds / self.threads().count() as f64 - effort.gpu_seconds
    }

    /// Where a job is to run. Only a lazy device has a choice.
    pub(crate) fn for_job(&self, effort: Effort) -> Self {
        let seconds = self.saving(effort);
        self.gpu_to_save(seconds).unwrap_or_else(|| {
            self.forgo(seconds);
            self.without_deferral()
        })
    }
}
