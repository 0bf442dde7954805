//! Writes a file so that a reader sees the old content or the new, never a part; and reads one back.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// Writes a file through `write`, and puts it at `path` only once all of it is on disk.
///
/// If anything fails, a file that was at `path` stays as it was. A read-only file is refused. A
/// symbolic link is followed, and a pipe or device, which cannot be replaced, is written directly.
pub fn write_atomically(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> Result<()> {
    let path = path.as_ref();
    replace(path, write).map_err(Error::io(path))
}

/// Fails where [`write_atomically`] would fail to start, so that a program can find out before its
/// work. Returns the file that would be replaced or made, unless `path` is written directly.
pub fn check_writable(path: impl AsRef<Path>) -> Result<Option<PathBuf>> {
    let check = |path| match Destination::of(path)? {
        Destination::File(target, _) => {
            Unfinished::beside(&target)?.1.close().map(|()| Some(target))
        }
        Destination::Device | Destination::Stream => Ok(None),
    };
    check(path.as_ref()).map_err(Error::io(path.as_ref()))
}

/// Ends the process, as after a signal, without leaving the temporary file of any
/// [`write_atomically`] that is under way.
pub fn abandon_writes_and_exit(status: i32) -> ! {
    // The lock stays taken, so no other write can start.
    let unfinished = unfinished_paths();
    unfinished.iter().for_each(|path| _ = fs::remove_file(path));
    std::process::exit(status)
}

/// The most that a model, a checkpoint or a saved clustering takes.
const MAX_SAVED_BYTES: u64 = 64 << 30;

/// Reads a file that starts with a JSON object, or as one of LightGBM does. Of any other it gives only the start, which is
/// enough to say what is wrong.
pub(crate) fn read_saved(path: &Path) -> io::Result<Vec<u8>> {
    let too_large = || {
        let problem = format!("it is larger than the limit of {} GiB", MAX_SAVED_BYTES >> 30);
        io::Error::new(io::ErrorKind::FileTooLarge, problem)
    };
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    let (mut file, mut bytes) = (crate::text::decoded(file), Vec::new());
    if len > MAX_SAVED_BYTES {
        return Err(too_large());
    }
    Read::by_ref(&mut file).take(4096).read_to_end(&mut bytes)?;
    if bytes.trim_ascii_start().starts_with(b"{") || bytes.starts_with(b"tree") {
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
    let (target, permissions) = match Destination::of(path)? {
        Destination::Device => return fill(&OpenOptions::new().write(true).open(path)?),
        Destination::Stream => return fill(&OpenOptions::new().append(true).open(path)?),
        Destination::File(target, permissions) => (target, permissions),
    };
    let (_listed, temporary) = Unfinished::beside(&target)?;
    if let Some(permissions) = permissions {
        temporary.as_file().set_permissions(permissions)?;
    }
    fill(temporary.as_file())?;
    temporary.as_file().sync_all()?;
    temporary.persist(&target)?;
    Ok(())
}

enum Destination {
    /// Or a pipe.
    Device,
    /// A standard stream that is a file, which others may be writing too.
    Stream,
    /// A path without links, and the permissions of the file that is there.
    File(PathBuf, Option<fs::Permissions>),
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Self::new_file(path),
            existing => existing?,
        };
        let streams = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
        if existing.is_dir() {
            Err(io::ErrorKind::IsADirectory.into())
        } else if !existing.is_file() {
            Ok(Self::Device)
        } else if streams.iter().any(|it| path.starts_with(it)) {
            Ok(Self::Stream)
        } else if existing.permissions().readonly() {
            Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"))
        } else {
            // A rename asks only the folder, and would replace another user's file.
            OpenOptions::new().write(true).open(path)?;
            Ok(Self::File(fs::canonicalize(path)?, Some(existing.permissions())))
        }
    }

    /// For a path at which there is nothing, or a link to nothing.
    fn new_file(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let names_a_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), names_a_folder)
        else {
            return Err(io::ErrorKind::IsADirectory.into());
        };
        match fs::read_link(&path) {
            Ok(linked) => Self::of(&folder.join(linked)),
            Err(_) => Ok(Self::File(fs::canonicalize(folder)?.join(name), None)),
        }
    }
}

fn unfinished_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While it lives, a temporary file is among those that [`abandon_writes_and_exit`] removes.
struct Unfinished(PathBuf);

impl Unfinished {
    fn beside(target: &Path) -> io::Result<(Self, NamedTempFile)> {
        let (mut paths, folder) = (unfinished_paths(), target.parent().unwrap_or(target));
        // Opened by hand, since tempfile's own files are private to their owner.
        let made = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
        let temporary = made.map_err(|cause| {
            io::Error::new(
                cause.kind(),
                format!("no file can be written in {}: {cause}", folder.display()),
            )
        })?;
        let listed = Self(paths.push_mut(temporary.path().into()).clone());
        Ok((listed, temporary))
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        unfinished_paths().retain(|path| *path != self.0);
    }
}
