//! Small Arrow tables, and results as lines of text.

use std::sync::Arc;

use arrow_cast::display::{ArrayFormatter, FormatOptions};
use tilewise::arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};

pub fn table<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

pub fn ints(values: &[Option<i64>]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

pub fn floats(values: &[Option<f64>]) -> ArrayRef {
    Arc::new(Float64Array::from(values.to_vec()))
}

pub fn texts(values: &[Option<&str>]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

/// The same rows in batches of 0, 1, 2 and more, which are slices.
pub fn cut(table: &RecordBatch) -> Vec<RecordBatch> {
    let spans =
        (0..).map(|len| ((len * len - len) / 2, len)).take_while(|span| span.0 <= table.num_rows());
    spans.map(|(start, len)| table.slice(start, len.min(table.num_rows() - start))).collect()
}

/// A line for each row, with `-` for null.
pub fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let (options, mut lines) = (FormatOptions::new().with_null("-"), Vec::new());
    for batch in batches {
        let columns: Vec<_> = batch
            .columns()
            .iter()
            .map(|it| ArrayFormatter::try_new(it, &options).unwrap())
            .collect();
        let line = |row| {
            columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|")
        };
        lines.extend((0..batch.num_rows()).map(line));
    }
    lines
}

pub fn names(batch: &RecordBatch) -> String {
    batch.schema().fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>().join("|")
}
