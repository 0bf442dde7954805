//! Drives wgpu's callbacks, so that waiting for the GPU never blocks an executor.

use std::sync::Weak;

use super::pool::Pool;
use crate::Result;

/// A thread that waits for each submission in turn, and empties the pool when none has come for a
/// while. A browser has its event loop instead.
pub(super) struct Poller {
    #[cfg(not(target_arch = "wasm32"))]
    thread: Option<(
        std::sync::mpsc::Sender<Option<wgpu::SubmissionIndex>>,
        std::thread::JoinHandle<()>,
    )>,
}

#[cfg(not(target_arch = "wasm32"))]
impl Poller {
    const IDLE: std::time::Duration = std::time::Duration::from_secs(2);

    pub fn start(device: &wgpu::Device, pool: Weak<Pool>) -> Result<Self> {
        use std::sync::mpsc::RecvTimeoutError::{Disconnected, Timeout};
        let (sender, submissions) = std::sync::mpsc::channel();
        let device = device.clone();
        let wait = move || {
            loop {
                // If a wait fails the device is lost, and the job hears so from its mappings.
                match submissions.recv_timeout(Self::IDLE) {
                    Ok(submission_index) => {
                        _ = device.poll(wgpu::PollType::Wait { submission_index, timeout: None });
                    }
                    Err(Timeout) => _ = pool.upgrade().map(|pool| pool.free_all()),
                    Err(Disconnected) => break,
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
