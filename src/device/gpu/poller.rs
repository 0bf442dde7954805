//! Drives wgpu's callbacks, so that waiting for the GPU never blocks an executor.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Weak;
use std::time::Duration;

#[cfg(not(target_arch = "wasm32"))]
use futures_channel::oneshot;
use web_time::Instant;

use super::Gpu;
use super::pool::Pool;
use crate::device::AdapterKind;
use crate::{Error, Result};

/// Polls, and tells whether that timed out.
///
/// wgpu panics if the driver reports a lost device during a poll, and then never runs the callbacks
/// that are pending. So a job must hear of this before it waits for one.
pub(super) fn poll(device: &wgpu::Device, how: wgpu::PollType) -> Result<bool> {
    guarded(|| matches!(device.poll(how), Err(wgpu::PollError::Timeout)))
}

fn guarded<T>(poll: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(poll)).map_err(|panic| {
        let reason = panic.downcast::<String>().map(|text| *text);
        Error::DeviceLost(reason.unwrap_or_else(|_| "the driver has stopped answering".into()))
    })
}

/// Who sees to it that a submission's callbacks run.
#[derive(Default)]
pub(super) enum Waiter {
    /// A blocking call does, when it needs them.
    Caller(wgpu::SubmissionIndex),
    #[cfg(not(target_arch = "wasm32"))]
    Poller(oneshot::Receiver<Result<bool>>),
    /// A browser does so by itself.
    #[default]
    Nobody,
}

impl Waiter {
    pub async fn wait(self, gpu: &Gpu) -> Result<()> {
        match self {
            Self::Caller(index) => wait_here(gpu, &index),
            #[cfg(not(target_arch = "wasm32"))]
            Self::Poller(outcome) => outcome.await.map_err(|_| stopped())?.map(drop),
            Self::Nobody => Ok(()),
        }
    }
}

/// A short wait spins. Waking a thread, on a core that has gone cold, can take longer than a kernel.
fn wait_here(gpu: &Gpu, index: &wgpu::SubmissionIndex) -> Result<()> {
    const SPIN: Duration = Duration::from_millis(20);
    let times_out = |timeout| {
        poll(&gpu.device, wgpu::PollType::Wait { submission_index: Some(index.clone()), timeout })
    };
    // A software adapter needs the core.
    let (start, spins) = (Instant::now(), gpu.adapter.kind() == AdapterKind::Discrete);
    while spins && start.elapsed() < SPIN {
        if !times_out(Some(Duration::ZERO))? {
            return Ok(());
        }
    }
    times_out(None).map(drop)
}

#[cfg(not(target_arch = "wasm32"))]
fn stopped() -> Error {
    Error::DeviceLost("it can no longer be polled".into())
}

#[cfg(not(target_arch = "wasm32"))]
type Request = (Option<wgpu::SubmissionIndex>, oneshot::Sender<Result<bool>>);

/// A thread that waits for each submission of an async job in turn, and frees the pool's stale
/// buffers. A browser has its event loop instead.
pub(super) struct Poller {
    #[cfg(not(target_arch = "wasm32"))]
    thread: Option<(std::sync::mpsc::Sender<Request>, std::thread::JoinHandle<()>)>,
}

#[cfg(not(target_arch = "wasm32"))]
impl Poller {
    const TICK: Duration = Duration::from_secs(1);

    pub fn start(device: &wgpu::Device, pool: Weak<Pool>) -> Result<Self> {
        use std::sync::mpsc::RecvTimeoutError::{Disconnected, Timeout};
        let (sender, submissions) = std::sync::mpsc::channel::<Request>();
        let device = device.clone();
        super::exit::close_before_the_driver();
        let wait = move || {
            loop {
                match submissions.recv_timeout(Self::TICK) {
                    Ok((submission_index, outcome)) => {
                        let how = wgpu::PollType::Wait { submission_index, timeout: None };
                        _ = outcome.send(poll(&device, how));
                    }
                    Err(Timeout) => {}
                    Err(Disconnected) => break,
                }
                super::exit::IDLE_WORK.unless_closed(|| {
                    if pool.upgrade().is_some_and(|pool| pool.free_stale()) {
                        _ = poll(&device, wgpu::PollType::Poll);
                    }
                });
            }
        };
        let thread = std::thread::Builder::new().name("tilewise-poll".into()).spawn(wait);
        let thread = thread.map_err(|e| Error::Device(format!("cannot start a thread: {e}")))?;
        Ok(Self { thread: Some((sender, thread)) })
    }

    /// Has the callbacks of `submission` run once it is done.
    pub fn watch(&self, submission: Option<wgpu::SubmissionIndex>) -> Result<Waiter> {
        let ((requests, _), (sender, outcome)) =
            (self.thread.as_ref().ok_or_else(stopped)?, oneshot::channel());
        requests.send((submission, sender)).map_err(|_| stopped())?;
        Ok(Waiter::Poller(outcome))
    }
}

#[cfg(not(target_arch = "wasm32"))]
impl Drop for Poller {
    fn drop(&mut self) {
        // Some drivers crash if the process exits while another thread is closing the device.
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            if thread.thread().id() != std::thread::current().id() {
                let _ = thread.join();
            }
        }
    }
}

#[cfg(target_arch = "wasm32")]
impl Poller {
    pub fn start(_: &wgpu::Device, _: Weak<Pool>) -> Result<Self> {
        Ok(Self {})
    }

    pub fn watch(&self, _: Option<wgpu::SubmissionIndex>) -> Result<Waiter> {
        Ok(Waiter::Nobody)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_poll_that_panics_is_a_lost_device() {
        let error = super::guarded(|| std::panic::panic_any("it is gone".to_string())).unwrap_err();
        assert_eq!(error.to_string(), "the GPU was lost: it is gone");
    }
}
