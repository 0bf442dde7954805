//! Tight budgets, refused allocations, lost devices and shared ones, for every kind of job.

#[path = "../../benches/failures/runs/mod.rs"]
#[expect(dead_code, reason = "the benchmark alone starts a second process")]
mod five_failures;
mod jobs;

use crate::harness::{Setup, Suite};

pub fn register(suite: &mut Suite) {
    jobs::register(suite);
    for (name, run) in five_failures::RUNS {
        let name = format!("faults::five_failures::{}", name.replace('-', "_"));
        suite.add_slow_on(&[Setup::Native, Setup::Tuned], &name, None, move |setup| {
            run(&five_failures::Bench { settings: setup.builder(), is_small: true }).unwrap();
        });
    }
}
