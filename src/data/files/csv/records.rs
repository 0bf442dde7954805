//! Cuts text into records and fields.
//!
//! A quote counts only at the start of a field, so `5" nail` is plain text. The bytes need not be
//! UTF-8, so long as ASCII stands for itself.
//!
//! This is not left to `csv-core`, which copies every field and takes two to three times as long.

use memchr::{memchr, memrchr2};
use wide::u8x16;

use super::{MAX_COLUMNS, MAX_FIELD_BYTES};
use crate::device::tiles::saturate;
use crate::text;

/// For a file with one column. No field can hold it.
pub(super) const NO_SEPARATOR: u8 = b'\n';
/// The bytes whose separators and line ends are found at once.
const WINDOW: usize = 64;

/// How a line is cut into fields.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub separator: u8,
    /// Whether quotes enclose fields.
    pub has_quotes: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Quoting {
    #[default]
    Bare,
    Quoted,
    /// Quoted, with quotes inside that are written twice.
    Doubled,
}

/// Where a field's content is, without its quotes and the spaces around it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
    pub quoting: Quoting,
}

impl Span {
    #[inline]
    fn trimmed(text: &[u8], mut start: usize, mut end: usize, quoting: Quoting) -> Self {
        while start < end && text[start].is_ascii_whitespace() {
            start += 1;
        }
        while start < end && text[end - 1].is_ascii_whitespace() {
            end -= 1;
        }
        Self { start: saturate(start as u64), end: saturate(end as u64), quoting }
    }

    /// The same with the spaces that stand within its quotes, which belong to a text.
    #[inline]
    pub fn with_spaces(mut self, text: &[u8]) -> Self {
        // The quotes end both loops.
        while self.quoting != Quoting::Bare && text[self.start as usize - 1].is_ascii_whitespace() {
            self.start -= 1;
        }
        while self.quoting != Quoting::Bare && text[self.end as usize].is_ascii_whitespace() {
            self.end += 1;
        }
        self
    }

    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Appends the content, with each doubled quote once.
    #[inline]
    pub fn copy(self, text: &[u8], out: &mut Vec<u8>) {
        let mut rest = self.of(text);
        while let Some(quote) =
            (self.quoting == Quoting::Doubled).then(|| memchr(b'"', rest)).flatten()
        {
            out.extend_from_slice(&rest[..=quote]);
            rest = rest.get(quote + 2..).unwrap_or_default();
        }
        out.extend_from_slice(rest);
    }
}

/// What is wrong, and at which byte of the text.
#[derive(Debug)]
pub(super) struct Fault {
    pub at: usize,
    pub problem: String,
}

pub(super) const UNCLOSED: &str = "a quote opens here and is never closed; if quotes are part \
    of the text, give --no-quotes";

pub(super) struct Records<'t> {
    text: &'t [u8],
    dialect: Dialect,
    /// Set when a quoted field holds a separator or a line end.
    pub has_quoted_marks: bool,
    /// The start of the next field.
    pub at: usize,
    window: usize,
    /// A bit for each separator and line end in the window that has not been passed.
    marks: u64,
}

impl<'t> Records<'t> {
    pub fn new(text: &'t [u8], dialect: Dialect) -> Self {
        let mut records =
            Self { text, dialect, has_quoted_marks: false, at: 0, window: 0, marks: 0 };
        records.look_from(0);
        records
    }

    /// Appends the fields of the next record, and returns how many there are; or 0 at the end.
    #[inline]
    pub fn next(&mut self, fields: &mut Vec<Span>) -> Result<usize, Fault> {
        let (text, record, first) = (self.text, self.at, fields.len());
        if record >= text.len() {
            return Ok(0);
        }
        loop {
            let (start, mut end) = (self.at, self.next_mark());
            let is_plain = start < end && text[start] > b'"' && text[end - 1] > b' ';
            if is_plain {
                let (start, end) = (saturate(start as u64), saturate(end as u64));
                fields.push(Span { start, end, quoting: Quoting::Bare });
            } else if start == end {
                fields.push(Span::default());
            } else {
                let span;
                (span, end) = self.field(start, end)?;
                fields.push(span);
            }
            self.at = end + 1;
            if end - start > MAX_FIELD_BYTES || fields.len() - first > MAX_COLUMNS {
                return Err(past_a_limit(record, end - start));
            }
            match text.get(end) {
                Some(b'\n') | None => break,
                Some(b'\r') => {
                    if text.get(end + 1) == Some(&b'\n') {
                        self.at = self.next_mark() + 1;
                    }
                    break;
                }
                Some(_) => {}
            }
        }
        Ok(fields.len() - first)
    }

