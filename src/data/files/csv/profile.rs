//! What the first reading of a file counts in a column.

use std::net::Ipv4Addr;

use super::number::{self, Digits, Plain, Spelled};
use super::records::{Quoting, Span};
use super::time::Moment;
use crate::data::markers::{self, Marker};
use crate::data::{DateOrder, DecimalMark};

/// What a filled cell is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Number,
    /// With or without a time of day.
    Date,
    Time,
    Truth,
    Word,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Number, Self::Date, Self::Time, Self::Truth, Self::Word];
}

/// The cells that depend on a convention with two forms, such as the decimal mark.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Votes {
    /// Those that can be read in only one of the forms.
    pub only: [u64; 2],
    /// Those that have another value in each.
    pub either: u64,
}

/// Facts that hold for at least one cell.
pub(super) mod seen {
    /// With a point, and with a comma, for the mark: a number that is no integer.
    pub const FRACTION: [u16; 2] = [1, 1 << 1];
    /// An integer with more digits than a float keeps.
    pub const LONG_INTEGER: u16 = 1 << 2;
    /// A value that no type keeps as well as text does.
    pub const LOSS: u16 = 1 << 3;
    pub const PADDING: u16 = 1 << 4;
    /// A number such as 1,234.
    pub const EITHER_COMMA: u16 = 1 << 5;
    pub const CLOCK: u16 = 1 << 6;
    pub const ZONE: u16 = 1 << 7;
    pub const NO_ZONE: u16 = 1 << 8;
    /// A word of a few capitals, such as a country's code.
    pub const CODE: u16 = 1 << 9;
    pub const BARE_WORD: u16 = 1 << 10;
    /// A number such as 3.10.
    pub const LAST_ZERO: u16 = 1 << 11;
    /// A cell that says more than its value: an offset from UTC, a year without its century, or a
    /// possible code such as 1e5.
    pub const NUANCE: u16 = 1 << 12;
    /// A cell with spaces at an end, within its quotes.
    pub const SPACES: u16 = 1 << 13;
    /// A whole number or a date that is not spelled as it would be written, such as 1,200 or 1.2.2025.
    pub const OWN_SPELLING: u16 = 1 << 14;
}

#[derive(Clone, Debug, Default)]
pub(super) struct Profile {
    /// For each [`Kind`], its cells, and the row of the first.
    counts: [u64; 5],
    firsts: [Option<u64>; 5],
    pub marks: Votes,
    pub orders: Votes,
    seen: u16,
    /// A bit for each length of an integer and of a fraction, each unit, each spelling of false and
    /// of true, and each marker.
    pub lengths: u32,
    decimals: u32,
    pub units: u8,
    pub truths: [u16; 2],
    pub markers: u16,
}

impl Profile {
    pub fn count(&self, kind: Kind) -> u64 {
        self.counts[kind as usize]
    }

