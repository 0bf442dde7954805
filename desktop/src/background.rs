//! Runs one job on a thread of its own, and shares with the window what it has found so far.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use tilewise::{Error, Progress};

#[derive(Default)]
pub struct Live {
    pub progress: Option<Progress>,
    pub loss_name: String,
    /// For the training rows and for the held-out rows: each round, and its loss.
    pub curves: [Vec<[f64; 2]>; 2],
}

#[derive(Clone, Default)]
pub struct Link(Arc<(Mutex<Live>, AtomicBool)>);

impl Link {
    pub fn live(&self) -> MutexGuard<'_, Live> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn cancel(&self) {
        self.0.1.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.1.load(Relaxed)
    }

    /// The library's progress callback.
    pub fn watcher(&self) -> impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + use<> {
        let link = self.clone();
        move |progress| {
            link.live().progress = Some(*progress);
            if link.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }
}

pub struct Task<T> {
    pub link: Link,
    thread: JoinHandle<tilewise::Result<T>>,
}

impl<T: Send + 'static> Task<T> {
    pub fn start(job: impl FnOnce(&Link) -> tilewise::Result<T> + Send + 'static) -> Self {
        let link = Link::default();
        let own = link.clone();
        Self { link, thread: std::thread::spawn(move || job(&own)) }
    }

    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    /// `None` if it was cancelled.
    pub fn finish(self) -> Result<Option<T>, String> {
        match self.thread.join() {
            Ok(Ok(result)) => Ok(Some(result)),
            Ok(Err(Error::Cancelled)) => Ok(None),
            Ok(Err(error)) => Err(format!("error: {}", explain(&error))),
            Err(_) => Err("error: a bug in Tilewise stopped the job".into()),
        }
    }
}

/// In the terms of the window, which has no budget to set and keeps a file open between jobs.
fn explain(error: &Error) -> String {
    match error {
        Error::Budget { .. } | Error::OutOfMemory { .. } => {
            format!("{error}\n  help: set \"Device\" to \"CPU\"")
        }
        _ => tilewise::explore::explain(error).replace(
            "changed while it was being read",
            "has changed on disk since it was opened; open it again",
        ),
    }
}
