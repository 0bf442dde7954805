//! What one trimmed cell holds.

use crate::data::is_missing_marker;

#[derive(Clone, Copy)]
pub(super) enum Cell {
    Missing,
    Number,
    /// A number with a decimal comma, thousands separators, a currency sign or the like.
    Formatted,
    Word,
}

impl Cell {
    pub fn of(text: &str) -> Self {
        match text.parse::<f64>() {
            Ok(number) if number.is_nan() => Self::Missing,
            Ok(_) => Self::Number,
            Err(_) if is_missing_marker(text) => Self::Missing,
            Err(_) if is_formatted(text) => Self::Formatted,
            Err(_) => Self::Word,
        }
    }

    pub fn why_not_a_number(self, text: &str, column: &str) -> String {
        let advice = match self {
            Self::Formatted => {
                "write numbers with a decimal point, and without separators or units"
            }
            _ => "correct it, or in training name the column as categorical",
        };
        format!("{text:?} in the column {column:?} is not a number; {advice}")
    }
}

fn is_formatted(text: &str) -> bool {
    let digits = text.trim_matches(|c: char| "+-−()$€£¥%".contains(c) || c.is_whitespace());
    let is_separator = |c: char| ",.'’".contains(c) || c.is_whitespace();
    let groups: Vec<_> = digits.split(is_separator).collect();
    let all_digits =
        |group: &&str| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit());
    // Between two separators stand thousands, which tells 1.234,5 from a date or a version.
    let mut inner = groups.iter().skip(1).rev().skip(1);
    // A bare sign at the end, as in the category "3+", is no formatting.
    groups.iter().all(all_digits) && inner.all(|group| group.len() == 3) && !text.ends_with('+')
}
