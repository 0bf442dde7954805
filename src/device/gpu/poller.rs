//! Drives wgpu's callbacks, so that waiting for the GPU never blocks an executor.

use std::sync::Weak;
use std::time::Duration;

use web_time::Instant;

use super::Gpu;
use super::pool::Pool;
use crate::Result;
use crate::device::AdapterKind;

/// Waits for a submission on a blocking caller's own thread.
///
/// A short wait spins. Waking a thread, on a core that has gone cold, can take longer than a kernel.
pub(super) fn wait_here(gpu: &Gpu, index: wgpu::SubmissionIndex) {
    const SPIN: Duration = Duration::from_millis(20);
    let poll = |timeout| {
        gpu.device.poll(wgpu::PollType::Wait { submission_index: Some(index.clone()), timeout })
    };
    // A software adapter needs the core.
    let (start, spins) = (Instant::now(), gpu.adapter.kind() == AdapterKind::Discrete);
    while spins && start.elapsed() < SPIN {
        if !matches!(poll(Some(Duration::ZERO)), Err(wgpu::PollError::Timeout)) {
            return;
        }
    }
    // If the wait fails the device is lost, and the job hears so from its mappings.
    _ = poll(None);
}

/// A thread that waits for each submission of an async job in turn, and frees the pool's stale
/// buffers. A browser has its event loop instead.
pub(super) struct Poller {
    #[cfg(not(target_arch = "wasm32"))]
    thread: Option<(
        std::sync::mpsc::Sender<Option<wgpu::SubmissionIndex>>,
        std::thread::JoinHandle<()>,
    )>,
}

#[cfg(not(target_arch = "wasm32"))]
impl Poller {
    const TICK: Duration = Duration::from_secs(1);

    pub fn start(device: &wgpu::Device, pool: Weak<Pool>) -> Result<Self> {
        use std::sync::mpsc::RecvTimeoutError::{Disconnected, Timeout};
        let (sender, submissions) = std::sync::mpsc::channel();
        let device = device.clone();
        let wait = move || {
            loop {
                match submissions.recv_timeout(Self::TICK) {
                    Ok(submission_index) => {
                        _ = device.poll(wgpu::PollType::Wait { submission_index, timeout: None });
                    }
                    Err(Timeout) => {}
                    Err(Disconnected) => break,
                }
                if pool.upgrade().is_some_and(|pool| pool.free_stale()) {
                    _ = device.poll(wgpu::PollType::Poll);
                }
            }
        };
        let thread = std::thread::Builder::new().name("tilewise-poll".into()).spawn(wait);
        let thread =
            thread.map_err(|e| crate::Error::Device(format!("cannot start a thread: {e}")))?;
        Ok(Self { thread: Some((sender, thread)) })
    }

    /// Has the callbacks of `submission` run once it is done.
    pub fn watch(&self, submission: Option<wgpu::SubmissionIndex>) -> Result<()> {
        let sent = self.thread.as_ref().and_then(|(sender, _)| sender.send(submission).ok());
        sent.ok_or_else(|| crate::Error::DeviceLost("it can no longer be polled".into()))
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

    pub fn watch(&self, _: Option<wgpu::SubmissionIndex>) -> Result<()> {
        Ok(())
    }
}
