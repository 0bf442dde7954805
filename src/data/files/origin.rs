//! Where a table's bytes come from, and how they are packed.

use std::fmt::Display;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::stored::{Gauge, Stored};
use crate::{Error, Result, text};

pub(super) struct FileBytes {
    name: String,
    home: Home,
    packing: Option<Packing>,
}

enum Home {
    /// It is opened for each reading, since a table may have more parts than a process has handles.
    Path(PathBuf, Stamp),
    Kept(Stored),
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        Self { len: metadata.len(), modified: metadata.modified().ok() }
    }
}

#[derive(Clone, Copy)]
enum Packing {
    Gzip,
    Zstd,
}

impl FileBytes {
    pub fn at(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(Error::io(path))?;
        let metadata = file.metadata().map_err(Error::io(path))?;
        #[cfg(unix)]
        if std::os::unix::fs::FileTypeExt::is_char_device(&metadata.file_type()) {
            return Err(Error::Data(format!("{name} is a device, and no file or pipe")));
        }
        match metadata.is_file() {
            true => Self::new(name, Home::Path(path.into(), metadata.into())),
            false => Self::kept(&name, file),
        }
    }

    pub fn kept(name: &str, bytes: impl Read) -> Result<Self> {
        Self::new(name.into(), Home::Kept(Stored::keep(bytes).map_err(Error::io(name))?))
    }

    /// What `write` puts in a temporary file.
    #[cfg(feature = "files")]
    pub fn written(
        name: &str,
        write: impl FnOnce(&mut dyn io::Write) -> Result<()>,
    ) -> Result<Self> {
        let failure = || Error::io(std::env::temp_dir());
        let mut out = io::BufWriter::new(tempfile::tempfile().map_err(failure())?);
        write(&mut out)?;
        let file = out.into_inner().map_err(|error| failure()(error.into_error()))?;
        let stored =
            Stored::File { len: file.metadata().map_err(failure())?.len(), file: Arc::new(file) };
        Ok(Self { name: name.into(), home: Home::Kept(stored), packing: None })
    }

    fn new(name: String, home: Home) -> Result<Self> {
        let mut origin = Self { name, home, packing: None };
        origin.packing = match origin.start(4)?[..] {
            [0x1f, 0x8b, ..] => Some(Packing::Gzip),
            // A frame, or one to skip.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Some(Packing::Zstd),
            _ => None,
        };
        Ok(origin)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn stored_bytes(&self) -> u64 {
        match &self.home {
            Home::Path(_, stamp) => stamp.len,
            Home::Kept(stored) => stored.len(),
        }
    }

    pub fn stored(&self) -> Result<Stored> {
        let (path, stamp) = match &self.home {
            Home::Path(path, stamp) => (path, *stamp),
            Home::Kept(stored) => return Ok(stored.clone()),
        };
        let file = File::open(path).map_err(self.io())?;
        match Stamp::from(file.metadata().map_err(self.io())?) == stamp {
            true => Ok(Stored::File { file: Arc::new(file), len: stamp.len }),
            false => Err(self.changed()),
        }
    }

    /// Its content from the start, and how much of what is stored has been read for that.
    pub fn unpacked(&self) -> Result<(Box<dyn Read + Send>, Gauge)> {
        let reader = self.stored()?.reader(0);
        let gauge = reader.gauge.clone();
        let bytes: Box<dyn Read + Send> = match self.packing {
            None => Box::new(reader),
            Some(Packing::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(reader)),
            #[cfg(feature = "files")]
            Some(Packing::Zstd) => Box::new(zstd::Decoder::new(reader).map_err(self.io())?),
            #[cfg(not(feature = "files"))]
            Some(Packing::Zstd) => {
                let problem = "is packed with zstd, and this build unpacks only gzip";
                return Err(Error::Data(format!("{} {problem}", self.name)));
            }
        };
        Ok((bytes, gauge))
    }

    #[cfg(feature = "files")]
    pub fn is_packed(&self) -> bool {
        self.packing.is_some()
    }

    /// The same with its content stored as it is, for formats that are not read from start to end.
    #[cfg(feature = "files")]
    pub fn seekable(self) -> Result<Self> {
        if !self.is_packed() {
            return Ok(self);
        }
        let home = Home::Kept(Stored::keep(self.unpacked()?.0).map_err(self.io())?);
        Ok(Self { home, packing: None, ..self })
    }

    /// Up to `len` bytes of its content.
    pub fn start(&self, len: u64) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.unpacked()?.0.take(len).read_to_end(&mut start).map_err(self.io())?;
        Ok(start)
    }

    /// For `map_err`.
    pub fn io(&self) -> impl FnOnce(io::Error) -> Error {
        |cause| match self.packing.filter(|_| cause.raw_os_error().is_none()) {
            Some(packing) => {
                let packing = if let Packing::Gzip = packing { "gzip" } else { "zstd" };
                let name = &self.name;
                Error::Data(format!("{name} is cut off or damaged as a {packing} file: {cause}"))
            }
            None if cause.kind() == io::ErrorKind::UnexpectedEof => self.changed(),
            None => Error::io(&self.name)(cause),
        }
    }

    pub fn changed(&self) -> Error {
        Error::Data(format!("{} changed while it was being read", self.name))
    }

    pub fn place(&self, line: u64) -> String {
        format!("{}, line {}", self.name, text::count(line))
    }

    pub fn fault(&self, line: u64, problem: impl Display) -> Error {
        Error::Data(format!("{}: {problem}", self.place(line)))
    }
}
