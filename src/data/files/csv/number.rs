//! Numbers as people write them: `-1.5e3`, `1.234,5`, `1 234`, `($1,200)`, `12%`.

use wide::u8x16;

use crate::data::DecimalMark;

/// What may stand before or after the digits. The first divides by 100.
pub(super) const UNITS: [&str; 6] = ["%", "$", "€", "£", "¥", "₹"];
const SPACES: [&str; 4] = [" ", "\u{a0}", "\u{202f}", "\u{2009}"];
const APOSTROPHES: [&str; 2] = ["'", "’"];

impl DecimalMark {
    pub(super) const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    /// The mark, and the one that then separates thousands.
    fn bytes(self) -> [u8; 2] {
        if self == Self::Point { *b".," } else { *b",." }
    }
}

/// The commonest spellings, which are told apart without a loop.
pub(super) enum Plain {
    /// With up to 15 digits, of which the first is no padding.
    Integer { digits: usize },
    /// With up to 19 digits, and a mark that cannot be one for thousands.
    Decimal { mark: DecimalMark, decimals: usize },
    /// With a point before its last three digits.
    Thousandths,
}

impl Plain {
    /// The cell is the first `len` bytes of `rest`.
    #[inline]
    pub fn of(rest: &[u8], len: usize) -> Option<Self> {
        let first = *rest.first().filter(|&&it| it <= b'9')?;
        let sign = usize::from(first == b'-');
        let rest = &rest[sign..];
        let mut padded;
        let bytes = match rest.first_chunk() {
            Some(bytes) => bytes,
            None => {
                padded = [0; 32];
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            }
        };
        let len = len.checked_sub(sign).filter(|len| (1..32).contains(len))?;
        let digits = |half: usize| {
            let lanes = u8x16::from(bytes.as_chunks::<16>().0[half]) - u8x16::splat(b'0');
            lanes.min(u8x16::splat(9)).simd_eq(lanes).to_bitmask()
        };
        let others = !(digits(0) | digits(1) << 16) & ((1 << len) - 1);
        let whole = (others.trailing_zeros() as usize).min(len);
        let is_small = bytes[0] == b'0';
        if (others & others.wrapping_sub(1) != 0) | (whole == 0) | (is_small & (whole > 1)) {
            return None;
        }
        if others == 0 {
            return (len <= 15).then_some(Self::Integer { digits: len });
        }
        let may_be_thousands = (len == whole + 4) & (whole <= 3) & !is_small;
        let decimals = len - whole - 1;
        match bytes[whole % 32] {
            _ if len > 20 || decimals == 0 => None,
            b'.' if may_be_thousands => Some(Self::Thousandths),
            b'.' => Some(Self::Decimal { mark: DecimalMark::Point, decimals }),
            b',' if !may_be_thousands => Some(Self::Decimal { mark: DecimalMark::Comma, decimals }),
            _ => None,
        }
    }
}

/// A cell that is a number if its digits are in order.
pub(super) struct Spelled<'a> {
    is_negative: bool,
    /// A leading plus, or brackets for a minus.
    pub has_odd_sign: bool,
    /// An index among the units.
    pub unit: Option<usize>,
    body: &'a [u8],
}

/// What a number's digits are like.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Digits {
    /// Those before the mark.
    pub whole: usize,
    pub is_integer: bool,
    /// It starts with a zero that says nothing about its value.
    pub is_padded: bool,
    /// It is written like a code, or a float would not keep it.
    pub is_no_float: bool,
}

fn strip_start<'a>(text: &'a [u8], any: &[&str]) -> Option<(usize, &'a [u8])> {
    any.iter().enumerate().find_map(|(index, it)| Some((index, text.strip_prefix(it.as_bytes())?)))
}

fn strip_end<'a>(text: &'a [u8], any: &[&str]) -> Option<(usize, &'a [u8])> {
    any.iter().enumerate().find_map(|(index, it)| Some((index, text.strip_suffix(it.as_bytes())?)))
}

fn run_of_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

impl<'a> Spelled<'a> {
    /// Takes off the sign and the unit.
    #[inline]
    pub fn of(cell: &'a [u8]) -> Option<Self> {
        let mut it = Self { is_negative: false, has_odd_sign: false, unit: None, body: cell };
        match (cell.first()?, cell.last()?) {
            (b'0'..=b'9', b'0'..=b'9') => return Some(it),
            (b'i' | b'I', _) => return it.is_infinite().then_some(it),
            (first, _) if first.is_ascii_alphabetic() => return None,
            (b'(', b')') => {
                (it.is_negative, it.has_odd_sign, it.body) = (true, true, &cell[1..cell.len() - 1]);
            }
            _ => it.take_sign(),
        }
        if let Some((unit, rest)) = strip_start(it.body, &UNITS[1..]) {
            (it.unit, it.body) =
                (Some(unit + 1), strip_start(rest, &SPACES).map_or(rest, |it| it.1));
            if !it.is_negative {
                it.take_sign();
            }
        } else if let Some((unit, rest)) = strip_end(it.body, &UNITS) {
            (it.unit, it.body) = (Some(unit), strip_end(rest, &SPACES).map_or(rest, |it| it.1));
        }
        Some(it)
    }

    fn take_sign(&mut self) {
        if let Some((sign, rest)) = strip_start(self.body, &["+", "-", "−"]) {
            (self.is_negative, self.has_odd_sign, self.body) = (sign > 0, sign == 0, rest);
        }
    }

