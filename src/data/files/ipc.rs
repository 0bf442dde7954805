//! Arrow IPC files and streams as a [`BatchSource`].

use std::io::BufReader;

use arrow_array::RecordBatchReader;
use arrow_ipc::MessageHeader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::SchemaRef;

use super::columnar::{Binary, Shown};
use super::origin::FileBytes;
use super::stored::Stored;
use crate::Result;
use crate::data::{BatchSource, Batches, ColumnKind};
use crate::device::tiles::host_index;
use crate::host_memory::ensure_room;

/// All that shows a stream to be whole. Each of its messages starts with the first half.
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];
/// The most that a message's description may take, which is ample for the widest schema.
const MAX_METADATA_BYTES: u32 = 64 << 20;
/// A file's mark is padded to at most 64 bytes, and a message starts with 8.
const START_BYTES: u64 = 72;
/// Arrow's reader searches the projection for each column, so a longer one costs more than it saves.
const MAX_PROJECTION: usize = 1 << 10;

pub(super) struct IpcFile {
    file: Binary,
    pub shown: Shown,
    rows: u64,
    largest: BatchBytes,
    may_be_cut_off: bool,
}

/// The memory that reading a batch takes: for its stored bytes, and for all its columns unpacked.
#[derive(Clone, Copy, Default)]
struct BatchBytes {
    stored: u64,
    unpacked: u64,
}

/// Where the first message starts, given the first bytes.
fn first_message(start: &[u8]) -> usize {
    let Some(rest) = start.strip_prefix(b"ARROW1") else { return 0 };
    (6 + rest.iter().take_while(|&&byte| byte == 0).count()) / 8 * 8
}

/// The length of the description of the message that `bytes` start with.
fn metadata_len(bytes: &[u8]) -> Option<usize> {
    let len = u32::from_le_bytes(*bytes.strip_prefix(&END_OF_STREAM[..4])?.first_chunk()?);
    (1..=MAX_METADATA_BYTES).contains(&len).then_some(len as usize)
}

pub(super) fn starts_with_a_schema(origin: &FileBytes) -> Result<bool> {
    let start = origin.start(START_BYTES)?;
    let at = first_message(&start);
    // Polars starts a file with a description that has no length before it.
    let (at, len) = match metadata_len(&start[at..]) {
        Some(len) => (at + 8, len),
        None if at > 0 => (at, MAX_METADATA_BYTES as usize),
        None => return Ok(false),
    };
    let start = origin.start((at + len) as u64)?;
    let message = arrow_ipc::root_as_message(&start[at..]);
    Ok(message.is_ok_and(|it| it.header_type() == MessageHeader::Schema))
}

/// The sizes of the batch or dictionary in the message at `at`, and where the next message starts.
fn measure(stored: &Stored, at: u64) -> Option<(BatchBytes, u64)> {
    let eight_bytes = |at: u64| {
        let mut bytes = [0; 8];
        stored.fill(at, &mut bytes).ok().map(|()| bytes)
    };
    let mut metadata = vec![0; metadata_len(&eight_bytes(at)?)?.min(host_index(stored.len()))];
    stored.fill(at + 8, &mut metadata).ok()?;
    let message = arrow_ipc::root_as_message(&metadata).ok()?;
    let (body, len) = (at + 8 + metadata.len() as u64, message.bodyLength().unsigned_abs());
    let batch = message.header_as_record_batch();
    let batch = batch.or_else(|| message.header_as_dictionary_batch()?.data());
    let buffers = batch.filter(|it| it.compression().is_some()).and_then(|it| it.buffers());
    // A packed buffer starts with its unpacked length.
    let lengths = buffers.into_iter().flatten().filter(|it| it.length() >= 8).filter_map(|it| {
        u64::try_from(i64::from_le_bytes(eight_bytes(body.checked_add_signed(it.offset())?)?)).ok()
    });
    let bytes = BatchBytes { stored: len, unpacked: lengths.fold(0, u64::saturating_add) };
    Some((bytes, body.checked_add(len).filter(|&end| end <= stored.len())?))
}

/// Where a file's footer says that its dictionaries and batches start.
fn listed_messages(stored: &Stored) -> Option<Vec<u64>> {
    let (end, mut tail) = (stored.len().checked_sub(10)?, [0; 10]);
    stored.fill(end, &mut tail).ok()?;
    let len = arrow_ipc::reader::read_footer_length(tail).ok()?;
    let (start, mut footer) = (end.checked_sub(len as u64)?, vec![0; len]);
    stored.fill(start, &mut footer).ok()?;
    let footer = arrow_ipc::root_as_footer(&footer).ok()?;
    let blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten();
    Some(blocks.map(|block| block.offset().unsigned_abs()).collect())
}

/// The writer has chosen the batches, and each is read whole. Damage is left for the reader to report.
fn largest_batch(stored: &Stored) -> BatchBytes {
    let messages: Vec<_> = match listed_messages(stored) {
        Some(starts) => starts.into_iter().filter_map(|at| measure(stored, at)).collect(),
        None => std::iter::successors(measure(stored, 0), |it| measure(stored, it.1)).collect(),
    };
    let sizes = messages.into_iter().map(|it| it.0);
    sizes.max_by_key(|it| it.stored.saturating_add(it.unpacked)).unwrap_or_default()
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
        let largest = largest_batch(&stored);
        ensure_room(largest.stored, &format!("a batch of {}", file.name()))?;
        let mut batches = file.batches(reader(&file, Some(Vec::new()))?);
        let rows = batches.try_fold(0_u64, |rows, batch| {
            batch.map(|batch| rows.saturating_add(batch.num_rows() as u64))
        })?;
        drop(batches);
        let shown = Shown::of(&file, &reader(&file, None)?.schema(), rows)?;
        let mut end = [0; 8];
        stored.fill(stored.len().saturating_sub(8), &mut end).map_err(file.origin.io())?;
        let may_be_cut_off = is_stream(&file)? && end != END_OF_STREAM;
        Ok(Self { file, shown, rows, largest, may_be_cut_off })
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
        let (mut read, width) = (self.shown.projection(wanted), self.shown.schema.fields().len());
        let is_projected = read.len() <= MAX_PROJECTION;
        if !is_projected {
            read = self.shown.projection(&vec![Some(ColumnKind::Text); width]);
        }
        let unpacked =
            (self.largest.unpacked / width.max(1) as u64).saturating_mul(read.len() as u64);
        let what = format!("a batch of {}", self.name());
        ensure_room(self.largest.stored.saturating_add(unpacked), &what)?;
        let reader = reader(&self.file, is_projected.then(|| read.clone()))?;
        Ok(self.file.batches(self.shown.widen(read, 0, reader)))
    }

    fn notes(&self) -> Vec<String> {
        let note = || format!("{}: the stream has no end marker, and may be cut off", self.name());
        self.may_be_cut_off.then(note).into_iter().collect()
    }
}
