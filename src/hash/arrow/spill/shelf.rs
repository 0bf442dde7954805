//! Batches in a temporary file. It has no name, so it is gone however the program ends.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema};

use crate::data::Batches;
use crate::hash::arrow::output::{self, arrow_error};
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Shelf(Arc<Mutex<File>>);

/// Some batches of the same types on a shelf, as one stream of Arrow.
#[derive(Clone)]
pub(super) struct Parcel {
    shelf: Shelf,
    bytes: Range<u64>,
}

fn failure(error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, cause) => Error::io(std::env::temp_dir())(cause),
        other => arrow_error(other),
    }
}

/// A batch whose columns have no names or annotations.
pub(super) fn nameless(columns: Vec<ArrayRef>) -> Result<RecordBatch> {
    let fields =
        Vec::from_iter(columns.iter().map(|it| Field::new("", it.data_type().clone(), true)));
    output::batch(&Arc::new(Schema::new(fields)), columns)
}

/// Views would be written with all the text that they could refer to.
fn compact(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        _ => array.clone(),
    }
}

impl Shelf {
    pub fn new() -> Result<Self> {
        #[cfg(not(target_arch = "wasm32"))]
        let file = tempfile::tempfile();
        #[cfg(target_arch = "wasm32")]
        let file = Err(io::ErrorKind::Unsupported.into());
        Ok(Self(Arc::new(Mutex::new(file.map_err(Error::io(std::env::temp_dir()))?))))
    }

    fn file(&self) -> MutexGuard<'_, File> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if there are no `batches`. They must not come from this shelf.
    pub fn put(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<Option<Parcel>> {
        let compacted =
            |batch: Result<RecordBatch>| nameless(batch?.columns().iter().map(compact).collect());
        let mut batches = batches.map(compacted);
        let Some(first) = batches.next().transpose()? else { return Ok(None) };
        let mut file = self.file();
        let start = file.seek(SeekFrom::End(0)).map_err(|it| failure(it.into()))?;
        let out: &mut dyn Write = &mut BufWriter::with_capacity(1 << 16, &*file);
        let mut writer = StreamWriter::try_new(out, first.schema_ref()).map_err(failure)?;
        for batch in std::iter::once(Ok(first)).chain(batches) {
            writer.write(&batch?).map_err(failure)?;
        }
        writer.finish().and_then(|()| writer.flush()).map_err(failure)?;
        let end = (&*file).stream_position().map_err(|it| failure(it.into()))?;
        Ok(Some(Parcel { shelf: self.clone(), bytes: start..end }))
    }
}

impl Read for Parcel {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut file = self.shelf.file();
        file.seek(SeekFrom::Start(self.bytes.start))?;
        let len = (&*file).take(self.bytes.end - self.bytes.start).read(out)?;
        self.bytes.start += len as u64;
        Ok(len)
    }
}

/// The batches of one parcel after another.
pub(super) fn batches_of(parcels: &[Parcel]) -> Batches<'_> {
    let open = |parcel: &Parcel| -> Batches<'_> {
        match StreamReader::try_new(BufReader::new(parcel.clone()), None) {
            Ok(reader) => Box::new(reader.map(|it| it.map_err(failure))),
            Err(error) => Box::new(std::iter::once(Err(failure(error)))),
        }
    };
    Box::new(parcels.iter().flat_map(open))
}
