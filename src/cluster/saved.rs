//! What the files of a clustering and of a map share: a line of JSON, a body of little-endian
//! numbers, and a CRC-32 of both.

use std::io::{self, Write};

use bytemuck::Pod;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub(super) struct Writer<'a> {
    out: &'a mut dyn Write,
    checksum: crc32fast::Hasher,
}

impl<'a> Writer<'a> {
    pub fn start(out: &'a mut dyn Write, header: &impl Serialize) -> io::Result<Self> {
        let mut writer = Self { out, checksum: crc32fast::Hasher::new() };
        writer.put(&serde_json::to_vec(header)?)?;
        writer.put(b"\n").map(|()| writer)
    }

    pub fn put<T: Pod>(&mut self, items: &[T]) -> io::Result<()> {
        let bytes = bytemuck::cast_slice(items);
        self.checksum.update(bytes);
        self.out.write_all(bytes)
    }

    pub fn finish(self) -> io::Result<()> {
        self.out.write_all(&self.checksum.finalize().to_le_bytes())
    }
}

/// The part of a body that is still to be read.
pub(super) struct Body<'a>(&'a [u8]);

impl Body<'_> {
    pub fn take<T: Pod>(&mut self, len: usize) -> Result<Vec<T>, String> {
        let taken = len.checked_mul(size_of::<T>()).and_then(|len| self.0.split_off(..len));
        let short = || "it is shorter than its header says".into();
        taken.map(bytemuck::pod_collect_to_vec).ok_or_else(short)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Deserialize)]
struct Identity {
    format: String,
    version: u32,
}

/// The header and the body of an intact file of this `format`, with a version from 1 to `latest`.
pub(super) fn open<'a, H: DeserializeOwned>(
    bytes: &'a [u8],
    format: &str,
    latest: u32,
) -> Result<(H, Body<'a>), String> {
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let identity = serde_json::from_slice(line).ok().filter(|it: &Identity| it.format == format);
    let Some(Identity { version, .. }) = identity else {
        return Err(format!("it is not a saved {}", format.trim_start_matches("tilewise-")));
    };
    if !(1..=latest).contains(&version) {
        let known = if latest == 1 { "version" } else { "versions 1 to" };
        return Err(format!(
            "it has format version {version}, and this release reads {known} {latest}"
        ));
    }
    let body = (bytes.split_last_chunk())
        .filter(|(content, sum)| crc32fast::hash(content).to_le_bytes() == **sum)
        .and_then(|(content, _)| content.get(line.len() + 1..))
        .ok_or("it is damaged or cut short")?;
    Ok((serde_json::from_slice(line).map_err(|error| error.to_string())?, Body(body)))
}

pub(super) fn to_bytes(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("a Vec takes all that is written");
    bytes
}

type Reader<T> = fn(&[u8]) -> Result<T, String>;

pub(super) fn from_bytes<T>(bytes: &[u8], read: Reader<T>) -> Result<T> {
    read(bytes).map_err(|reason| Error::Format { name: "the data".into(), reason })
}

#[cfg(not(target_arch = "wasm32"))]
pub(super) fn load<T>(path: &std::path::Path, read: Reader<T>) -> Result<T> {
    let bytes = crate::file::read_saved(path).map_err(Error::io(path))?;
    read(&bytes).map_err(|reason| Error::Format { name: path.display().to_string(), reason })
}
