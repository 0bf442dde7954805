//! Dates and times as people write them: `2025-03-04T10:30Z`, `04.03.2025`, `3/4/25 1:30 PM`,
//! `4 Mar 2025`, `March 4, 2025`, `10:30:15`.

use chrono::NaiveDate;
use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};

use crate::data::DateOrder::{self, DayFirst, MonthFirst};

pub(super) const DAY_MICROS: i64 = 86_400_000_000;
const LONGEST_CELL: usize = 64;

/// Formats of chrono, for text in upper case, of which the first that fits is taken. A space stands
/// for any number of spaces, or none.
type Formats = &'static [&'static str];

/// Each with the order that it implies, and the fewest bytes that it must have if its year has two
/// digits. Versions and part numbers look much like such dates.
const NUMBERED_DATES: [(&str, Option<DateOrder>, usize); 8] = [
    ("%Y-%m-%d", None, usize::MAX),
    ("%Y/%m/%d", None, usize::MAX),
    ("%Y.%m.%d", None, usize::MAX),
    ("%d.%m.%Y", None, 8),
    ("%d/%m/%Y", Some(DayFirst), 6),
    ("%m/%d/%Y", Some(MonthFirst), 6),
    ("%d-%m-%Y", Some(DayFirst), usize::MAX),
    ("%m-%d-%Y", Some(MonthFirst), usize::MAX),
];
const WEEKDAY: Formats = &["%ARS", "%AR", "%AS", "%A"];
const DAY: Formats = &["%dST", "%dND", "%dRD", "%dTH", "%d"];
const MONTH: Formats = &["%BT.", "%BT", "%B.", "%B"];
const GAP: Formats = &["., ", "- ", "/ ", ". ", ", ", " "];
/// Each part by part, and likewise with the fewest bytes.
const NAMED_DATES: [(&[Formats], usize); 2] =
    [(&[DAY, GAP, MONTH, GAP, &["%Y"]], 6), (&[MONTH, GAP, DAY, GAP, &["%Y"]], usize::MAX)];
const CLOCKS: [Formats; 2] = [&["%H:%M:%S%.f", "%H:%M"], &["%I:%M:%S%.f %p", "%I:%M %p"]];
const ZONE: Formats = &[" %#z", " UTC%#z", " GMT%#z", " UTC", " GMT"];

/// A date, a time of day, or both.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    /// Since 1970, with the day first and with the month first. One is there unless it has no date.
    days: [Option<i32>; 2],
    pub clock: Option<Clock>,
    /// Its year has two digits, so its century is a guess.
    pub has_short_year: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Clock {
    /// Since midnight, in UTC if it has a zone.
    micros: i64,
    pub has_zone: bool,
    /// Its zone is not UTC.
    pub is_shifted: bool,
    /// It has digits below a microsecond, which are dropped.
    pub is_finer: bool,
}

impl Moment {
    #[inline]
    pub fn of(cell: &[u8]) -> Option<Self> {
        // Most words end here.
        let (head, last) = (cell.first_chunk::<3>()?, cell.last()?);
        let may_end = last.is_ascii_digit() || matches!(last | 0x20, b'm' | b'z' | b'c' | b't');
        if !may_end || !(head[0].is_ascii_digit() || head.iter().all(u8::is_ascii_alphabetic)) {
            return None;
        }
        Self::plain(cell).or_else(|| Self::spelled(cell))
    }

    /// The commonest spellings, `2025-03-04` and `2025-03-04 10:30:15`, which are read several
    /// times as fast without a format.
    #[inline]
    pub fn plain(cell: &[u8]) -> Option<Self> {
        let &[c0, c1, y0, y1, b'-', m0, m1, b'-', d0, d1, ref rest @ ..] = cell else {
            return None;
        };
        let pair = |tens: u8, ones: u8, below: u32| {
            let [tens, ones] = [tens, ones].map(|it| u32::from(it.wrapping_sub(b'0')));
            Some(10 * tens + ones).filter(|&it| ones < 10 && it < below)
        };
        let clock = match *rest {
            [] => None,
            [b' ' | b'T', h0, h1, b':', m0, m1, b':', s0, s1] => {
                let seconds = (pair(h0, h1, 24)? * 60 + pair(m0, m1, 60)?) * 60 + pair(s0, s1, 60)?;
                let micros = i64::from(seconds) * 1_000_000;
                Some(Clock { micros, has_zone: false, is_shifted: false, is_finer: false })
            }
            _ => return None,
        };
        let year = pair(c0, c1, 100)? * 100 + pair(y0, y1, 100)?;
        Some(Self {
            days: [Some(days(year, pair(m0, m1, 13)?, pair(d0, d1, 32)?)?); 2],
            clock,
            has_short_year: false,
        })
    }

