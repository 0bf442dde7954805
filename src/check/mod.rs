//! Known answers, which prove a device.
//!
//! Every back end computes the same bits, so one recorded checksum for each case serves them all.
//! Between them the cases run every kernel, in the variants that the device's limits choose.
//!
//! ```
//! let report = tilewise::Device::auto()?.check();
//! assert!(report.holds(), "{report}");
//! # Ok::<(), tilewise::Error>(())
//! ```

mod arithmetic;
mod boosting;
mod cases;
mod opening;
mod points;
mod report;
mod run;
mod tables;
mod verdict;

#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(crate) use arithmetic::shader;
#[cfg(feature = "wgpu-31")]
pub(crate) use opening::trial;
pub use report::{Case, Report};
#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(crate) use run::{Extent, bench, run};

use crate::Device;

impl Device {
    /// Runs every kernel on small made data, and compares with the recorded answers.
    ///
    /// It takes a budget of its own. A device that is opened later goes by the outcome.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn check(&self) -> Report {
        pollster::block_on(self.check_async())
    }

    /// The async twin of [`Device::check`].
    pub async fn check_async(&self) -> Report {
        let device = self.opened();
        let cases = run::run_beside(device.gpu(), self.threads(), run::Extent::All).await;
        if let Some(gpu) = device.gpu().filter(|it| it.options().is_hardware(it.adapter())) {
            verdict::keep(gpu, &cases);
        }
        Report::new(self, cases)
    }
}