    pub fn filled(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn first_row(&self, kind: Kind) -> Option<u64> {
        self.firsts[kind as usize]
    }

    pub fn has(&self, facts: u16) -> bool {
        self.seen & facts == facts
    }

    /// Whether it may have both 3.1 and 3.10, as versions and sections do.
    pub fn has_telling_zeros(&self) -> bool {
        self.has(seen::LAST_ZERO) && self.decimals.count_ones() > 1
    }

    /// Of those that are no words; numbers if there is none.
    pub fn commonest(&self) -> Kind {
        let kinds = Kind::ALL.into_iter().filter(|&kind| kind != Kind::Word);
        kinds.rev().max_by_key(|&kind| self.count(kind)).unwrap_or(Kind::Number)
    }

    /// Adds cells from the row `first` on. `listed` are the caller's own words for missing values.
    pub fn add(
        &mut self,
        text: &[u8],
        (first, cells): (u64, impl Iterator<Item = Span>),
        listed: &[String],
        scratch: &mut Vec<u8>,
    ) {
        for (row, span) in (first..).zip(cells) {
            let cell = span.of(text);
            if span.quoting != Quoting::Bare {
                self.note(seen::SPACES, span.with_spaces(text).of(text).len() > cell.len());
            }
            if markers::is_listed(cell, listed) {
                continue;
            }
            let kind = match Plain::of(&text[span.start as usize..], cell.len()) {
                Some(plain) => self.add_plain(plain, cell),
                None => match Marker::in_any_case(cell) {
                    Some(marker) => {
                        self.markers |= Marker::exactly(cell).unwrap_or(marker).bit();
                        continue;
                    }
                    None => self.add_other(cell, span.quoting, scratch),
                },
            };
            if self.counts[kind as usize] == 0 {
                self.firsts[kind as usize] = Some(row);
            }
            self.counts[kind as usize] += 1;
        }
    }

    #[inline]
    fn add_plain(&mut self, plain: Plain, cell: &[u8]) -> Kind {
        let (mark, decimals) = match plain {
            Plain::Integer { digits } => {
                self.lengths |= 1 << digits;
                self.note(seen::OWN_SPELLING, cell == b"-0");
                return Kind::Number;
            }
            Plain::Decimal { mark, decimals } => {
                self.marks.only[mark as usize] += 1;
                self.decimals |= 1 << decimals;
                (mark, decimals)
            }
            Plain::Thousandths => {
                self.marks.either += 1;
                (DecimalMark::Point, 0)
            }
        };
        self.seen |= seen::FRACTION[mark as usize];
        self.note(seen::LAST_ZERO, (decimals == 2) & cell.ends_with(b"0"));
        Kind::Number
    }

    fn add_other(&mut self, cell: &[u8], quoting: Quoting, scratch: &mut Vec<u8>) -> Kind {
        if let Some(moment) = Moment::plain(cell) {
            return self.add_moment(moment);
        }
        if Spelled::of(cell).is_some_and(|number| self.add_number(&number, scratch)) {
            let digits = cell.strip_prefix(b"-").unwrap_or(cell);
            self.note(seen::OWN_SPELLING, !digits.iter().all(u8::is_ascii_digit));
            let is_an_address = |text: &str| text.parse::<Ipv4Addr>().is_ok();
            self.note(seen::LOSS, cell.len() > 12 && str::from_utf8(cell).is_ok_and(is_an_address));
            return Kind::Number;
        }
        if let Some(moment) = Moment::of(cell) {
            self.seen |= seen::OWN_SPELLING;
            return self.add_moment(moment);
        }
        self.note(seen::BARE_WORD, quoting == Quoting::Bare);
        self.note(
            seen::CODE,
            (2..=5).contains(&cell.len()) && cell.iter().all(u8::is_ascii_uppercase),
        );
        let Some((value, spelling)) = markers::truth(cell) else { return Kind::Word };
        self.truths[usize::from(value)] |= 1 << spelling;
        Kind::Truth
    }

    fn note(&mut self, fact: u16, holds: bool) {
        self.seen |= fact * u16::from(holds);
    }

    /// Whether it is a number with either mark.
    fn add_number(&mut self, number: &Spelled<'_>, scratch: &mut Vec<u8>) -> bool {
        let mut read = |mark| {
            let digits = number.rewrite(mark, scratch)?;
            let is_long = digits.is_integer && digits.whole > 15;
            Some((digits, is_long.then(|| number::integer(scratch))))
        };
        let point = read(DecimalMark::Point);
        let comma = if number.has_marks() { read(DecimalMark::Comma) } else { point };
        match (point, comma) {
            (None, None) => return false,
            (Some((point, _)), Some((comma, _))) if point != comma => {
                self.marks.either += 1;
                self.note(seen::EITHER_COMMA, point.is_integer);
            }
            (Some(_), Some(_)) => {}
            (_, comma) => self.marks.only[usize::from(comma.is_some())] += 1,
        }
        for (fraction, reading) in seen::FRACTION.into_iter().zip([point, comma]) {
            let Some((Digits { whole, is_integer, is_padded, is_no_float }, long)) = reading else {
                continue;
            };
            self.note(fraction, !is_integer);
            self.note(seen::PADDING, is_padded);
            self.note(seen::LOSS, is_no_float || long == Some(None));
            let is_past_floats = |value: i64| value.unsigned_abs() > 1 << 53;
            self.note(seen::LONG_INTEGER, long.flatten().is_some_and(is_past_floats));
            self.lengths |= u32::from(is_integer) << whole.min(31);
        }
        // Phone numbers start with a plus.
        let is_whole = point.is_some_and(|(digits, _)| digits.is_integer);
        self.note(seen::LOSS, number.unit.is_some() || (number.has_odd_sign && is_whole));
        self.note(seen::NUANCE, number.has_a_bare_exponent());
        self.units |= number.unit.map_or(0, |unit| 1 << unit);
        true
    }

    fn add_moment(&mut self, moment: Moment) -> Kind {
        self.note(seen::CLOCK, moment.clock.is_some());
        self.note(seen::LOSS, moment.clock.is_some_and(|clock| clock.is_finer));
        let is_shifted = moment.clock.is_some_and(|clock| clock.is_shifted);
        self.note(seen::NUANCE, is_shifted || moment.has_short_year);
        let has_zone = moment.clock.is_some_and(|clock| clock.has_zone);
        self.seen |= if has_zone { seen::ZONE } else { seen::NO_ZONE };
        match [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| moment.days(order)) {
            [None, None] => return Kind::Time,
            [Some(day_first), Some(month_first)] => {
                self.orders.either += u64::from(day_first != month_first);
            }
            [_, month_first] => self.orders.only[usize::from(month_first.is_some())] += 1,
        }
        Kind::Date
    }

    /// That of a whole table, with the rows that one `part` of it has for the first cells.
    pub fn placed_like(&self, part: &Self) -> Self {
        Self { firsts: part.firsts, ..self.clone() }
    }

    /// `later` counts its rows from `first_row`.
    pub fn merge(&mut self, later: &Self, first_row: u64) {
        for kind in 0..self.counts.len() {
            if self.counts[kind] == 0 {
                self.firsts[kind] = later.firsts[kind].map(|row| first_row + row);
            }
            self.counts[kind] += later.counts[kind];
        }
        self.marks.merge(later.marks);
        self.orders.merge(later.orders);
        self.seen |= later.seen;
        self.lengths |= later.lengths;
        self.decimals |= later.decimals;
        self.units |= later.units;
        self.truths = [0, 1].map(|value| self.truths[value] | later.truths[value]);
        self.markers |= later.markers;
    }
}

impl Votes {
    /// Whether any cell depends on the form.
    pub fn matter(self) -> bool {
        self.only != [0, 0] || self.either > 0
    }

    pub fn merge(&mut self, more: Self) {
        self.only = [0, 1].map(|form| self.only[form] + more.only[form]);
        self.either += more.either;
    }
}
