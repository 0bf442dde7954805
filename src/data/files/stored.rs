//! Bytes in a file or in memory, which several readers can go through at once.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use crate::device::tiles::host_index;

/// What one thread takes of a large read. Copying from the system's cache is slower than parsing
/// on many cores.
const PIECE_BYTES: usize = 2 << 20;
/// More than this goes from a pipe to a temporary file.
const MOST_IN_MEMORY: u64 = if cfg!(target_arch = "wasm32") { u64::MAX } else { 16 << 20 };

#[derive(Clone)]
pub(super) enum Stored {
    Memory(Arc<Vec<u8>>),
    File { file: Arc<File>, len: u64 },
}

/// How far a reader has come.
#[derive(Clone, Default)]
pub(super) struct Gauge(Arc<AtomicU64>);

impl Gauge {
    pub fn bytes(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

pub(super) struct Reader {
    stored: Stored,
    pub gauge: Gauge,
}

impl Stored {
    pub fn keep(mut bytes: impl Read) -> io::Result<Self> {
        let mut start = Vec::new();
        bytes.by_ref().take(MOST_IN_MEMORY).read_to_end(&mut start)?;
        #[cfg(not(target_arch = "wasm32"))]
        if start.len() as u64 == MOST_IN_MEMORY {
            let mut file = tempfile::tempfile().map_err(|error| {
                let folder = std::env::temp_dir();
                io::Error::other(format!("cannot keep a copy in {}: {error}", folder.display()))
            })?;
            let len = io::copy(&mut start.as_slice().chain(bytes), &mut file)?;
            return Ok(Self::File { file: Arc::new(file), len });
        }
        Ok(Self::Memory(Arc::new(start)))
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File { len, .. } => *len,
        }
    }

    pub fn reader(&self, from: u64) -> Reader {
        Reader { stored: self.clone(), gauge: Gauge(Arc::new(from.into())) }
    }

    /// Fails if there are too few bytes from `at` on.
    pub fn fill(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        if at.saturating_add(out.len() as u64) > self.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        match self {
            Self::Memory(bytes) => out.copy_from_slice(&bytes[host_index(at)..][..out.len()]),
            Self::File { file, .. } if out.len() <= PIECE_BYTES => read_at(file, at, out)?,
            Self::File { file, .. } => {
                let pieces = out.par_chunks_mut(PIECE_BYTES).enumerate();
                pieces
                    .try_for_each(|(n, out)| read_at(file, at + (n * PIECE_BYTES) as u64, out))?;
            }
        }
        Ok(())
    }
}

#[cfg(unix)]
fn read_at(file: &File, at: u64, out: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, at)
}

#[cfg(windows)]
fn read_at(file: &File, at: u64, out: &mut [u8]) -> io::Result<()> {
    let mut done = 0;
    while done < out.len() {
        match std::os::windows::fs::FileExt::seek_read(file, &mut out[done..], at + done as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            more => done += more,
        }
    }
    Ok(())
}

#[cfg(not(any(unix, windows)))]
fn read_at(_: &File, _: u64, _: &mut [u8]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

impl Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let at = self.gauge.bytes().min(self.stored.len());
        let len = host_index((self.stored.len() - at).min(out.len() as u64));
        self.stored.fill(at, &mut out[..len])?;
        self.gauge.0.fetch_add(len as u64, Relaxed);
        Ok(len)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => self.stored.len().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.gauge.bytes().checked_add_signed(offset),
        };
        let at = at.ok_or(io::ErrorKind::UnexpectedEof)?;
        self.gauge.0.store(at, Relaxed);
        Ok(at)
    }
}
