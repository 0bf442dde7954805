//! Writes a file so that a reader sees the old content or the new, never a part; and reads one back.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use crate::{Error, Result};

/// Writes a file through `write`, and puts it at `path` only once all of it is on disk.
///
/// If anything fails, a file that was at `path` stays as it was. A symbolic link is followed, and
/// a pipe or device, which cannot be replaced, is written directly.
pub fn write_atomically(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> Result<()> {
    let path = path.as_ref();
    replace(path, write).map_err(Error::io(path))
}

/// The most that a model, a checkpoint or a saved clustering takes.
const MAX_SAVED_BYTES: u64 = 64 << 30;

/// Reads a file that starts with a JSON object. Of any other it gives only the start, which is
/// enough to say what is wrong.
pub(crate) fn read_saved(path: &Path) -> io::Result<Vec<u8>> {
    let too_large = || {
        let problem = format!("it is larger than the limit of {} GiB", MAX_SAVED_BYTES >> 30);
        io::Error::new(io::ErrorKind::FileTooLarge, problem)
    };
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let len = file.metadata()?.len();
    if len > MAX_SAVED_BYTES {
        return Err(too_large());
    }
    Read::by_ref(&mut file).take(4096).read_to_end(&mut bytes)?;
    let start = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_start();
    if start.starts_with(b"{") {
        bytes.try_reserve_exact(len.try_into().unwrap_or(usize::MAX))?;
        file.take(MAX_SAVED_BYTES).read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > MAX_SAVED_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn replace(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> io::Result<()> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        writer.flush()
    };
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(&OpenOptions::new().write(true).open(path)?);
    }
    // Standard output may be a file that others are writing too.
    if ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|it| path.starts_with(it))
    {
        return fill(&OpenOptions::new().append(true).open(path)?);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(&target);
    // Opened by hand, since tempfile's own files are private to their owner.
    let temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    fill(temporary.as_file())?;
    temporary.as_file().sync_all()?;
    temporary.persist(&target)?;
    Ok(())
}
