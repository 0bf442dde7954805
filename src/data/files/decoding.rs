//! From the bytes of a text file to UTF-8.

use std::io::{BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::origin::FileBytes;
use super::stored::Gauge;
use crate::{Error, Result};

/// The encoding of one file: what its byte-order mark says, or else the caller, or else UTF-8.
#[derive(Clone, Copy)]
pub(super) struct Decoding(&'static Encoding);

impl Decoding {
    pub fn of(origin: &FileBytes, label: Option<&str>) -> Result<Self> {
        let label = label.unwrap_or("utf-8");
        let stated = Encoding::for_label_no_replacement(label.as_bytes());
        let expected = "a name such as utf-8, utf-16le, windows-1252 or shift_jis";
        Error::require(stated.is_some(), "the encoding", expected, format!("{label:?}"))?;
        let marked = Encoding::for_bom(&origin.start(3)?).map(|it| it.0);
        Ok(Self(marked.or(stated).unwrap_or(UTF_8)))
    }

    /// The file's text, which [`Self::check`] must still pass. UTF-8 comes through untouched, so that
    /// it is read and checked on all threads.
    pub fn text(self, origin: &FileBytes) -> Result<(Box<dyn Read + Send>, Gauge)> {
        let (bytes, gauge) = origin.unpacked()?;
        let text = DecodeReaderBytesBuilder::new()
            .encoding(Some(self.0).filter(|&it| it != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes);
        // Asked for only a few bytes, the decoder can lose the end of a file that is cut off.
        Ok((Box::new(BufReader::new(text)), gauge))
    }

    /// Fails with the offset of the first byte that was not valid, and a message.
    pub fn check(self, text: &[u8]) -> Result<&str, (usize, String)> {
        let fault = |at| {
            let name = self.0.name();
            let problem = format!(
                "this is not valid {name}; name the file's encoding with --encoding, such as \
                 windows-1252, windows-1251 or shift_jis"
            );
            (at, problem)
        };
        let text = simdutf8::compat::from_utf8(text).map_err(|it| fault(it.valid_up_to()))?;
        // The decoder writes the replacement character for whatever it cannot convert.
        let replaced = (self.0 != UTF_8).then(|| text.find(char::REPLACEMENT_CHARACTER));
        replaced.flatten().map_or(Ok(text), |at| Err(fault(at)))
    }
}
