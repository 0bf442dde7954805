//! Runs `with_xgboost.py`, which sets the command beside the real XGBoost.
//!
//! `TILEWISE_PYTHON` names a Python that has xgboost and pandas.

use std::process::Command;

use crate::harness::{Setup, Suite};

const SCRIPT: &str = include_str!("with_xgboost.py");

pub fn register(suite: &mut Suite) {
    let ignored =
        std::env::var_os("TILEWISE_PYTHON").is_none().then_some("TILEWISE_PYTHON is not set");
    for line in SCRIPT.lines() {
        let Some((test, _)) = line.strip_prefix("def test_").and_then(|it| it.split_once('('))
        else {
            continue;
        };
        let name = format!("boost::xgboost::{test}");
        suite.add_slow_on(&[Setup::Native, Setup::Tuned], &name, ignored, move |setup| {
            run(setup, test)
        });
    }
}

fn run(setup: Setup, test: &str) {
    let (folder, device) = (
        tempfile::tempdir().unwrap(),
        setup.device().adapter().map_or("cpu".into(), ToString::to_string),
    );
    let mut python = Command::new(std::env::var_os("TILEWISE_PYTHON").unwrap());
    python.current_dir(&folder).args(["-c", SCRIPT, test, env!("CARGO_BIN_EXE_tilewise"), &device]);
    // Tests run side by side, and OpenMP's threads spin while they wait for a core.
    let output = python.env("OMP_NUM_THREADS", "1").output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
