//! Runs a test once for each back end and set of limits.
//!
//! Without an adapter the GPU tests are listed as ignored, unless `TILEWISE_REQUIRE_GPU` is set,
//! which makes them fail. `TILEWISE_DEVICE` names the adapter; the default is the best.

use std::fmt::Display;
use std::process::ExitCode;
use std::sync::OnceLock;

use libtest_mimic::{Arguments, Trial};
use tilewise::Device;
use tilewise::device::{AdapterKind, DeviceBuilder, DeviceChoice};
use tilewise::internals::Limits;

/// So low that a thousand rows take several tiles, and a tree of depth 6 several batches of nodes.
/// Every hash table misses this cache, so its keys are partitioned.
pub const TINY: Limits = Limits {
    buffer_bytes: 512 << 10,
    grid_width: 7,
    tile_rows: 333,
    cache_bytes: 1024,
    ..Limits::BASELINE
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setup {
    Native,
    /// The adapter's own limits, and so the tuned kernels.
    Tuned,
    /// WebGPU's default limits, with no optional feature.
    Baseline,
    Tiny,
}

impl Setup {
    pub const ALL: &[Self] = &[Self::Native, Self::Tuned, Self::Baseline, Self::Tiny];
    pub const GPU: &[Self] = &[Self::Tuned, Self::Baseline, Self::Tiny];

    pub fn builder(self) -> DeviceBuilder {
        let gpu = std::env::var("TILEWISE_DEVICE").map_or(DeviceChoice::Gpu, DeviceChoice::Named);
        let gpu = Device::builder().choose(gpu).check_first(false);
        match self {
            Self::Native => Device::builder().choose(DeviceChoice::Cpu),
            Self::Tuned => gpu,
            Self::Baseline => gpu.baseline(true),
            Self::Tiny => gpu.baseline(true).force_limits(TINY),
        }
    }

    fn try_device(self) -> &'static tilewise::Result<Device> {
        static DEVICES: [OnceLock<tilewise::Result<Device>>; 4] = [const { OnceLock::new() }; 4];
        DEVICES[self as usize].get_or_init(|| self.builder().build())
    }

    /// A device that tests share, also at the same time.
    pub fn device(self) -> &'static Device {
        self.try_device().as_ref().unwrap()
    }
}

pub struct Suite {
    trials: Vec<Trial>,
    /// Why GPU tests are ignored, if they are.
    no_adapter: Option<&'static str>,
    /// Likewise for those that take a software adapter long.
    too_slow: Option<&'static str>,
}

impl Suite {
    pub fn new() -> Self {
        let required = std::env::var_os("TILEWISE_REQUIRE_GPU").is_some();
        if let Ok(device) = Setup::Tuned.try_device() {
            eprintln!("GPU tests run on {device}");
        }
        let absent = Setup::Tuned.try_device().is_err() && !required;
        let adapter = Setup::Tuned.try_device().as_ref().ok().and_then(Device::adapter);
        let is_software = adapter.is_some_and(|it| it.kind() == AdapterKind::Software);
        let spares_time = is_software && std::env::var_os("TILEWISE_SLOW").is_none();
        Self {
            trials: Vec::new(),
            too_slow: spares_time.then_some("slow on a software adapter; set TILEWISE_SLOW"),
            no_adapter: absent.then_some("no GPU adapter; scripts/test installs one"),
        }
    }

    /// The reason, if any, is shown beside the ignored test.
    pub fn add(&mut self, name: &str, ignored: Option<&str>, test: impl FnOnce() + Send + 'static) {
        let trial = Trial::test(name.trim_start_matches("suite::"), || {
            test();
            Ok(())
        });
        self.trials
            .push(trial.with_ignored_flag(ignored.is_some()).with_kind(ignored.unwrap_or("")));
    }

    pub fn add_on(
        &mut self,
        setups: &[Setup],
        name: &str,
        ignored: Option<&str>,
        test: impl Fn(Setup) + Copy + Send + 'static,
    ) {
        for &setup in setups {
            let ignored = self.no_adapter.filter(|_| setup != Setup::Native).or(ignored);
            self.add(&format!("{name}::{setup:?}").to_lowercase(), ignored, move || test(setup));
        }
    }

    /// The same for a test that a software adapter runs only on request. Its name gets `slow`.
    pub fn add_slow_on(
        &mut self,
        setups: &[Setup],
        name: &str,
        ignored: Option<&str>,
        test: impl Fn(Setup) + Copy + Send + 'static,
    ) {
        for &setup in setups {
            match setup {
                Setup::Native => self.add_on(&[setup], name, ignored, test),
                _ => {
                    self.add_on(&[setup], &format!("{name}::slow"), ignored.or(self.too_slow), test)
                }
            }
        }
    }

    pub fn run(self) -> ExitCode {
        libtest_mimic::run(&Arguments::from_args(), self.trials).exit_code()
    }
}

/// Declares `register` for a module's tests: those that need no device, and those for each setup.
macro_rules! tests {
    ($(plain: [$($plain:ident),* $(,)?];)? $(on $setups:expr => [$($test:ident),* $(,)?];)*) => {
        pub fn register(suite: &mut $crate::harness::Suite) {
            $($(suite.add(concat!(module_path!(), "::", stringify!($plain)), None, $plain);)*)?
            $($(suite.add_on($setups, concat!(module_path!(), "::", stringify!($test)), None, $test);)*)*
        }
    };
}
pub(crate) use tests;

#[track_caller]
pub fn assert_says(message: impl Display, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} does not say {parts:?}");
}

/// A property test that draws the same cases on every run.
pub fn check<S: proptest::strategy::Strategy>(
    cases: u32,
    strategy: S,
    property: impl Fn(S::Value),
) {
    use proptest::test_runner::{Config, RngSeed, TestRunner};
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap();
}
