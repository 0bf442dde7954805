//! Writes a result as Parquet, so that other programs read its columns in the types that they had.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_cast::{CastOptions, cast_with_options};
use parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, LogicalType};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use tilewise::arrow_array::{ArrayRef, RecordBatch};
use tilewise::arrow_schema::{DataType, Field, FieldRef, IntervalUnit, Schema, TimeUnit};

use super::category_pages::CategoryPages;

/// A row group is held in memory until it has this many rows or bytes.
const GROUP_ROWS: usize = 1 << 20;
const GROUP_BYTES: usize = 128 << 20;

pub fn write(
    schema: &Schema,
    batches: impl Iterator<Item = io::Result<RecordBatch>>,
    out: &mut (dyn Write + Send),
) -> io::Result<()> {
    let cause = |error| match error {
        ParquetError::External(cause) => io::Error::other(cause),
        other => io::Error::other(other),
    };
    let storable = |field: &FieldRef| {
        storable(field).ok_or_else(|| {
            let (name, data_type) = (field.name(), field.data_type());
            io::Error::other(format!(
                "the column {name:?} has the type {data_type}, which Parquet cannot hold; write CSV"
            ))
        })
    };
    let fields: Vec<_> = schema.fields().iter().map(storable).collect::<io::Result<_>>()?;
    let schema = Schema::new_with_metadata(fields, schema.metadata().clone());
    let mut file = ParquetFile::new(schema, out).map_err(cause)?;
    for batch in batches {
        file.add(&batch?).map_err(cause)?;
    }
    file.end_group().and_then(|()| file.writer.close()).map(drop).map_err(cause)
}

/// The field in the nearest type that Parquet has, if it has any.
fn storable(field: &FieldRef) -> Option<FieldRef> {
    use DataType::*;
    let data_type = match field.data_type() {
        // Parquet has no unit of seconds, and these would be written as bare integers.
        Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
        Time32(TimeUnit::Second) => Time32(TimeUnit::Millisecond),
        Union(..) | Interval(IntervalUnit::MonthDayNano) => return None,
        List(item) => List(storable(item)?),
        LargeList(item) => LargeList(storable(item)?),
        FixedSizeList(item, len) => FixedSizeList(storable(item)?, *len),
        Map(entries, is_sorted) => Map(storable(entries)?, *is_sorted),
        Struct(members) => Struct(members.iter().map(storable).collect::<Option<_>>()?),
        RunEndEncoded(_, values) => storable(values)?.data_type().clone(),
        Dictionary(index, values) => {
            let values = storable(&Arc::new(Field::new("", (**values).clone(), true)))?;
            Dictionary(index.clone(), values.data_type().clone().into())
        }
        other => other.clone(),
    };
    let has_inner_nulls = matches!(field.data_type(), RunEndEncoded(..));
    Some(Arc::new(
        Field::clone(field)
            .with_data_type(data_type)
            .with_nullable(field.is_nullable() || has_inner_nulls),
    ))
}

/// The column with Parquet's own mark for a UUID or JSON, which programs without Arrow go by.
fn marked((column, field): (&TypePtr, &FieldRef)) -> Result<TypePtr> {
    let (mark, len) = match (field.extension_type_name(), field.data_type()) {
        (Some("arrow.uuid"), DataType::FixedSizeBinary(16)) => (LogicalType::Uuid, 16),
        (Some("arrow.json"), text) if text.is_string() => (LogicalType::Json, -1),
        _ => return Ok(column.clone()),
    };
    let builder = Type::primitive_type_builder(column.name(), column.get_physical_type());
    let builder = builder.with_repetition(column.get_basic_info().repetition()).with_length(len);
    builder.with_logical_type(Some(mark)).build().map(Arc::new)
}

struct ParquetFile<W: Write + Send> {
    schema: Schema,
    writer: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
    /// For each leaf column of the open row group.
    leaves: Vec<Leaf>,
    rows: usize,
}

enum Leaf {
    Usual(Box<ArrowColumnWriter>),
    Categories(CategoryPages),
}

impl<W: Write + Send> ParquetFile<W> {
    fn new(schema: Schema, out: W) -> Result<Self> {
        let entries =
            schema.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_coerce_types(true)
            .set_key_value_metadata(Some(entries.collect()))
            .build();
        let plain = ArrowSchemaConverter::new().with_coerce_types(true).convert(&schema)?;
        let columns = plain.root_schema().get_fields().iter().zip(schema.fields()).map(marked);
        let root =
            Type::group_type_builder(plain.name()).with_fields(columns.collect::<Result<_>>()?);
        let options = ArrowWriterOptions::new()
            .with_properties(properties)
            .with_parquet_schema(SchemaDescriptor::new(root.build()?.into()));
        let (writer, factory) =
            ArrowWriter::try_new_with_options(out, schema.clone().into(), options)?
                .into_serialized_writer()?;
        Ok(Self { schema, writer, factory, leaves: Vec::new(), rows: 0 })
    }

    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let arrays = batch.columns().iter().zip(self.schema.fields());
        let arrays =
            arrays.map(|(array, field)| cast_with_options(array, field.data_type(), &strict));
        let arrays: Vec<_> = arrays.collect::<Result<_, _>>()?;
        if self.leaves.is_empty() {
            self.start_group(&arrays)?;
        }
        let mut at = 0;
        for (array, field) in arrays.iter().zip(self.schema.fields()) {
            if let Leaf::Categories(pages) = &mut self.leaves[at] {
                pages.add(array)?;
                at += 1;
                continue;
            }
            for values in compute_leaves(field, array)? {
                if let Leaf::Usual(writer) = &mut self.leaves[at] {
                    writer.write(&values)?;
                }
                at += 1;
            }
        }
        self.rows += batch.num_rows();
        let bytes = |leaf: &Leaf| match leaf {
            Leaf::Usual(writer) => writer.memory_size(),
            Leaf::Categories(pages) => pages.bytes(),
        };
        if self.rows >= GROUP_ROWS || self.leaves.iter().map(bytes).sum::<usize>() >= GROUP_BYTES {
            self.end_group()?;
        }
        Ok(())
    }

    /// `arrays` are those of the group's first batch.
    fn start_group(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let writers = self.factory.create_column_writers(self.writer.flushed_row_groups().len())?;
        let columns = self.writer.schema_descr();
        for (at, writer) in writers.into_iter().enumerate() {
            let root = columns.get_column_root_idx(at);
            let pages =
                CategoryPages::new(self.schema.field(root), &arrays[root], columns.column(at))?;
            self.leaves.push(pages.map_or_else(|| Leaf::Usual(writer.into()), Leaf::Categories));
        }
        Ok(())
    }

    fn end_group(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let mut group = self.writer.next_row_group()?;
        for leaf in self.leaves.drain(..) {
            match leaf {
                Leaf::Usual(writer) => writer.close()?.append_to_row_group(&mut group)?,
                Leaf::Categories(pages) => pages.append_to(&mut group)?,
            }
        }
        group.close().map(drop)
    }
}
