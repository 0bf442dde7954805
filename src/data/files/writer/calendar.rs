//! Dates, times and pandas periods as text, for any count that 64 bits hold.

use std::fmt::{self, Write};

use chrono::{Datelike, NaiveDate};

pub(super) const DAY_SECONDS: i64 = 86_400;
/// The Gregorian calendar repeats every 400 years.
const CYCLE_DAYS: i128 = 146_097;

/// The day that is `days` after 1970-01-01. As in ISO 8601, a year of more than four digits has a sign.
pub(super) fn date(days: i128, out: &mut dyn Write) -> fmt::Result {
    let in_cycle = i32::try_from(days.rem_euclid(CYCLE_DAYS)).ok();
    let near = in_cycle.and_then(NaiveDate::from_epoch_days).ok_or(fmt::Error)?;
    match i128::from(near.year()) + 400 * days.div_euclid(CYCLE_DAYS) {
        year @ 0..=9999 => write!(out, "{year:04}")?,
        year => write!(out, "{year:+05}")?,
    }
    write!(out, "-{:02}-{:02}", near.month(), near.day())
}

/// Whole seconds, rounded down, and the parts of a second after them.
#[derive(Clone, Copy)]
pub(super) struct Ticks {
    pub seconds: i64,
    fraction: i64,
    per_second: i64,
}

impl Ticks {
    pub fn new(count: i64, per_second: i64) -> Self {
        Self {
            seconds: count.div_euclid(per_second),
            fraction: count.rem_euclid(per_second),
            per_second,
        }
    }

    /// As counted from 1970.
    pub fn write_moment(self, out: &mut dyn Write) -> fmt::Result {
        date(self.seconds.div_euclid(DAY_SECONDS).into(), out)?;
        out.write_char('T')?;
        Self { seconds: self.seconds.rem_euclid(DAY_SECONDS), ..self }.write_clock(out)
    }

    /// The hours may pass 23, as in the 24:00:00 that databases allow.
    pub fn write_clock(self, out: &mut dyn Write) -> fmt::Result {
        let (sign, seconds, fraction) = self.signed();
        write!(
            out,
            "{sign}{:02}:{:02}:{:02}{fraction}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )
    }

    pub fn write_duration(self, out: &mut dyn Write) -> fmt::Result {
        let (sign, seconds, fraction) = self.signed();
        write!(out, "{sign}PT{seconds}{fraction}S")
    }

    /// The sign, the whole seconds of the magnitude, and its decimals if there are any.
    fn signed(self) -> (&'static str, i128, String) {
        let unit = i128::from(self.per_second);
        let count = i128::from(self.seconds) * unit + i128::from(self.fraction);
        let decimals = match count.abs() % unit {
            0 => String::new(),
            fraction => format!(".{fraction:0digits$}", digits = unit.ilog10() as usize),
        };
        (if count < 0 { "-" } else { "" }, count.abs() / unit, decimals)
    }
}

/// The length of a pandas period, which is stored as a count of those from 1970.
#[derive(Clone, Copy)]
pub(super) enum Frequency {
    Year,
    Quarter,
    Month,
    /// With the days after Sunday on which a week ends.
    Week(i128),
    BusinessDay,
    Day,
    /// With the minutes in it.
    Minutes(i128),
    /// With the periods in a second.
    Seconds(i64),
}

impl Frequency {
    /// From the parameters of the extension type, such as `{"freq": "Q-DEC"}`.
    pub fn of(parameters: &str) -> Option<Self> {
        let parameters: serde_json::Value = serde_json::from_str(parameters).ok()?;
        // A multiple, as in `2M`, does not change the count.
        let code = parameters["freq"].as_str()?.trim_start_matches(|it: char| it.is_ascii_digit());
        let (unit, anchor) = code.split_once('-').unwrap_or((code, "SUN"));
        let weekdays = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
        Some(match unit {
            "Y" | "A" => Self::Year,
            "Q" => Self::Quarter,
            "M" => Self::Month,
            "W" => Self::Week(weekdays.iter().position(|it| *it == anchor)? as i128),
            "B" => Self::BusinessDay,
            "D" => Self::Day,
            "h" | "H" => Self::Minutes(60),
            "min" | "T" => Self::Minutes(1),
            "s" | "S" => Self::Seconds(1),
            "ms" | "L" => Self::Seconds(1_000),
            "us" | "U" => Self::Seconds(1_000_000),
            "ns" | "N" => Self::Seconds(1_000_000_000),
            _ => return None,
        })
    }

    /// Writes a period as pandas does.
    pub fn write(self, period: i64, out: &mut dyn Write) -> fmt::Result {
        let count = i128::from(period);
        match self {
            Self::Year => write!(out, "{}", 1970 + count),
            Self::Quarter => {
                write!(out, "{}Q{}", 1970 + count.div_euclid(4), 1 + count.rem_euclid(4))
            }
            Self::Month => {
                write!(out, "{}-{:02}", 1970 + count.div_euclid(12), 1 + count.rem_euclid(12))
            }
            // The first day of 1970 was a Thursday.
            Self::Week(last_weekday) => {
                date(7 * count - 10 + last_weekday, out)?;
                out.write_char('/')?;
                date(7 * count - 4 + last_weekday, out)
            }
            Self::BusinessDay => {
                date((count + 3).div_euclid(5) * 7 + (count + 3).rem_euclid(5) - 3, out)
            }
            Self::Day => date(count, out),
            Self::Minutes(minutes) => {
                let (days, minutes) =
                    ((count * minutes).div_euclid(1440), (count * minutes).rem_euclid(1440));
                date(days, out)?;
                write!(out, " {:02}:{:02}", minutes / 60, minutes % 60)
            }
            Self::Seconds(per_second) => {
                let Ticks { seconds, fraction, .. } = Ticks::new(period, per_second);
                Self::Minutes(1).write(seconds.div_euclid(60), out)?;
                write!(out, ":{:02}", seconds.rem_euclid(60))?;
                match per_second.ilog10() as usize {
                    0 => Ok(()),
                    digits => write!(out, ".{fraction:0digits$}"),
                }
            }
        }
    }
}
