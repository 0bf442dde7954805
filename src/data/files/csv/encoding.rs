//! From the bytes of a file to UTF-8.
//!
//! UTF-8 and Windows-1252 agree on ASCII, so such a file is cut into blocks as it is, and the choice
//! between them waits until all of it has been seen. Any other encoding is converted first.

use std::borrow::Cow;
use std::io::{BufReader, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Charset {
    /// One of the next two.
    Unknown,
    Utf8,
    Windows1252,
    Converted(&'static Encoding),
}

/// The characters beyond ASCII, if the bytes are taken for UTF-8.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    valid: u64,
    invalid: u64,
    /// Those of the invalid that Windows-1252 lacks too.
    undefined: u64,
}

impl Charset {
    /// By the caller's `label`, or by the file's first bytes.
    pub fn of(label: Option<&str>, start: &[u8]) -> Result<Self> {
        let named = label.map(|label| {
            let found = Encoding::for_label_no_replacement(label.as_bytes());
            let expected = "a name such as utf-8, utf-16le, windows-1252 or shift_jis";
            Error::require(found.is_some(), "the encoding", expected, format!("{label:?}"))
                .map(|()| found.unwrap_or(UTF_8))
        });
        let marked = Encoding::for_bom(start).map(|it| it.0);
        Ok(match marked.or(named.transpose()?).or_else(|| unmarked_utf16(start)) {
            None => Self::Unknown,
            Some(found) if found == UTF_8 => Self::Utf8,
            Some(found) if found == WINDOWS_1252 => Self::Windows1252,
            Some(found) => Self::Converted(found),
        })
    }

    /// The bytes that are cut into blocks.
    pub fn stream(self, bytes: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        let Self::Converted(encoding) = self else { return bytes };
        // Asked for only a few bytes, the decoder can lose the end of a file that is cut off.
        Box::new(BufReader::new(
            DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes),
        ))
    }

    /// A block as UTF-8, if it is what `self` says. Bytes that are not UTF-8 are left as they are.
    pub fn decode(self, block: &[u8]) -> Cow<'_, [u8]> {
        match (self == Self::Windows1252).then(|| WINDOWS_1252.decode_without_bom_handling(block).0)
        {
            Some(Cow::Owned(text)) => Cow::Owned(text.into_bytes()),
            _ => Cow::Borrowed(block),
        }
    }

    /// What a file with this tally is in, or `None` if it fits no encoding.
    pub fn given(self, tally: Tally) -> Option<Self> {
        match self {
            Self::Unknown | Self::Utf8 if tally.invalid == 0 => Some(Self::Utf8),
            // By chance a pair of its letters may be a character of UTF-8.
            Self::Unknown if tally.undefined == 0 && tally.invalid >= 20 * tally.valid => {
                Some(Self::Windows1252)
            }
            Self::Unknown | Self::Utf8 => None,
            settled => Some(settled),
        }
    }
}

/// Separators and digits have a zero byte in UTF-16, and other text has none.
fn unmarked_utf16(start: &[u8]) -> Option<&'static Encoding> {
    let pairs = start.as_chunks::<2>().0;
    let ascii = |zero: usize| pairs.iter().filter(|it| it[zero] == 0 && it[1 - zero] != 0).count();
    let is_likely = |zero| ascii(zero) > (pairs.len() / 4).max(8 * ascii(1 - zero));
    let found = [UTF_16BE, UTF_16LE].into_iter().enumerate().find(|it| is_likely(it.0));
    found.map(|it| it.1).filter(|_| !pairs.contains(&[0, 0]))
}

impl Tally {
    /// With the place of the first byte that is not UTF-8.
    pub fn of(block: &[u8]) -> (Self, Option<usize>) {
        // Sums that fit in a byte become vector instructions.
        let few = |piece: &[u8]| {
            piece.iter().fold(0_u8, |sum, &it| sum.wrapping_add((it >= 0xc0).into()))
        };
        let leads = |text: &[u8]| text.chunks(224).map(|it| u64::from(few(it))).sum::<u64>();
        let mut tally = Self::default();
        if block.is_ascii() {
            return (tally, None);
        }
        let Err(error) = simdutf8::compat::from_utf8(block) else {
            return (Self { valid: leads(block), ..tally }, None);
        };
        for piece in block.utf8_chunks() {
            tally.valid += leads(piece.valid().as_bytes());
            tally.invalid += piece.invalid().len() as u64;
            let is_undefined = |byte: &&u8| [0x81, 0x8d, 0x8f, 0x90, 0x9d].contains(byte);
            tally.undefined += piece.invalid().iter().filter(is_undefined).count() as u64;
        }
        (tally, Some(error.valid_up_to()))
    }

    pub fn is_mixed(self) -> bool {
        self.valid > 0 && self.invalid > 0
    }

    pub fn merge(&mut self, more: Self) {
        self.valid += more.valid;
        self.invalid += more.invalid;
        self.undefined += more.undefined;
    }
}
