//! A sheet of an Excel workbook, as CSV. People lay a sheet out as they do a CSV file, with titles,
//! totals and words for missing values, so that reader then finds the table.

use std::fmt::Display;
use std::io::{BufReader, Write};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use calamine::{DataRef, ExcelDateTime, Reader as _, SheetVisible, Xlsx};
use chrono::NaiveTime;

use super::Watch;
use super::origin::FileBytes;
use super::stored::Reader;
use crate::{Error, Result, text};

/// A sheet is refused if its table would have more places than this for each cell that is filled.
const PLACES_PER_CELL: u64 = 1000;

struct Workbook<'a> {
    origin: &'a FileBytes,
    book: Xlsx<BufReader<Reader>>,
}

/// The rows and columns that have a cell.
#[derive(Default)]
struct Extent {
    spans: Option<[Range<u32>; 2]>,
    cells: u64,
}

fn damaged(origin: &FileBytes, cause: impl Display) -> Error {
    let name = origin.name();
    Error::Data(format!(
        "{name} is a zip archive, but cannot be read as a workbook of Excel ({cause}); unpack it, or save it as CSV"
    ))
}

fn spelled(time: &ExcelDateTime) -> Option<String> {
    if time.is_duration() {
        let seconds = time.as_duration()?.num_seconds();
        let (sign, seconds) = (if seconds < 0 { "-" } else { "" }, seconds.abs());
        return Some(format!(
            "{sign}{:02}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        ));
    }
    let (days, time) = (time.as_f64(), time.as_datetime()?);
    Some(match days {
        0.0..1.0 => time.time().to_string(),
        _ if time.time() == NaiveTime::MIN => time.date().to_string(),
        _ => time.to_string(),
    })
}

/// `None` for a cell that is empty.
fn text_of(cell: &DataRef<'_>) -> Option<String> {
    let text = match cell {
        DataRef::Empty => return None,
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::DateTime(time) => spelled(time).unwrap_or_else(|| time.as_f64().to_string()),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::Error(error) => error.to_string(),
    };
    Some(text).filter(|it| !it.is_empty())
}

impl Workbook<'_> {
    /// Calls `visit` with the row, the column and the text of each cell that is filled.
    fn read(
        &mut self,
        sheet: &str,
        mut visit: impl FnMut([u32; 2], String) -> Result<()>,
    ) -> Result<()> {
        let origin = self.origin;
        let mut cells =
            self.book.worksheet_cells_reader(sheet).map_err(|it| damaged(origin, it))?;
        while let Some(cell) = cells.next_cell().map_err(|it| damaged(origin, it))? {
            text_of(cell.get_value())
                .map_or(Ok(()), |text| visit(cell.get_position().into(), text))?;
        }
        Ok(())
    }

    fn extent(&mut self, sheet: &str, watch: &mut Watch) -> Result<Extent> {
        let mut extent = Extent::default();
        self.read(sheet, |place, _| {
            let spans = extent.spans.get_or_insert(place.map(|it| it..it));
            for (span, at) in spans.iter_mut().zip(place) {
                *span = span.start.min(at)..span.end.max(at.saturating_add(1));
            }
            extent.cells += 1;
            watch.monitor.heartbeat()
        })?;
        Ok(extent)
    }

    fn write(
        &mut self,
        sheet: &str,
        [rows, columns]: [Range<u32>; 2],
        out: &mut dyn Write,
    ) -> Result<()> {
        let failure = |error: csv::Error| Error::io(std::env::temp_dir())(error.into());
        let (mut writer, origin) = (csv::Writer::from_writer(out), self.origin);
        let (mut record, mut current) = (vec![String::new(); columns.len()], rows.start);
        self.read(sheet, |[row, column], text| {
            if row < current {
                return Err(damaged(origin, "its rows are out of order"));
            }
            for _ in std::mem::replace(&mut current, row)..row {
                writer.write_record(record.iter_mut().map(std::mem::take)).map_err(failure)?;
            }
            record
                .get_mut((column - columns.start) as usize)
                .into_iter()
                .for_each(|it| it.clone_from(&text));
            Ok(())
        })?;
        writer.write_record(record).and_then(|()| Ok(writer.flush()?)).map_err(failure)
    }
}

/// The `wanted` sheet, or else the first visible one with any cell; and a note if there are others.
pub(super) fn as_csv(
    origin: &FileBytes,
    wanted: Option<&str>,
    watch: &mut Watch,
) -> Result<(FileBytes, Option<String>)> {
    let convert = AssertUnwindSafe(|| {
        let book = Xlsx::new(BufReader::new(origin.stored()?.reader(0)))
            .map_err(|it| damaged(origin, it))?;
        let is_offered = |it: &&calamine::Sheet| {
            it.typ == calamine::SheetType::WorkSheet
                && (wanted.is_some() || it.visible == SheetVisible::Visible)
        };
        let sheets = Vec::from_iter(
            book.sheets_metadata().iter().filter(is_offered).map(|it| it.name.clone()),
        );
        let (mut workbook, name, list) =
            (Workbook { origin, book }, origin.name(), text::list(&sheets));
        for sheet in sheets.iter().filter(|it| wanted.is_none_or(|wanted| *it == wanted)) {
            let Extent { spans: Some(spans), cells } = workbook.extent(sheet, watch)? else {
                continue;
            };
            if spans.iter().map(|it| it.len() as u64).product::<u64>() > PLACES_PER_CELL * cells {
                return Err(Error::Data(format!(
                    "the sheet {sheet:?} of {name} is no table: its few cells lie far apart"
                )));
            }
            let note = (wanted.is_none() && sheets.len() > 1)
                .then(|| format!("{name}: of the sheets {list}, {sheet:?} is read"));
            return Ok((FileBytes::written(name, |out| workbook.write(sheet, spans, out))?, note));
        }
        let what = wanted.map_or("any".into(), |it| format!("the name {it:?} and"));
        Err(Error::Data(format!("{name} has no sheet with {what} cells; its sheets are {list}")))
    });
    catch_unwind(convert).unwrap_or_else(|_| Err(damaged(origin, "its content contradicts itself")))
}
