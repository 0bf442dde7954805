//! Turns the cells of one column into an Arrow array.

use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Float64Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BooleanArray, LargeStringArray, PrimitiveArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::ArrowError;

use super::column::{Column, Gaps, Reading};
use super::number::{self, Spelled};
use super::records::{Quoting, Span};
use super::time::{DAY_MICROS, Moment};
use crate::data::markers::{self, Marker};
use crate::data::{DateOrder, DecimalMark};
use crate::text;

pub(super) struct Builder<'a> {
    pub column: &'a Column,
    reading: Reading,
    /// The caller's own words for missing values.
    listed: &'a [String],
    /// The values, a float by its bits; or for text, where each ends in `bytes`.
    values: Vec<i64>,
    bytes: Vec<u8>,
    nulls: NullBufferBuilder,
}

impl<'a> Builder<'a> {
    pub fn new(column: &'a Column, reading: Reading, listed: &'a [String], rows: usize) -> Self {
        let mut values = Vec::with_capacity(rows + 1);
        values.extend(reading.is_text().then_some(0));
        let nulls = NullBufferBuilder::new(rows);
        Self { column, reading, listed, values, bytes: Vec::new(), nulls }
    }

    /// Fails with the index among `cells` of one that cannot be read, and the reason.
    pub fn append(
        &mut self,
        text: &[u8],
        cells: impl Iterator<Item = Span>,
    ) -> Result<(), (usize, String)> {
        let Column { mark, order, ref profile, .. } = *self.column;
        let unit = (profile.units != 0).then(|| profile.units.trailing_zeros() as usize);
        let is_plain = mark == Some(DecimalMark::Point) && unit.is_none();
        // `N` beside `F` is no second way to say false.
        let has_t_or_f = (profile.truths[0] | profile.truths[1]) & markers::T_OR_F != 0;
        let codes = if has_t_or_f { markers::Y_OR_N } else { 0 };
        let micros = move |cell: &[u8], has_date: bool| {
            let moment = Moment::of(cell).filter(|it| it.has_date() == has_date)?;
            agreed(order, [DateOrder::DayFirst, DateOrder::MonthFirst], |it| moment.micros(it))
        };
        match self.reading {
            Reading::Texts | Reading::Spellings | Reading::Cells | Reading::Verbatim => {
                cells.for_each(|cell| self.push_text(text, cell));
                Ok(())
            }
            Reading::Floats => self.fill(text, cells, |cell, scratch| {
                let plain = is_plain.then(|| number::float(cell)).flatten();
                let value = plain.or_else(|| {
                    let number = Spelled::of(cell)?;
                    agreed(mark, DecimalMark::BOTH, |mark| number.value(mark, scratch))
                        .filter(|&value| value == 0.0 || number.goes_with(unit))
                });
                value.filter(|it| !it.is_nan()).map(|it| it.to_bits().cast_signed())
            }),
            Reading::Integers => self.fill(text, cells, |cell, scratch| {
                number::integer(cell).or_else(|| {
                    Spelled::of(cell)?.rewrite(mark?, scratch)?;
                    number::integer(scratch)
                })
            }),
            Reading::Truths => self.fill(text, cells, |cell, _| {
                let digit = || number::integer(cell).filter(|it| (0..=1).contains(it));
                let truth = markers::truth(cell).filter(|it| codes >> it.1 & 1 == 0);
                truth.map(|it| it.0.into()).or_else(digit)
            }),
            Reading::Dates => {
                self.fill(text, cells, |cell, _| Some(micros(cell, true)? / DAY_MICROS))
            }
            Reading::Timestamps { .. } => self.fill(text, cells, |cell, _| micros(cell, true)),
            Reading::Times => self.fill(text, cells, |cell, _| micros(cell, false)),
        }
    }

    #[inline]
    fn fill(
        &mut self,
        text: &[u8],
        cells: impl Iterator<Item = Span>,
        parse: impl Fn(&[u8], &mut Vec<u8>) -> Option<i64>,
    ) -> Result<(), (usize, String)> {
        for (index, cell) in cells.map(|cell| cell.of(text)).enumerate() {
            let is_listed = markers::is_listed(cell, self.listed);
            let value = if is_listed { None } else { parse(cell, &mut self.bytes) };
            if value.is_none() && !is_listed && Marker::in_any_case(cell).is_none() {
                return Err((index, self.refusal(cell)));
            }
            self.nulls.append(value.is_some());
            self.values.push(value.unwrap_or(0));
        }
        Ok(())
    }

