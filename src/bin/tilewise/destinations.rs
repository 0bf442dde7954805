//! Refuses, before any work, outputs that cannot be written or that would destroy something.

use std::path::{Path, PathBuf};

use anyhow::bail;
use same_file::Handle;
use tilewise::TableFile;
use tilewise::data::check_writable;

use crate::WrongCall;

/// What stands for standard input among the inputs.
const STDIN: &str = "-";
/// What stands for standard output among the outputs.
pub const STDOUT: &str = "/dev/stdout";

/// The regular file that a path leads to. A pipe is not opened, since that would wait for its other end.
fn identity(path: &Path) -> Option<Handle> {
    let handle = match path {
        _ if path == STDOUT => Handle::stdout(),
        _ if path.is_file() => Handle::from_path(path),
        _ => return None,
    };
    handle.ok().filter(|it| it.as_file().metadata().is_ok_and(|it| it.is_file()))
}

/// The file that an output would replace or make. A pipe or a device is none.
fn destination(output: &Path) -> anyhow::Result<Option<PathBuf>> {
    if output == STDOUT {
        return Ok(None);
    }
    if output.is_dir() {
        bail!("{} is a folder", output.display());
    }
    match output.parent() {
        Some(folder) if !folder.as_os_str().is_empty() && !folder.is_dir() => {
            bail!("cannot write {}: there is no folder {}", output.display(), folder.display())
        }
        _ => Ok(check_writable(output)?),
    }
}

/// Refuses an output that cannot be written, would replace an input, or would become one.
pub fn check_output(output: &Path, inputs: &[&Path]) -> anyhow::Result<()> {
    let files = TableFile::list(inputs)?;
    let name = if output == STDOUT { "standard output".into() } else { output.to_string_lossy() };
    if let Some(written) = identity(output) {
        let read = |it: &PathBuf| if it == STDIN { Handle::stdin().ok() } else { identity(it) };
        if files.iter().filter_map(read).any(|input| input == written) {
            bail!(WrongCall(format!("{name} is an input, and would be overwritten")));
        }
    }
    let Some(destination) = destination(output)? else { return Ok(()) };
    let is_part_of = |folder: &Path| {
        let inner = folder.canonicalize().ok().and_then(|it| destination.strip_prefix(it).ok());
        // The reader of a folder passes over these names.
        inner
            .is_some_and(|it| !it.iter().any(|name| name.to_string_lossy().starts_with(['.', '_'])))
    };
    match inputs.iter().find(|input| input.is_dir() && is_part_of(input)) {
        Some(folder) => bail!(WrongCall(format!(
            "{name} lies in the input {}, and would be read as a part of that table next time; \
             write it elsewhere, or start its name with _",
            folder.display()
        ))),
        None => Ok(()),
    }
}

/// Refuses two outputs that are one file, under whatever names.
pub fn check_distinct<'a>(outputs: impl IntoIterator<Item = &'a Path>) -> anyhow::Result<()> {
    let mut earlier: Vec<(&Path, Option<PathBuf>, Option<Handle>)> = Vec::new();
    for output in outputs {
        let (path, file) = (destination(output)?, identity(output));
        let is_same = |other: &&(_, _, _)| {
            (path.is_some() && other.1 == path) || (file.is_some() && other.2 == file)
        };
        if let Some((other, ..)) = earlier.iter().find(is_same) {
            let (other, output) = (other.display(), output.display());
            bail!(WrongCall(format!(
                "{other} and {output} are one file, but two outputs must be different files"
            )));
        }
        earlier.push((output, path, file));
    }
    Ok(())
}
