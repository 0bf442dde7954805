//! What the check has found of a GPU, kept between processes as a small file in the user's cache.
//!
//! Where there is no such folder, as in a browser, the check runs each time.

use std::fs;
use std::path::PathBuf;

use super::cases::ANSWERS;
use super::report::{self, Case};
use crate::device::gpu::Gpu;

/// How much of a compiler's message a note quotes.
const REASON_CHARACTERS: usize = 240;

pub(super) fn of(cases: &[Case]) -> Result<(), String> {
    let Some(case) = cases.iter().find(|it| !it.holds()) else { return Ok(()) };
    let reason = format!("the check of {} failed: {}", case.name(), case.outcome());
    let words = Vec::from_iter(reason.split_whitespace()).join(" ");
    Err(words.chars().take(REASON_CHARACTERS).collect())
}

pub(super) fn recall(gpu: &Gpu) -> Option<Result<(), String>> {
    serde_json::from_slice(&fs::read(path(gpu)?).ok()?).ok()
}

/// A lack of memory or a lost device may be over by the next time, so those leave no verdict.
pub(super) fn keep(gpu: &Gpu, cases: &[Case]) {
    let Some(path) = path(gpu) else { return };
    if cases.iter().any(Case::is_inconclusive) {
        _ = fs::remove_file(path);
    } else if let (Some(folder), Ok(verdict)) = (path.parent(), serde_json::to_vec(&of(cases))) {
        _ = fs::create_dir_all(folder).and_then(|()| fs::write(&path, verdict));
    }
}

/// The name follows all that can change an outcome.
fn path(gpu: &Gpu) -> Option<PathBuf> {
    let build = (env!("CARGO_PKG_VERSION"), cfg!(feature = "static-dxc"), ANSWERS);
    let setting = (build, report::system(), gpu.adapter(), gpu.limits());
    let name = format!("{:08x}.json", crc32fast::hash(format!("{setting:?}").as_bytes()));
    #[cfg(feature = "internals")]
    if let Some(flaw) = &gpu.options().flaw {
        return Some(flaw.cache.join(name));
    }
    Some(cache()?.join("tilewise/checks").join(name))
}

#[cfg(not(target_arch = "wasm32"))]
fn cache() -> Option<PathBuf> {
    dirs::cache_dir()
}

#[cfg(target_arch = "wasm32")]
fn cache() -> Option<PathBuf> {
    None
}