    fn spelled(cell: &[u8]) -> Option<Self> {
        let mut buffer = [0; LONGEST_CELL];
        let upper = buffer.get_mut(..cell.len())?;
        upper.copy_from_slice(cell);
        upper.make_ascii_uppercase();
        let text = str::from_utf8(upper).ok()?;
        let mark = text.bytes().find(|byte| !byte.is_ascii_digit())?;
        if mark == b':' {
            let clock = clock(text).filter(|clock| !clock.has_zone)?;
            return Some(Self { days: [None; 2], clock: Some(clock), has_short_year: false });
        }
        let text = read(&mut Parsed::new(), text, &[WEEKDAY, GAP]).unwrap_or(text);
        let (days, has_short_year, rest) = numbered_date(text).or_else(|| {
            let (days, is_short, rest) =
                NAMED_DATES.iter().find_map(|it| date(text, it.0, it.1))?;
            Some(([Some(days); 2], is_short, rest))
        })?;
        let clock = match rest {
            "" => None,
            rest => {
                let rest = rest.strip_prefix(',').unwrap_or(rest);
                Some(clock(rest.strip_prefix(['T', ':', ' ', '\u{202f}'])?)?)
            }
        };
        Some(Self { days, clock, has_short_year })
    }

    pub fn has_date(self) -> bool {
        self.days != [None; 2]
    }

    pub fn days(self, order: DateOrder) -> Option<i32> {
        self.days[order as usize]
    }

    /// Since 1970, or since midnight if it has no date.
    pub fn micros(self, order: DateOrder) -> Option<i64> {
        let days = if self.has_date() { self.days(order)? } else { 0 };
        Some(i64::from(days) * DAY_MICROS + self.clock.map_or(0, |clock| clock.micros))
    }
}

#[inline]
fn days(year: u32, month: u32, day: u32) -> Option<i32> {
    Some(NaiveDate::from_ymd_opt(year.try_into().ok()?, month, day)?.to_epoch_days())
}

/// Reads each of `parts` in turn, and gives the text that is left.
fn read<'t>(fields: &mut Parsed, text: &'t str, parts: &[&[&str]]) -> Option<&'t str> {
    parts.iter().try_fold(text, |text, formats| {
        formats.iter().find_map(|format| {
            let mut tried = fields.clone();
            let rest = parse_and_remainder(&mut tried, text, StrftimeItems::new(format)).ok()?;
            *fields = tried;
            Some(rest)
        })
    })
}

/// The days in either order, whether the year has two digits, and the text that is left.
fn numbered_date(text: &str) -> Option<([Option<i32>; 2], bool, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (mark, mut days, mut found) = (*text.as_bytes().get(digits)?, [None; 2], None);
    for (format, order, fewest) in NUMBERED_DATES {
        if format.as_bytes()[2] == mark
            && format.starts_with("%Y") == (digits == 4)
            && let Some((day, is_short, rest)) = date(text, &[&[format]], fewest)
        {
            match order {
                Some(order) => days[order as usize] = Some(day),
                None => days = [Some(day); 2],
            }
            found = Some((is_short, rest));
        }
    }
    found.map(|(is_short, rest)| (days, is_short, rest))
}

/// As [`numbered_date`], for one form. Chrono takes a year of any length, and with a sign.
fn date<'t>(text: &'t str, parts: &[&[&str]], fewest: usize) -> Option<(i32, bool, &'t str)> {
    let mut fields = Parsed::new();
    let rest = read(&mut fields, text, parts)?;
    let (date, year) = (&text[..text.len() - rest.len()], u32::try_from(fields.year()?).ok()?);
    let runs = || date.split(|it: char| !it.is_ascii_digit()).map(str::len);
    let is_short = !runs().any(|len| len == 4);
    if date.contains('+') || is_short && (runs().next_back() != Some(2) || date.len() < fewest) {
        return None;
    }
    // Two digits stand for 1969 to 2068, as in POSIX.
    let century = if !is_short {
        0
    } else if year < 69 {
        2000
    } else {
        1900
    };
    Some((days(year + century, fields.month()?, fields.day()?)?, is_short, rest))
}

/// It must take all of `text`.
fn clock(text: &str) -> Option<Clock> {
    if text.contains(',') {
        return clock(&text.replace(',', "."));
    }
    // Chrono would take a score such as `3:2` for a time.
    if !text.split(':').skip(1).all(|part| part.bytes().take_while(u8::is_ascii_digit).count() == 2)
    {
        return None;
    }
    let (fields, has_zone) = CLOCKS.iter().find_map(|formats| {
        let mut fields = Parsed::new();
        let rest = read(&mut fields, text, &[formats])?.trim_end();
        let is_whole = rest.is_empty() || read(&mut fields, rest, &[ZONE])?.is_empty();
        is_whole.then_some((fields, !rest.is_empty()))
    })?;
    let (hours, offset) =
        (fields.hour_div_12()? * 12 + fields.hour_mod_12()?, fields.offset().unwrap_or(0));
    let (seconds, nanos) = (fields.second().unwrap_or(0), fields.nanosecond().unwrap_or(0));
    let since_midnight =
        i64::from((hours * 60 + fields.minute()?) * 60 + seconds) - i64::from(offset);
    (seconds < 60 && offset.abs() < 86_400).then_some(Clock {
        micros: since_midnight * 1_000_000 + i64::from(nanos / 1000),
        has_zone,
        is_shifted: offset != 0,
        is_finer: !nanos.is_multiple_of(1000),
    })
}
