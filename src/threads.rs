//! The host threads that a device or a data set works on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use web_time::Instant;

use crate::{Error, Result};

/// A pool of a stated size, or else rayon's current one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Threads(Option<Arc<rayon::ThreadPool>>);

impl Threads {
    const MAX: usize = 4096;

    pub fn new(count: Option<usize>) -> Result<Self> {
        let Some(count) = count else { return Ok(Self(None)) };
        let valid = (1..=Self::MAX).contains(&count);
        Error::require(valid, "threads", format_args!("from 1 to {}", Self::MAX), count)?;
        if cfg!(target_arch = "wasm32") {
            // A browser cannot build a pool; rayon's iterators run on the calling thread.
            return Ok(Self(None));
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build();
        let pool = pool.map_err(|error| Error::Device(format!("cannot start threads: {error}")))?;
        Ok(Self(Some(Arc::new(pool))))
    }

    pub fn count(&self) -> usize {
        self.0.as_ref().map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads())
    }

    /// Keeps the other threads looking for work until the result is dropped, or none comes for a
    /// while. Waking a thread can take longer than its share of a short step.
    pub fn keep_awake(&self) -> Awake {
        const PATIENCE: Duration = Duration::from_millis(1);
        let (awake, owner) = (Awake::default(), rayon::current_thread_index());
        let is_over = awake.0.clone();
        let linger = move |thread: rayon::BroadcastContext<'_>| {
            let mut busy = Instant::now();
            while Some(thread.index()) != owner
                && !is_over.load(Relaxed)
                && busy.elapsed() < PATIENCE
            {
                match rayon::yield_now() {
                    Some(rayon::Yield::Executed) => busy = Instant::now(),
                    _ => std::thread::yield_now(),
                }
            }
        };
        match &self.0 {
            _ if self.count() == 1 => {}
            Some(pool) => pool.spawn_broadcast(linger),
            None => rayon::spawn_broadcast(linger),
        }
        awake
    }

    /// Runs `work` on one of the threads, so that its parallel iterators use the others.
    pub fn run<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let (mut work, mut result) = (Some(work), None);
        self.enter(&mut || result = work.take().map(|work| work()));
        result.expect("the work has run")
    }

    /// It is not generic, since each copy brings much of rayon's code with it.
    fn enter(&self, work: &mut (dyn FnMut() + Send)) {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => rayon::scope(|_| work()),
        }
    }
}

/// See [`Threads::keep_awake`].
#[derive(Default)]
#[must_use]
pub(crate) struct Awake(Arc<AtomicBool>);

impl Drop for Awake {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
