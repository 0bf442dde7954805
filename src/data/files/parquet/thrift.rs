//! Hides a field of its own that Dremio writes into Parquet footers.
//!
//! The format has since given that field's number to an integer. Thrift's rule is to skip a field of
//! the wrong type, but the `parquet` crate reads it and loses its way.

/// The numbers of the fields that lead from the footer to a row group, a chunk and its description.
const PATH: [u64; 3] = [4, 1, 3];
/// The description's `bloom_filter_length`.
const FIELD: u64 = 15;
const MAX_DEPTH: usize = 32;

// The types of Thrift's compact protocol.
const I32: u8 = 5;
const STRUCT: u8 = 12;

/// Gives each such field a number that means nothing. `None` if the footer is not Thrift.
pub(super) fn hide_foreign_fields(footer: &mut [u8]) -> Option<()> {
    Walk { bytes: footer, at: 0 }.pass(STRUCT, Some(&PATH), 0)
}

struct Walk<'a> {
    bytes: &'a mut [u8],
    at: usize,
}

impl Walk<'_> {
    fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn skip(&mut self, len: u64) -> Option<()> {
        self.at = self.at.checked_add(len.try_into().ok()?)?;
        (self.at <= self.bytes.len()).then_some(())
    }

    /// Passes one value. `path` is what is left of [`PATH`], if the value lies on it.
    fn pass(&mut self, kind: u8, path: Option<&[u64]>, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MAX_DEPTH => None,
            // A byte, or a truth in a list.
            1..=3 => self.skip(1),
            4..=6 => self.varint().map(drop),
            7 => self.skip(8),
            8 => self.varint().and_then(|len| self.skip(len)),
            9 | 10 => {
                let head = self.byte()?;
                let len = if head >> 4 == 15 { self.varint()? } else { (head >> 4).into() };
                (0..len).try_for_each(|_| self.pass(head & 15, path, depth + 1))
            }
            STRUCT => self.pass_fields(path, depth),
            _ => None,
        }
    }

    fn pass_fields(&mut self, path: Option<&[u64]>, depth: usize) -> Option<()> {
        let mut number = 0_u64;
        while let head @ 1.. = self.byte()? {
            // A head holds the step from the last field's number, or 0 if the number follows.
            let (step, kind) = (head >> 4, head & 15);
            number =
                if step == 0 { self.varint()? / 2 } else { number.checked_add(step.into())? };
            if path == Some(&[]) && number == FIELD && kind != I32 && step > 0 {
                self.bytes[self.at - 1] = 0xf0 | kind;
            }
            // A field's truth is in its head.
            if kind > 2 {
                self.pass(kind, path.and_then(|it| it.strip_prefix(&[number])), depth + 1)?;
            }
        }
        Some(())
    }
}
