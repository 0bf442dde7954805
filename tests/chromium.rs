//! Starts the Chromium that `TILEWISE_CHROMIUM` names.

use std::path::Path;
use std::process::Command;

/// Why its tests are ignored, if they are.
pub fn absence() -> Option<&'static str> {
    std::env::var_os("TILEWISE_CHROMIUM").is_none().then_some("TILEWISE_CHROMIUM is not set")
}

/// With no window and no network of its own. Its profile goes beside the page.
pub fn showing(page: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("TILEWISE_CHROMIUM").unwrap());
    command
        .args(["--headless", "--enable-logging=stderr", "--no-first-run", "--disable-quic"])
        .args(["--disable-background-networking", "--disable-component-update", "--disable-sync"])
        // Chromium's sandbox does not start for root.
        .args(is_owned_by_root(page).then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", page.with_extension("profile").display()))
        .arg(format!("file://{}", page.display()));
    command
}

fn is_owned_by_root(_file: &Path) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::uid(&_file.metadata().unwrap()) == 0;
    #[cfg(not(unix))]
    false
}
