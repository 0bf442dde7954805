//! Tells a quoted field with line breaks from rows that two stray quotes have swallowed.

use memchr::memchr2;

use super::profile::{Kind, Profile};
use super::records::{Quoting, Span};
use crate::device::tiles::saturate;

pub(super) const AMBIGUOUS_QUOTE: &str = "a quote opens here and closes on a later line, but each \
    of those lines alone has all its fields; give --no-quotes if quotes are part of the text, or \
    --quotes if this is one row";

/// Whether a quoted field of `row` would be several whole rows if its quotes were plain text.
pub(super) fn swallows_rows(text: &[u8], row: &[Span], separator: u8) -> bool {
    // A program that doubles the quotes within a field has also meant those around it.
    let mut quoted = (0..row.len()).filter(|&field| row[field].quoting == Quoting::Quoted);
    row.len() > 1 && quoted.any(|field| holds_rows(text, row, field, separator))
}

fn holds_rows(text: &[u8], row: &[Span], field: usize, separator: u8) -> bool {
    let content = row[field].with_spaces(text).of(text);
    if memchr2(b'\n', b'\r', content).is_none() {
        return false;
    }
    let mut lines = content.split(|&byte| byte == b'\n' || byte == b'\r').enumerate().peekable();
    while let Some((number, line)) = lines.next() {
        let fields = match (number, lines.peek()) {
            (0, _) => field..row.len(),
            (_, None) => 0..field + 1,
            _ if line.is_empty() => continue,
            _ => 0..row.len(),
        };
        let cells = line.split(|&byte| byte == separator);
        // In prose, such as an address, a space follows each comma.
        let is_prose = separator != b'\t' && cells.clone().skip(1).any(|it| it.starts_with(b" "));
        let fits = |(other, cell): (usize, &[u8])| {
            other == field || are_alike(cell.trim_ascii(), row[other].of(text))
        };
        if cells.clone().count() != fields.len() || is_prose || !fields.zip(cells).all(fits) {
            return false;
        }
    }
    true
}

/// Whether two cells may be of one column: both are words, or neither, or one is missing.
fn are_alike(a: &[u8], b: &[u8]) -> bool {
    let is_word = |cell: &[u8]| {
        let span = Span { end: saturate(cell.len() as u64), ..Span::default() };
        let mut profile = Profile::default();
        profile.add(cell, (0, [span].into_iter()), &[], &mut Vec::new());
        (profile.filled() > 0).then(|| profile.count(Kind::Word) + profile.count(Kind::Truth) > 0)
    };
    is_word(a).zip(is_word(b)).is_none_or(|(a, b)| a == b)
}
