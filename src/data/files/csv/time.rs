//! Dates and times as people write them: `2025-03-04T10:30Z`, `04.03.2025`, `3/4/25 1:30 PM`,
//! `4 Mar 2025`, `March 4, 2025`, `10:30:15`.

use chrono::NaiveDate;

use crate::data::DateOrder;

pub(super) const DAY_MICROS: i64 = 86_400_000_000;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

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
        if !may_end || !(head[0].is_ascii_digit() || starts_a_name(*head)) {
            return None;
        }
        match Self::plain(cell) {
            None if (4..=64).contains(&cell.len()) => Self::spelled(cell),
            plain => plain,
        }
    }

    /// The commonest spellings, `2025-03-04` and `2025-03-04 10:30:15`, which need no loop.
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
        let mut rest = Cursor(cell);
        let Some(days) = rest.date() else {
            let clock = Cursor(cell).clock().filter(|clock| !clock.has_zone)?;
            return Some(Self { days: [None; 2], clock: Some(clock), has_short_year: false });
        };
        let date = &cell[..cell.len() - rest.0.len()];
        let has_short_year = !date.windows(4).any(|it| it.iter().all(u8::is_ascii_digit));
        if rest.0.is_empty() {
            return Some(Self { days, clock: None, has_short_year });
        }
        rest.take(b",");
        rest.take(b"T:").map(drop).or_else(|| rest.spaces().then_some(()))?;
        Some(Self { days, clock: Some(rest.clock()?), has_short_year })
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

/// What is left of a cell.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

#[inline]
fn days(year: u32, month: u32, day: u32) -> Option<i32> {
    Some(NaiveDate::from_ymd_opt(year.try_into().ok()?, month, day)?.to_epoch_days())
}

#[inline]
fn starts_a_name([a, b, c]: [u8; 3]) -> bool {
    const HEADS: [u32; 19] = {
        let (mut heads, mut at) = ([0; 19], 0);
        while at < heads.len() {
            let name = if at < 12 { MONTHS[at] } else { WEEKDAYS[at - 12] }.as_bytes();
            heads[at] = u32::from_le_bytes([name[0], name[1], name[2], 0]);
            at += 1;
        }
        heads
    };
    HEADS.contains(&(u32::from_le_bytes([a, b, c, 0]) | 0x20_2020))
}

