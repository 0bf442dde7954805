//! The known answers, and what becomes of an adapter that does not give them.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tilewise::device::{DeviceBuilder, DeviceChoice};
use tilewise::internals::{Flaw, Limits, check_with_kernels, shaders};
use tilewise::{Booster, Device, Objective};

use crate::harness::{Setup, Suite, assert_says};
use crate::tables::Mixed;

pub fn register(suite: &mut Suite) {
    let name = |test| format!("device::check::{test}");
    suite.add(
        &name("the_cpu_gives_the_recorded_answers"),
        None,
        the_cpu_gives_the_recorded_answers,
    );
    suite.add_on(
        &[Setup::Tuned],
        &name("every_kernel_is_run_and_right"),
        None,
        every_kernel_is_run_and_right,
    );
    suite.add_slow_on(
        &[Setup::Baseline],
        &name("every_kernel_is_run_and_right"),
        None,
        every_kernel_is_run_and_right,
    );
    suite.add_on(
        &[Setup::Tuned],
        &name("a_flawed_adapter_gives_way_to_the_cpu"),
        None,
        a_flawed_adapter_gives_way_to_the_cpu,
    );
    suite.add_slow_on(
        &[Setup::Tuned],
        &name("flawed_fast_kernels_give_way_to_the_baseline"),
        None,
        flawed_fast_kernels_give_way_to_the_baseline,
    );
    suite.add_on(
        &[Setup::Baseline],
        &name("a_pass_that_stops_short_is_an_error"),
        None,
        a_pass_that_stops_short_is_an_error,
    );
}

fn the_cpu_gives_the_recorded_answers() {
    let report = Setup::Native.device().check();
    let line = |it: &tilewise::check::Case| format!("{} {}\n", &it.outcome()[..8], it.name());
    let found = String::from_iter(report.cases().iter().map(line));
    assert!(
        report.holds(),
        "{report}\n\nIf that is meant, src/check/answers.txt becomes:\n{found}"
    );
    assert_eq!(report.cases().len(), include_str!("../../src/check/answers.txt").lines().count());
}

fn every_kernel_is_run_and_right(setup: Setup) {
    let (cases, compiled) = check_with_kernels(setup.device()).unwrap();
    assert!(
        cases.iter().all(|it| it.holds()),
        "{:#?}",
        Vec::from_iter(cases.iter().filter(|it| !it.holds()))
    );
    // Training has a closed list of variants. The other kernels take the widths of their input.
    let without_constants = |wgsl: &str| {
        String::from_iter(
            wgsl.lines().skip_while(|it| it.starts_with("const ") || it.starts_with("enable ")),
        )
    };
    let bodies = Vec::from_iter(compiled.iter().map(|it| without_constants(it)));
    let pins = setup == Setup::Tuned
        && setup.device().adapter().unwrap().kind() != tilewise::device::AdapterKind::Integrated;
    let missed = shaders(&tilewise::internals::limits(setup.device())).into_iter().filter(|it| {
        match it.name() {
            "device/stamp" if setup == Setup::Tuned => false,
            "boost/pin" | "boost/fetch_rows" | "boost/fetch_built" if !pins => false,
            name if name.starts_with("boost/")
                && !["boost/predict", "boost/shap"].contains(&name) =>
            {
                !compiled.contains(&it.wgsl())
            }
            _ => !bodies.contains(&without_constants(&it.wgsl())),
        }
    });
    assert_eq!(Vec::from_iter(missed.map(|it| it.name())), [""; 0]);
    let predictions = compiled.iter().filter(|it| it.contains("fn find_leaves"));
    let staged = Vec::from_iter(predictions.map(|it| it.contains("STAGED_WORDS = 0u")));
    assert!(staged.contains(&true) && staged.contains(&false));
}

fn flawed(rewrite: fn(&str, &Limits) -> String, cache: &Path) -> DeviceBuilder {
    Device::builder().flaw(Flaw { rewrite, cache: cache.into() })
}

/// As a compiler would that takes its liberties with division.
fn miscompiled(wgsl: &str, _: &Limits) -> String {
    wgsl.replace("quotient += correction +", "quotient += 1 + correction +")
}

fn a_flawed_adapter_gives_way_to_the_cpu(_: Setup) {
    let rejected: fn(&str, &Limits) -> String =
        |wgsl, _| wgsl.replace("fn divide(", "fn ? divide(");
    for (rewrite, cause) in
        [(miscompiled as fn(&str, &Limits) -> String, "in place of"), (rejected, "device failed")]
    {
        static CHECKS: AtomicUsize = AtomicUsize::new(0);
        let cache = tempfile::tempdir().unwrap();
        let builder = flawed(rewrite, cache.path())
            .threads(1)
            .before_check(|_| _ = CHECKS.fetch_add(1, Relaxed));
        let device = builder.clone().build().unwrap();
        assert_eq!(device.adapter(), None);
        assert_says(device.passed_over().last().unwrap(), &["cannot be used", "arithmetic", cause]);
        assert!(CHECKS.swap(0, Relaxed) > 0);

        assert_says(builder.choose(DeviceChoice::Gpu).build().unwrap_err(), &["arithmetic", cause]);
        assert_eq!(CHECKS.load(Relaxed), 0, "the verdict was kept");
    }
}

fn flawed_fast_kernels_give_way_to_the_baseline(setup: Setup) {
    let cache = tempfile::tempdir().unwrap();
    let builder = flawed(
        |wgsl, limits| {
            if limits.invocations > 256 { miscompiled(wgsl, limits) } else { wgsl.into() }
        },
        cache.path(),
    );
    let device = builder.clone().build().unwrap();
    assert_eq!(device.adapter().unwrap().name(), setup.device().adapter().unwrap().name());
    assert_says(device.passed_over().last().unwrap(), &["the faster kernels of", "arithmetic"]);
    let (booster, data) =
        (Booster::new(Objective::Binary).rounds(3), Mixed::new(500, Objective::Binary).dataset());
    assert!(
        booster.fit(&device, &data).unwrap() == booster.fit(Setup::Native.device(), &data).unwrap()
    );

    let report = builder.check_first(false).build().unwrap().check();
    assert!(!report.holds());
    assert_says(report, &["FAILED  arithmetic", "ok      join", "cases failed"]);
}

fn a_pass_that_stops_short_is_an_error(setup: Setup) {
    let cache = tempfile::tempdir().unwrap();
    let flaw = Flaw {
        rewrite: |wgsl, _| wgsl.replace("passes += 1u", "passes += 0u"),
        cache: cache.path().into(),
    };
    assert_says(setup.builder().flaw(flaw).build().unwrap_err(), &["stopped before its end"]);
}