    fn is_infinite(&self) -> bool {
        self.body.eq_ignore_ascii_case(b"inf") || self.body.eq_ignore_ascii_case(b"infinity")
    }

    pub fn is_percentage(&self) -> bool {
        self.unit == Some(0)
    }

    /// Whether it can stand among numbers in `unit`. A bare amount is in the column's currency, but a
    /// bare number among percentages may be one or may be a fraction.
    pub fn goes_with(&self, unit: Option<usize>) -> bool {
        self.unit == unit || (self.unit.is_none() && unit != Some(0))
    }

    /// Whether it is like `1e5`, which no program writes for a float and which may well be a code.
    pub fn has_a_bare_exponent(&self) -> bool {
        self.body.iter().any(|byte| byte | 0x20 == b'e')
            && self.body.iter().all(u8::is_ascii_alphanumeric)
    }

    /// Whether the decimal mark has a say in its value.
    pub fn has_marks(&self) -> bool {
        self.body.iter().any(|&byte| byte == b'.' || byte == b',')
    }

    /// Writes it to `out` as a program would, without its unit. `None` if it is no number with `mark`.
    pub fn rewrite(&self, mark: DecimalMark, out: &mut Vec<u8>) -> Option<Digits> {
        out.clear();
        out.extend(self.is_negative.then_some(b'-'));
        let mut digits =
            Digits { whole: 0, is_integer: false, is_padded: false, is_no_float: false };
        if self.is_infinite() {
            out.extend(b"inf");
            return Some(digits);
        }
        let (start, [mark, thousands]) = (out.len(), mark.bytes());
        let mut rest = whole_part(self.body, thousands, out)?;
        digits.whole = out.len() - start;
        digits.is_padded = digits.whole > 1 && out[start] == b'0';
        digits.is_integer = rest.is_empty();
        let fraction = rest.strip_prefix(&[mark]).map(|after| after.split_at(run_of_digits(after)));
        if let Some((fraction, after)) = fraction {
            out.push(b'.');
            out.extend_from_slice(fraction);
            rest = after;
        }
        if digits.whole + fraction.map_or(0, |it| it.0.len()) == 0 {
            return None;
        }
        let counts = |byte: &u8| (b'1'..=b'9').contains(byte);
        let significant = out.iter().position(counts).zip(out.iter().rposition(counts));
        // NumPy writes 19.
        digits.is_no_float = !digits.is_integer
            && significant.is_some_and(|(first, last)| {
                out[first..=last].iter().filter(|byte| byte.is_ascii_digit()).count() > 19
            });
        let [letter @ (b'e' | b'E'), power @ ..] = rest else {
            return rest.is_empty().then_some(digits);
        };
        let unsigned = strip_start(power, &["+", "-"]).map_or(power, |it| it.1);
        if unsigned.is_empty() || run_of_digits(unsigned) < unsigned.len() {
            return None;
        }
        out.extend_from_slice(rest);
        let is_code = *letter == b'E' && fraction.is_none() && unsigned.len() == power.len();
        let is_in_range = || float(out).is_some_and(|it| it.is_finite() && it != 0.0);
        digits.is_no_float |=
            is_code || (unsigned.len() > 2 && significant.is_some() && !is_in_range());
        Some(digits)
    }

    pub fn value(&self, mark: DecimalMark, scratch: &mut Vec<u8>) -> Option<f64> {
        self.rewrite(mark, scratch)?;
        if self.is_percentage() {
            // Moving the mark rounds once, where a division would round twice.
            scratch.extend(b"e-2");
            return float(scratch).or_else(|| Some(float(&scratch[..scratch.len() - 3])? / 100.0));
        }
        float(scratch)
    }
}

/// Copies the digits before the mark, and returns what follows them. Groups are of three, or in the
/// Indian way of two before a last of three.
fn whole_part<'a>(body: &'a [u8], thousands: u8, out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (first, mut rest) = body.split_at(run_of_digits(body));
    out.extend_from_slice(first);
    let separator = match rest.first() {
        Some(&byte) if byte == thousands => 1,
        _ => match strip_start(rest, &SPACES).or_else(|| strip_start(rest, &APOSTROPHES)) {
            Some((_, after)) => rest.len() - after.len(),
            None => return Some(rest),
        },
    };
    let (separator, mut sizes) = (&rest[..separator], [None; 2]);
    while let Some(after) = rest.strip_prefix(separator) {
        let group;
        (group, rest) = after.split_at(run_of_digits(after));
        out.extend_from_slice(group);
        let [inner, last] = sizes;
        if inner.is_some() && inner != last {
            return None;
        }
        sizes = [last, Some(group.len())];
    }
    let most = match sizes {
        [None | Some(3), Some(3)] => 3,
        [Some(2), Some(3)] if separator == b"," => 2,
        _ => return None,
    };
    ((1..=most).contains(&first.len()) && first[0] != b'0').then_some(rest)
}

#[inline]
pub(super) fn float(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok()
}

#[inline]
pub(super) fn integer(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if !(1..=18).contains(&digits.len()) {
        return str::from_utf8(text).ok()?.parse().ok();
    }
    let mut value = 0;
    for digit in digits.iter().map(|byte| byte.wrapping_sub(b'0')) {
        if digit > 9 {
            return None;
        }
        value = value * 10 + i64::from(digit);
    }
    Some(if digits.len() < text.len() { -value } else { value })
}