impl Cursor<'_> {
    fn take(&mut self, any: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|it| any.contains(it.0))?;
        self.0 = rest;
        Some(first)
    }

    fn spaces(&mut self) -> bool {
        let before = self.0.len();
        self.0 = self.0.strip_prefix("\u{202f}".as_bytes()).unwrap_or(self.0).trim_ascii_start();
        self.0.len() < before
    }

    /// A run of up to nine digits, and its length.
    fn digits(&mut self) -> Option<(u32, usize)> {
        let len = self.0.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let run = self.0.split_off(..len).filter(|_| (1..=9).contains(&len))?;
        Some((run.iter().fold(0, |value, byte| value * 10 + u32::from(byte - b'0')), len))
    }

    fn small(&mut self) -> Option<u32> {
        self.digits().filter(|it| it.1 <= 2).map(|it| it.0)
    }

    fn pair(&mut self) -> Option<u32> {
        self.digits().filter(|it| it.1 == 2).map(|it| it.0)
    }

    /// Two digits stand for 1969 to 2068, as in POSIX.
    fn year(&mut self, may_be_short: bool) -> Option<u32> {
        match self.digits()? {
            (year, 4) => Some(year),
            (year, 2) if may_be_short => Some(year + if year < 69 { 2000 } else { 1900 }),
            _ => None,
        }
    }

    /// The number, from 1, of the name that at least three letters begin.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let head = self.0.first_chunk::<3>()?.map(|byte| byte.to_ascii_lowercase());
        let (number, name) =
            (1..).zip(names).find(|(_, name)| name.as_bytes().first_chunk() == Some(&head))?;
        let len = self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        name.as_bytes().get(..len).filter(|it| it.eq_ignore_ascii_case(&self.0[..len]))?;
        self.0 = &self.0[len..];
        self.take(b".");
        Some(number)
    }

    fn word(&mut self, word: &str) -> bool {
        let is_there =
            self.0.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()));
        self.0 = &self.0[if is_there { word.len() } else { 0 }..];
        is_there
    }

    /// What parts a month's name from the numbers.
    fn gap(&mut self) {
        self.take(b"-/.,");
        self.spaces();
    }

    fn day_beside_a_name(&mut self) -> Option<u32> {
        let day = self.small()?;
        _ = ["st", "nd", "rd", "th"].into_iter().any(|it| self.word(it));
        self.gap();
        Some(day)
    }

    fn date(&mut self) -> Option<[Option<i32>; 2]> {
        let either = |days: Option<i32>| Some([Some(days?); 2]);
        if self.0.first()?.is_ascii_alphabetic() {
            if self.name(&WEEKDAYS).is_some() {
                self.gap();
            }
            if let Some(month) = self.name(&MONTHS) {
                self.gap();
                let day = self.day_beside_a_name()?;
                return either(days(self.year(false)?, month, day));
            }
        }
        let start = *self;
        let ((first, len), separator) = (self.digits()?, self.take(b"-/."));
        let (Some(separator), true) = (separator, self.0.first()?.is_ascii_digit()) else {
            *self = start;
            let (day, month) = (self.day_beside_a_name()?, self.name(&MONTHS)?);
            self.gap();
            return either(days(self.year(true)?, month, day));
        };
        let (second, second_len) = self.digits().filter(|it| it.1 <= 2)?;
        self.take(&[separator])?;
        // Versions and part numbers look much like dates with short years.
        let is_padded = len == 2 && second_len == 2;
        match (len, separator) {
            (4, _) => either(days(first, second, self.small()?)),
            (1 | 2, b'.') => either(days(self.year(is_padded)?, second, first)),
            (1 | 2, _) => {
                let year = self.year(separator == b'/')?;
                Some([days(year, second, first), days(year, first, second)])
                    .filter(|days| *days != [None; 2])
            }
            _ => None,
        }
    }

    /// It must take all that is left.
    fn clock(mut self) -> Option<Clock> {
        let mut hours = self.small()?;
        self.take(b":")?;
        let minutes = self.pair()?;
        let seconds = if self.take(b":").is_some() { self.pair()? } else { 0 };
        let (fraction, len) = if self.take(b".,").is_some() { self.digits()? } else { (0, 9) };
        let nanos = (len..9).fold(fraction, |nanos, _| nanos * 10);
        self.spaces();
        if let Some((_, add)) = [("am", 0), ("pm", 12)].into_iter().find(|it| self.word(it.0)) {
            hours = (1..=12).contains(&hours).then_some(hours % 12 + add)?;
            self.spaces();
        }
        let is_named = ["z", "utc", "gmt"].into_iter().any(|it| self.word(it));
        let offset = match self.take(b"+-") {
            Some(sign) => Some(self.offset()? * if sign == b'+' { 1 } else { -1 }),
            None => is_named.then_some(0),
        };
        if !self.0.is_empty() || hours > 23 || minutes > 59 || seconds > 59 {
            return None;
        }
        let minutes = i64::from(hours * 60 + minutes) - offset.unwrap_or(0);
        Some(Clock {
            micros: (minutes * 60 + i64::from(seconds)) * 1_000_000 + i64::from(nanos / 1000),
            has_zone: offset.is_some(),
            is_shifted: offset.is_some_and(|minutes| minutes != 0),
            is_finer: !nanos.is_multiple_of(1000),
        })
    }

    /// In minutes.
    fn offset(&mut self) -> Option<i64> {
        let (hours, minutes) = match self.digits()? {
            (both, 4) => (both / 100, both % 100),
            (hours, 2) => (hours, if self.take(b":").is_some() { self.pair()? } else { 0 }),
            _ => return None,
        };
        (hours < 24 && minutes < 60).then(|| (hours * 60 + minutes).into())
    }
}
