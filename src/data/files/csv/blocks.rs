//! Reads text in waves, and cuts each into blocks of whole records for the threads to share.

use std::io::{self, Read};
use std::ops::Range;

use memchr::{memchr2, memrchr2};
use rayon::prelude::*;

use super::records::{Dialect, whole_records};
use super::{MAX_RECORD_BYTES, WAVE_BYTES};

/// The first reading, which has to find where records end.
pub(super) struct Cutter {
    bytes: Box<dyn Read + Send>,
    dialect: Dialect,
    block_bytes: usize,
    buffer: Vec<u8>,
    /// What has been read and is in no block yet.
    rest: Range<usize>,
    has_ended: bool,
}

pub(super) enum Wave<'a> {
    Blocks(Vec<&'a [u8]>),
    /// The next record is past [`MAX_RECORD_BYTES`], and starts so.
    TooLong(&'a [u8]),
    End,
}

/// The blocks in a wave.
pub(super) fn blocks_at_once(block_bytes: usize) -> usize {
    (2 * rayon::current_num_threads()).min(WAVE_BYTES / block_bytes).max(1)
}

/// Reads until `buffer` is full or the bytes end, and returns how many there were.
pub(super) fn fill(bytes: &mut dyn Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut len = 0;
    while len < buffer.len() {
        match bytes.read(&mut buffer[len..]) {
            Ok(0) => break,
            Ok(more) => len += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(len)
}

impl Cutter {
    pub fn new(bytes: Box<dyn Read + Send>, dialect: Dialect, block_bytes: usize) -> Self {
        let buffer = vec![0; block_bytes * blocks_at_once(block_bytes)];
        Self { bytes, dialect, block_bytes, buffer, rest: 0..0, has_ended: false }
    }

    pub fn next(&mut self) -> io::Result<Wave<'_>> {
        let ends = loop {
            if self.has_ended {
                return Ok(Wave::End);
            }
            let kept = self.rest.len();
            if kept > MAX_RECORD_BYTES {
                return Ok(Wave::TooLong(&self.buffer[self.rest.clone()]));
            }
            self.buffer.copy_within(self.rest.clone(), 0);
            if kept > self.buffer.len() / 2 {
                self.buffer.resize((2 * kept).min(MAX_RECORD_BYTES + self.block_bytes), 0);
            }
            let len = kept + fill(&mut self.bytes, &mut self.buffer[kept..])?;
            self.has_ended = len < self.buffer.len();
            // A last CR may be the first half of a line end.
            let text = &self.buffer[..len];
            let mut ends = self.cut(text.strip_suffix(b"\r").unwrap_or(text));
            if self.has_ended && ends.last().copied().unwrap_or(0) < len {
                ends.push(len);
            }
            self.rest = ends.last().copied().unwrap_or(0)..len;
            if !ends.is_empty() {
                break ends;
            }
        };
        let starts = [0].into_iter().chain(ends.iter().copied());
        Ok(Wave::Blocks(starts.zip(&ends).map(|(start, &end)| &self.buffer[start..end]).collect()))
    }

    /// Guesses that line ends are between records, checks the guesses on all threads, and mends
    /// those that fell within quotes.
    fn cut(&self, text: &[u8]) -> Vec<usize> {
        let last = memrchr2(b'\n', b'\r', text).map_or(0, |at| at + 1);
        let mut guesses = vec![0];
        while let Some(start) = guesses.last().copied().filter(|&start| start < last) {
            let from = (start + self.block_bytes).min(last) - 1;
            let end = from + memchr2(b'\n', b'\r', &text[from..]).unwrap_or(0);
            guesses.push(end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 });
        }
        let dialect = self.dialect;
        let whole = |start: usize, end: usize| start + whole_records(&text[start..end], dialect);
        let checked: Vec<_> = guesses.par_windows(2).map(|it| whole(it[0], it[1])).collect();
        let (mut ends, mut start) = (Vec::new(), 0);
        for (guess, checked) in guesses.windows(2).zip(checked) {
            let end = if start == guess[0] { checked } else { whole(start, guess[1]) };
            ends.extend((end > start).then_some(end));
            start = end;
        }
        ends
    }
}
