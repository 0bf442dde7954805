//! JSON Lines: an object for each row. The file is read once for its types, and then kept as Arrow.

use std::collections::HashMap;
use std::fmt;
use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow_ipc::writer::StreamWriter;
use arrow_json::ReaderBuilder;
use arrow_json::reader::infer_json_schema_from_iterator;
use arrow_schema::{ArrowError, DataType, Field, Schema, TimeUnit};
use chrono::{DateTime, NaiveDate, NaiveDateTime, Timelike};
use serde::Deserialize;
use serde::de::{MapAccess, Visitor};
use serde_json::Value;

use super::decoding::Decoding;
use super::origin::FileBytes;
use super::{MAX_COLUMNS, Watch};
use crate::{Error, Result};

/// A batch has about so many cells.
const BATCH_CELLS: usize = 1 << 18;

/// An object, with its members in their order.
struct Row(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Row {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// What Arrow would miss about a column.
struct Column {
    place: usize,
    /// The one type that all its values have beyond JSON's own. `Null` if it has none yet.
    only: Option<DataType>,
}

fn finer_type(value: &Value) -> Option<DataType> {
    let in_micros = |time: NaiveDateTime| time.nanosecond().is_multiple_of(1000);
    let timestamp =
        |zone: Option<&str>| Some(DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into)));
    match value {
        Value::Number(number) if number.is_u64() => Some(DataType::UInt64),
        Value::String(text) if text.len() == "2025-03-04".len() => {
            NaiveDate::parse_from_str(text, "%F").ok().map(|_| DataType::Date32)
        }
        Value::String(text)
            if DateTime::parse_from_rfc3339(text).is_ok_and(|it| in_micros(it.naive_utc())) =>
        {
            timestamp(Some("+00:00"))
        }
        Value::String(text) => {
            let is_time =
                |format: &&str| NaiveDateTime::parse_from_str(text, format).is_ok_and(in_micros);
            ["%FT%T%.f", "%F %T%.f"].iter().find(|it| is_time(it)).and_then(|_| timestamp(None))
        }
        _ => None,
    }
}

fn damaged(origin: &FileBytes, cause: impl fmt::Display) -> Error {
    Error::Data(format!("{} cannot be read as JSON Lines: {cause}", origin.name()))
}

fn schema(
    origin: &FileBytes,
    (text, gauge): (impl Read, super::Gauge),
    watch: &mut Watch,
) -> Result<Schema> {
    let (mut columns, mut failure) = (HashMap::<String, Column>::new(), None);
    let mut note = |number: usize, row: serde_json::Result<Row>| {
        let Row(members) = row.map_err(|error| damaged(origin, error))?;
        for (name, value) in &members {
            if !columns.contains_key(name) {
                columns.insert(
                    name.clone(),
                    Column { place: columns.len(), only: Some(DataType::Null) },
                );
            }
            if let Some(Column { only, .. }) =
                columns.get_mut(name).filter(|it| it.only.is_some() && !value.is_null())
            {
                *only = finer_type(value)
                    .filter(|it| [it, &DataType::Null].map(Some).contains(&only.as_ref()));
            }
        }
        if columns.len() > MAX_COLUMNS {
            return Err(damaged(origin, format_args!("it has more than {MAX_COLUMNS} columns")));
        } else if number.is_multiple_of(1 << 12) {
            watch.advance(&gauge)?;
        }
        Ok(Value::Object(members.into_iter().collect()))
    };
    let rows = serde_json::Deserializer::from_reader(BufReader::new(text)).into_iter().enumerate();
    let rows =
        rows.map_while(|(number, row)| note(number, row).map_err(|it| failure = Some(it)).ok());
    let found = infer_json_schema_from_iterator(rows.map(Ok::<_, ArrowError>));
    let found = failure.map_or(found.map_err(|error| damaged(origin, error)), Err)?;
    let field = |field: &Arc<Field>| {
        let data_type = match (field.data_type(), &columns[field.name()].only) {
            // Arrow takes an integer past 2^63 for a float.
            (DataType::Float64 | DataType::Utf8, Some(only)) => only,
            (own, _) => own,
        };
        Field::new(field.name(), data_type.clone(), true)
    };
    let mut fields = Vec::from_iter(found.fields().iter().map(field));
    fields.sort_by_key(|field| columns[field.name()].place);
    match fields.is_empty() {
        true => Err(damaged(origin, "it has no columns")),
        false => Ok(Schema::new(fields)),
    }
}

/// The same table as a stream of Arrow.
pub(super) fn as_arrow(
    origin: &FileBytes,
    encoding: Option<&str>,
    watch: &mut Watch,
) -> Result<FileBytes> {
    let decoding = Decoding::of(origin, encoding)?;
    let schema = Arc::new(schema(origin, decoding.text(origin)?, watch)?);
    let failure = |error| match error {
        ArrowError::IoError(_, cause) => Error::io(std::env::temp_dir())(cause),
        other => damaged(origin, other),
    };
    let builder = ReaderBuilder::new(schema.clone()).with_coerce_primitive(true);
    let builder = builder.with_batch_size(BATCH_CELLS.div_ceil(schema.fields().len()));
    let batches = builder.build(BufReader::new(decoding.text(origin)?.0)).map_err(failure)?;
    FileBytes::written(origin.name(), |out| {
        let mut writer = StreamWriter::try_new(out, &schema).map_err(failure)?;
        for batch in batches {
            writer.write(&batch.map_err(failure)?).map_err(failure)?;
            watch.monitor.heartbeat()?;
        }
        writer.finish().map_err(failure)
    })
}
