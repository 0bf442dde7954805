//! Arrow IPC files and streams as a [`BatchSource`].

use std::io::BufReader;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::SchemaRef;

use super::columnar::{Binary, Shown};
use crate::Result;
use crate::data::{BatchSource, Batches, ColumnKind};

/// All that shows a stream to be whole. Each of its messages starts with the first half.
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

pub(super) struct IpcFile {
    file: Binary,
    shown: Shown,
    rows: u64,
    may_be_cut_off: bool,
}

fn is_stream(file: &Binary) -> Result<bool> {
    Ok(file.origin.start(6)? != b"ARROW1")
}

fn reader(file: &Binary, columns: Option<Vec<usize>>) -> Result<Box<dyn RecordBatchReader + Send>> {
    let bytes = BufReader::new(file.origin.stored()?.reader(0));
    Ok(match is_stream(file)? {
        true => Box::new(file.guarded(|| StreamReader::try_new(bytes, columns))?),
        false => Box::new(file.guarded(|| FileReader::try_new(bytes, columns))?),
    })
}

impl IpcFile {
    /// Goes through the batches without decoding them, since nothing else counts their rows.
    pub fn open(file: Binary) -> Result<Self> {
        let stored = file.origin.stored()?;
        if is_stream(&file)? && file.origin.start(4)? != END_OF_STREAM[..4] {
            return Err(file.damaged("it does not start like a file or a stream of that format"));
        }
        let mut batches = file.batches(reader(&file, Some(Vec::new()))?);
        let rows = batches.try_fold(0_u64, |rows, batch| {
            batch.map(|batch| rows.saturating_add(batch.num_rows() as u64))
        })?;
        drop(batches);
        let shown = Shown::of(&file, &reader(&file, None)?.schema(), rows)?;
        let mut end = [0; 8];
        stored.fill(stored.len().saturating_sub(8), &mut end).map_err(file.origin.io())?;
        let may_be_cut_off = is_stream(&file)? && end != END_OF_STREAM;
        Ok(Self { file, shown, rows, may_be_cut_off })
    }
}

impl BatchSource for IpcFile {
    fn name(&self) -> String {
        self.file.name()
    }

    fn schema(&self) -> SchemaRef {
        self.shown.schema.clone()
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        let read = self.shown.projection(wanted);
        let reader = reader(&self.file, Some(read.clone()))?;
        Ok(self.file.batches(self.shown.widen(read, reader)))
    }

    fn notes(&self) -> Vec<String> {
        let note = || format!("{}: the stream has no end marker, and may be cut off", self.name());
        self.shown.notes(&self.file).into_iter().chain(self.may_be_cut_off.then(note)).collect()
    }
}
