//! The words that tables use for a missing value, and for true and false.

/// A spelling of a missing value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Marker(usize);

/// The first three are also names: Namibia, a category, a token.
const MARKERS: [&str; 12] =
    ["NA", "None", "?", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "\\N"];

impl Marker {
    /// Among numbers, where the letter case does not matter.
    #[inline]
    pub fn in_any_case(cell: &[u8]) -> Option<Self> {
        let is_spelled = |marker: &&str| cell.eq_ignore_ascii_case(marker.as_bytes());
        Self::may_be(cell).then(|| MARKERS.iter().position(is_spelled))?.map(Self)
    }

    #[inline]
    fn may_be(cell: &[u8]) -> bool {
        cell.len() <= 4 && matches!(cell.first(), Some(b'N' | b'n' | b'?' | b'#' | b'<' | b'\\'))
    }
}

#[cfg(feature = "csv")]
impl Marker {
    pub const NA: Self = Self(0);

    /// Among words, where `Null` and `Nan` are people.
    #[inline]
    pub fn exactly(cell: &[u8]) -> Option<Self> {
        Self::may_be(cell).then(|| MARKERS.iter().position(|it| it.as_bytes() == cell))?.map(Self)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..MARKERS.len()).map(Self)
    }

    /// Its index in a set of markers.
    pub fn bit(self) -> u16 {
        1 << self.0
    }

    pub fn spelling(self) -> &'static str {
        MARKERS[self.0]
    }

    pub fn may_be_a_name(self) -> bool {
        self.0 < 3
    }
}

/// Whether `text`, standing among numbers, means that one is missing.
pub(crate) fn is_missing_marker(text: &str) -> bool {
    text.is_empty() || Marker::in_any_case(text.as_bytes()).is_some()
}

/// Whether a cell is empty, or one of the caller's own words for a missing value. A data frame
/// writes `-999` as `-999.0`.
#[cfg(feature = "csv")]
#[inline]
pub(crate) fn is_listed(cell: &[u8], listed: &[String]) -> bool {
    let is_spelled = |word: &String| match cell.strip_prefix(word.as_bytes()) {
        Some([b'.' | b',', b'0'] | [b'.' | b',', b'0', b'0']) => word.parse::<i64>().is_ok(),
        rest => rest.is_some_and(<[u8]>::is_empty),
    };
    cell.is_empty() || listed.iter().any(is_spelled)
}

/// The spellings of false, and of true.
pub(crate) const TRUTHS: [[&str; 10]; 2] = [
    ["false", "False", "FALSE", "no", "No", "NO", "f", "F", "n", "N"],
    ["true", "True", "TRUE", "yes", "Yes", "YES", "t", "T", "y", "Y"],
];

/// Sets of single letters, with a bit for each index of [`TRUTHS`].
#[cfg(feature = "csv")]
pub(crate) const T_OR_F: u16 = 0b11 << 6;
#[cfg(feature = "csv")]
pub(crate) const Y_OR_N: u16 = 0b11 << 8;

/// A word's truth, and its index among the [`TRUTHS`] of that value.
#[inline]
pub(crate) fn truth(cell: &[u8]) -> Option<(bool, usize)> {
    let value = match cell.first().filter(|_| cell.len() <= 5)? {
        b'f' | b'F' | b'n' | b'N' => false,
        b't' | b'T' | b'y' | b'Y' => true,
        _ => return None,
    };
    Some((value, TRUTHS[usize::from(value)].iter().position(|it| it.as_bytes() == cell)?))
}