    /// A field that may have spaces or quotes, and the mark that ends it. That is `end`, the first
    /// after `start`, unless that is within quotes.
    #[inline]
    fn field(&mut self, start: usize, mut end: usize) -> Result<(Span, usize), Fault> {
        let text = self.text;
        let bare = move || Ok((Span::trimmed(text, start, end, Quoting::Bare), end));
        let open = start + text[start..end].iter().take_while(|&&it| it == b' ').count();
        if open == end || text[open] != b'"' || !self.dialect.has_quotes {
            return bare();
        }
        let fault = |problem: &str| Fault { at: open, problem: problem.into() };
        let (close, quoting) = closing_quote(text, open).ok_or_else(|| fault(UNCLOSED))?;
        let holds_a_mark = close > end;
        if holds_a_mark {
            self.has_quoted_marks = true;
            match close - self.window {
                passed @ ..WINDOW => self.marks &= u64::MAX << passed,
                _ => self.look_from(close),
            }
            end = self.next_mark();
        }
        if text[close + 1..end].trim_ascii().is_empty() {
            Ok((Span::trimmed(text, open + 1, close, quoting), end))
        } else if text[close - 1] == b'\\' {
            Err(fault("a quote is escaped with a backslash; in CSV it is written twice"))
        } else if holds_a_mark {
            Err(fault(
                "a quote opens here, and the field goes on after the one that closes it; if quotes \
                 are part of the text, give --no-quotes",
            ))
        } else {
            // Such as: "Heroes" (live)
            bare()
        }
    }

    /// The next separator or line end, or the end of the text.
    #[inline]
    fn next_mark(&mut self) -> usize {
        while self.marks == 0 {
            if self.window + WINDOW >= self.text.len() {
                return self.text.len();
            }
            self.look_from(self.window + WINDOW);
        }
        let at = self.window + self.marks.trailing_zeros() as usize;
        self.marks &= self.marks - 1;
        at
    }

    #[inline]
    fn look_from(&mut self, window: usize) {
        let (rest, mut padded) = (&self.text[window..], [0; WINDOW]);
        let bytes = rest.first_chunk().unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let [separator, feed, carriage] = [self.dialect.separator, b'\n', b'\r'].map(u8x16::splat);
        (self.window, self.marks) = (window, 0);
        for (index, &lanes) in bytes.as_chunks::<16>().0.iter().enumerate() {
            let lanes = u8x16::from(lanes);
            let found = lanes.simd_eq(separator) | lanes.simd_eq(feed) | lanes.simd_eq(carriage);
            self.marks |= u64::from(found.to_bitmask()) << (16 * index);
        }
    }
}

#[cold]
fn past_a_limit(at: usize, field_bytes: usize) -> Fault {
    let problem = match field_bytes > MAX_FIELD_BYTES {
        true => format!("a field is longer than the limit of {} MiB", MAX_FIELD_BYTES >> 20),
        false => format!("it is past the limit of {} columns", text::count(MAX_COLUMNS as u64)),
    };
    Fault { at, problem }
}

#[inline]
fn next_quote(text: &[u8], from: usize) -> Option<usize> {
    // Most are a few bytes away, which is too near for `memchr` to pay.
    let quotes = |lanes: [u8; 16]| u8x16::from(lanes).simd_eq(u8x16::splat(b'"')).to_bitmask();
    let near = text.get(from..)?.first_chunk::<WINDOW>().unwrap_or(&[0; WINDOW]);
    let near = near.as_chunks::<16>().0.iter().enumerate();
    let found = near.fold(0, |all, (index, &it)| all | u64::from(quotes(it)) << (16 * index));
    match found {
        0 => Some(from + memchr(b'"', &text[from..])?),
        _ => Some(from + found.trailing_zeros() as usize),
    }
}

#[inline]
fn closing_quote(text: &[u8], open: usize) -> Option<(usize, Quoting)> {
    let (mut close, mut quoting) = (next_quote(text, open + 1)?, Quoting::Quoted);
    while text.get(close + 1) == Some(&b'"') {
        (close, quoting) = (next_quote(text, close + 2)?, Quoting::Doubled);
    }
    Some((close, quoting))
}

/// The length of the whole records at the start of `text`, which must not end inside a CRLF.
///
/// It looks at nothing but the quotes, so it is far quicker than [`Records`].
pub(super) fn whole_records(text: &[u8], dialect: Dialect) -> usize {
    let Dialect { separator, has_quotes } = dialect;
    // Line ends in `outside..quote` are between records.
    let (mut outside, mut from, mut whole) = (0, 0, 0);
    loop {
        let quote = has_quotes.then(|| next_quote(text, from)).flatten().unwrap_or(text.len());
        let before = text[..quote].iter().rev().find(|&&byte| byte != b' ' || byte == separator);
        let opens = before.is_none_or(|&it| it == separator || it == b'\n' || it == b'\r');
        if quote < text.len() && !opens {
            from = quote + 1;
            continue;
        }
        whole = memrchr2(b'\n', b'\r', &text[outside..quote]).map_or(whole, |at| outside + at + 1);
        let Some((close, _)) = closing_quote(text, quote) else { return whole };
        (outside, from) = (close + 1, close + 1);
    }
}

/// The line ends in `text`, where a CRLF is one.
pub(super) fn lines(text: &[u8]) -> u64 {
    let lone = memchr::memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone.count()) as u64
}