    #[inline]
    fn push_text(&mut self, text: &[u8], span: Span) {
        let (trimmed, span) = (span.of(text), span.with_spaces(text));
        let (cell, keeps_all) = (span.of(text), self.reading == Reading::Spellings);
        let is_missing = markers::is_listed(cell, self.listed)
            || match self.column.gaps {
                _ if self.reading == Reading::Verbatim => false,
                Gaps::All => {
                    markers::is_listed(trimmed, self.listed)
                        || (!keeps_all && Marker::in_any_case(trimmed).is_some())
                }
                Gaps::Some { bare, quoted } => Marker::exactly(cell).is_some_and(|marker| {
                    let gaps = if span.quoting == Quoting::Bare { bare } else { quoted };
                    marker.bit() & gaps & if keeps_all { !quoted } else { u16::MAX } != 0
                }),
            };
        let merges_truths = self.reading == Reading::Texts && self.column.mixes_truths();
        match merges_truths.then(|| markers::truth(trimmed)).flatten() {
            _ if is_missing => {}
            Some((value, _)) => {
                self.bytes.extend(markers::TRUTHS[usize::from(value)][0].as_bytes())
            }
            None => span.copy(text, &mut self.bytes),
        }
        self.nulls.append(!is_missing);
        self.values.push((self.bytes.len() as u64).cast_signed());
    }

    #[cold]
    fn refusal(&self, cell: &[u8]) -> String {
        let Column { name, mark, order, .. } = self.column;
        let is_number = |mark| Spelled::of(cell).and_then(|it| it.value(mark, &mut Vec::new()));
        let is_date = matches!(self.reading, Reading::Dates | Reading::Timestamps { .. });
        let problem = match self.reading {
            Reading::Floats if DecimalMark::BOTH.into_iter().any(|it| is_number(it).is_some()) => {
                let unit = self.column.profile.units.trailing_zeros() as usize;
                let unit = number::UNITS.get(unit).map(|name| (unit, name));
                let is_odd = |it: &(usize, _)| {
                    Spelled::of(cell).is_some_and(|number| !number.goes_with(Some(it.0)))
                };
                match (unit.filter(is_odd), mark) {
                    (Some((_, unit)), _) => format!(
                        "is not in {unit} as other numbers there are; give them all one unit, or \
                         in training name the column in --categorical"
                    ),
                    (_, None) => AMBIGUOUS_NUMBER.into(),
                    (_, Some(mark)) => format!(
                        "is no number with a decimal {mark}, which the column is read with; \
                         correct it, or give --decimal"
                    ),
                }
            }
            _ if is_date && Moment::of(cell).is_some_and(Moment::has_date) => match order {
                None => AMBIGUOUS_DATE.into(),
                Some(order) => format!(
                    "is no date in the order {order}, which the column is read in; \
                     correct it, or give --date-order"
                ),
            },
            reading => {
                let what = match reading {
                    Reading::Truths => "true or false",
                    Reading::Times => "a time of day",
                    _ if is_date => "a date",
                    _ => "a number",
                };
                format!(
                    "is not {what}; correct it, list it in --missing, or in training name the \
                     column in --categorical"
                )
            }
        };
        format!("{:?} in the column {name:?} {problem}", text::shortened(cell))
    }

    pub fn finish(mut self) -> Result<ArrayRef, ArrowError> {
        let nulls = self.nulls.finish();
        if self.reading.is_text() {
            self.bytes.shrink_to_fit();
            let ends = OffsetBuffer::new(self.values.into());
            return Ok(Arc::new(LargeStringArray::try_new(ends, self.bytes.into(), nulls)?));
        }
        let values = PrimitiveArray::<Int64Type>::try_new(self.values.into(), nulls)?;
        fn retyped<T: ArrowPrimitiveType<Native = i64>>(
            values: &PrimitiveArray<Int64Type>,
            reading: Reading,
        ) -> ArrayRef {
            Arc::new(values.reinterpret_cast::<T>().with_data_type(reading.data_type()))
        }
        Ok(match self.reading {
            Reading::Floats => {
                let (_, bits, nulls) = values.into_parts();
                Arc::new(PrimitiveArray::<Float64Type>::try_new(bits.into_inner().into(), nulls)?)
            }
            Reading::Truths => Arc::new(BooleanArray::from_unary(&values, |it| it != 0)),
            Reading::Dates => {
                Arc::new(values.unary::<_, Date32Type>(|days| days.try_into().unwrap_or_default()))
            }
            Reading::Timestamps { .. } => {
                retyped::<TimestampMicrosecondType>(&values, self.reading)
            }
            Reading::Times => retyped::<Time64MicrosecondType>(&values, self.reading),
            _ => Arc::new(values),
        })
    }
}

pub(super) const AMBIGUOUS_NUMBER: &str = "is ambiguous, since the mark may be for decimals or \
    for thousands; give --decimal point or --decimal comma";
pub(super) const AMBIGUOUS_DATE: &str = "is ambiguous, since the day or the month may come first; \
    give --date-order dmy or --date-order mdy";

/// The value in the form that is `settled`; or if none is, the value that both forms give.
#[inline]
fn agreed<F: Copy, T: PartialEq>(
    settled: Option<F>,
    forms: [F; 2],
    mut read: impl FnMut(F) -> Option<T>,
) -> Option<T> {
    match settled {
        Some(form) => read(form),
        None => read(forms[0]).filter(|value| read(forms[1]).as_ref() == Some(value)),
    }
}
