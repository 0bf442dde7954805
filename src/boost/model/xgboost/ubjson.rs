//! Spells XGBoost's binary UBJSON as the JSON that it stands for.

use std::io::Write;

/// A model is a few levels deep.
const MAX_DEPTH: usize = 32;

/// Whether a file begins as XGBoost's do: with an object, and a key's length in 64 bits.
pub(in super::super) fn is_ubjson(bytes: &[u8]) -> bool {
    bytes.starts_with(b"{L")
}

/// Numbers that are not finite are spelled as XGBoost's JSON has them.
pub(in super::super) fn to_json(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let mut reader = Reader { rest: bytes, json: Vec::new() };
    match reader.byte().and_then(|marker| reader.value(marker, 0)) {
        Some(()) => Ok(reader.json),
        None => Err(format!(
            "it is in XGBoost's UBJSON, but is cut off or damaged after {} bytes",
            bytes.len() - reader.rest.len()
        )),
    }
}

struct Reader<'b> {
    rest: &'b [u8],
    json: Vec<u8>,
}

impl Reader<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.rest.split_off(..N)?.try_into().ok()
    }

    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn skips(&mut self, byte: u8) -> bool {
        self.rest.first() == Some(&byte) && self.byte().is_some()
    }

    fn integer(&mut self, marker: u8) -> Option<i64> {
        Some(match marker {
            b'i' => i8::from_be_bytes(self.take()?).into(),
            b'U' | b'C' => self.byte()?.into(),
            b'I' => i16::from_be_bytes(self.take()?).into(),
            b'l' => i32::from_be_bytes(self.take()?).into(),
            b'L' => i64::from_be_bytes(self.take()?),
            _ => return None,
        })
    }

    /// Each item takes at least a byte.
    fn length(&mut self) -> Option<usize> {
        let marker = self.byte()?;
        usize::try_from(self.integer(marker)?).ok().filter(|&it| it <= self.rest.len())
    }

    fn string(&mut self) -> Option<()> {
        let length = self.length()?;
        serde_json::to_writer(&mut self.json, str::from_utf8(self.rest.split_off(..length)?).ok()?)
            .ok()
    }

    fn float<T: Into<f64> + std::fmt::Debug + Copy>(&mut self, number: T) -> Option<()> {
        match number.into() {
            f64::INFINITY => write!(self.json, "Infinity"),
            f64::NEG_INFINITY => write!(self.json, "-Infinity"),
            _ => write!(self.json, "{number:?}"),
        }
        .ok()
    }

    fn value(&mut self, marker: u8, depth: usize) -> Option<()> {
        match marker {
            b'Z' => write!(self.json, "null").ok(),
            b'T' | b'F' => write!(self.json, "{}", marker == b'T').ok(),
            b'd' => self.take().and_then(|it| self.float(f32::from_be_bytes(it))),
            b'D' => self.take().and_then(|it| self.float(f64::from_be_bytes(it))),
            b'S' => self.string(),
            b'[' if depth < MAX_DEPTH => self.container(*b"[]", depth),
            b'{' if depth < MAX_DEPTH => self.container(*b"{}", depth),
            _ => self.integer(marker).and_then(|it| write!(self.json, "{it}").ok()),
        }
    }

    /// It may state its items' type and their count, and then has no closing bracket.
    fn container(&mut self, [opening, closing]: [u8; 2], depth: usize) -> Option<()> {
        let kind = if self.skips(b'$') {
            Some(self.byte().filter(|it| !b"ZTF".contains(it))?)
        } else {
            None
        };
        let count = if self.skips(b'#') { Some(self.length()?) } else { None };
        self.json.push(opening);
        for index in 0..count.unwrap_or(usize::MAX) {
            if count.is_none() && self.skips(closing) {
                break;
            }
            self.json.extend((index > 0).then_some(b','));
            if opening == b'{' {
                self.string()?;
                self.json.push(b':');
            }
            let marker = kind.or_else(|| self.byte())?;
            self.value(marker, depth + 1)?;
        }
        self.json.push(closing);
        Some(())
    }
}
