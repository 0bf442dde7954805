//! What the check found, as values and as text for a bug report.

use std::env::consts::{ARCH, OS};
use std::fmt;

use serde_json::json;

use crate::{Device, Error, Result};

/// The outcome of [`Device::check`]. It displays as a page to paste into a bug report.
#[derive(Clone, Debug)]
pub struct Report {
    /// What ran, and on what.
    setting: Vec<(&'static str, String)>,
    passed_over: Vec<String>,
    cases: Vec<Case>,
}

/// One job with a known answer.
#[derive(Clone, Debug)]
pub struct Case {
    name: String,
    expected: Option<u32>,
    found: Result<u32, String>,
    is_inconclusive: bool,
}

impl Case {
    pub(super) fn new(name: String, expected: Option<u32>, found: Result<u32>) -> Self {
        let is_inconclusive = matches!(
            found,
            Err(Error::OutOfMemory { .. } | Error::HostMemory { .. } | Error::DeviceLost(_))
        );
        Self { name, expected, found: found.map_err(|it| it.to_string()), is_inconclusive }
    }

    /// What it tries.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the device gave the recorded answer.
    pub fn holds(&self) -> bool {
        self.found.as_ref().is_ok_and(|&found| Some(found) == self.expected)
    }

    /// The checksum of the result, with the recorded one if they differ; or the error.
    pub fn outcome(&self) -> String {
        match (&self.found, self.expected) {
            (Ok(found), _) if self.holds() => format!("{found:08x}"),
            (Ok(found), Some(expected)) => format!("{found:08x} in place of {expected:08x}"),
            (Ok(found), None) => format!("{found:08x}, for which no answer is recorded"),
            (Err(error), _) => error.clone(),
        }
    }

    pub(super) fn is_inconclusive(&self) -> bool {
        self.is_inconclusive
    }
}

impl Report {
    pub(super) fn new(device: &Device, cases: Vec<Case>) -> Self {
        let version = env!("CARGO_PKG_VERSION").into();
        let mut setting =
            vec![("version", version), ("system", system()), ("device", device.to_string())];
        if let Some(adapter) = device.adapter() {
            let limits = device.limits();
            let limits = format!(
                "{} invocations, {} bytes a workgroup, {} bytes a buffer",
                limits.invocations, limits.workgroup_bytes, limits.buffer_bytes
            );
            let kind = format!("{:?}", adapter.kind()).to_lowercase();
            setting.extend([
                ("kind", kind),
                ("driver", adapter.driver().into()),
                ("limits", limits),
            ]);
        }
        Self {
            setting,
            passed_over: device.passed_over().iter().map(ToString::to_string).collect(),
            cases,
        }
    }

    /// Whether every answer is right.
    pub fn holds(&self) -> bool {
        self.cases.iter().all(Case::holds)
    }

    /// Every job that was tried.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// The same facts as one JSON object.
    pub fn to_json(&self) -> String {
        let case =
            |it: &Case| json!({"name": it.name, "holds": it.holds(), "outcome": it.outcome()});
        let cases = Vec::from_iter(self.cases.iter().map(case));
        let mut object =
            json!({"holds": self.holds(), "passed_over": self.passed_over, "cases": cases});
        self.setting.iter().for_each(|(name, value)| object[name] = json!(value));
        object.to_string()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Tilewise check")?;
        self.setting.iter().try_for_each(|(name, value)| writeln!(f, "{name:8}{value}"))?;
        self.passed_over.iter().try_for_each(|problem| writeln!(f, "{:8}{problem}", "note"))?;
        writeln!(f)?;
        for case in &self.cases {
            let mark = if case.holds() { "ok" } else { "FAILED" };
            writeln!(f, "{mark:8}{:32}{}", case.name, case.outcome())?;
        }
        match (self.cases.iter().filter(|it| !it.holds()).count(), self.cases.len()) {
            (0, all) => write!(f, "\nAll {all} answers are right."),
            (failed, all) => write!(f, "\n{failed} of {all} cases failed."),
        }
    }
}

/// With its version, since on a Mac the shader compiler comes with the system.
pub(super) fn system() -> String {
    #[cfg(not(target_arch = "wasm32"))]
    if let Ok(name) = sysinfo::System::long_os_version() {
        return format!("{name}, {ARCH}");
    }
    format!("{OS} {ARCH}").trim().into()
}
