//! The spellings under which a value that training did not see still finds its category.

use chrono::{DateTime, NaiveDateTime};
use unicode_normalization::UnicodeNormalization;

use super::tokens::composed;
use crate::data::single;
use crate::data::spelling;

/// From the closest likeness to the loosest. Two spellings are alike if they have the same key.
pub(super) const KEYS: [fn(&str) -> String; 2] = [close_key, loose_key];

/// Without Unicode form, outer spaces, and the `.0` that a data frame adds to a whole number once
/// its column has a missing value.
fn close_key(text: &str) -> String {
    let text = text.trim();
    composed(text.strip_suffix(".0").filter(|it| is_integer(it)).unwrap_or(text)).into()
}

/// Also without letter case and leading zeros. A number, a moment or a truth is its value.
fn loose_key(text: &str) -> String {
    let text: String = match text.is_ascii() {
        true => text.trim().to_ascii_lowercase(),
        // By way of upper case, `ß` meets `ss`.
        false => {
            String::from_iter(text.nfkc()).trim().to_uppercase().to_lowercase().nfc().collect()
        }
    };
    let (sign, rest) = text.strip_prefix('-').map_or(("", &*text), |rest| ("-", rest));
    let whole =
        rest.split_once('.').filter(|it| is_integer(it.0) && it.1.bytes().all(|it| it == b'0'));
    let rest = whole.map_or(rest, |it| it.0);
    let mut key = String::new();
    if let Some(number) = fraction(&text) {
        spelling::single(single(number), &mut key);
    } else if let Some(moment) = moment(&text) {
        spelling::moment(moment, &mut key);
    } else if let Some(truth) = ["false", "true"].iter().position(|&it| it == text) {
        key = truth.to_string();
    } else {
        let is_padding = |pair: &[u8]| pair[0] == b'0' && pair[1].is_ascii_digit();
        let zeros = rest.as_bytes().windows(2).take_while(|pair| is_padding(pair)).count();
        key = [sign, &rest[zeros..]].concat();
    }
    key
}

/// Whether two spellings with the same key are the same value. Fractions that round to one `f32` are
/// so only if one of them has no more digits than `f32` gives.
pub(super) fn agree(a: &str, b: &str) -> bool {
    let [Some(a), Some(b)] = [a, b].map(|it| fraction(it.trim())) else { return true };
    let is_single =
        |it: f64| f64::from(single(it)) == it || single(it).to_string().parse() == Ok(it);
    a == b || is_single(a) || is_single(b)
}

pub(super) fn is_number(text: &str) -> bool {
    let text = text.trim();
    text.starts_with(|it: char| !it.is_alphabetic()) && text.parse().is_ok_and(f64::is_finite)
}

fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit())
}

/// A number that is not whole, even as `f32`.
fn fraction(text: &str) -> Option<f64> {
    text.parse().ok().filter(|&it: &f64| single(it).is_finite() && single(it).fract() != 0.0)
}

/// A date with a time of day, as ISO 8601 writes it.
fn moment(text: &str) -> Option<NaiveDateTime> {
    text.get(..11).filter(|it| it.as_bytes()[4] == b'-')?;
    let text = text.replacen(['t', ' '], "T", 1);
    text.parse().ok().or_else(|| Some(DateTime::parse_from_rfc3339(&text).ok()?.naive_utc()))
}
