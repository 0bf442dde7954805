//! The first reading of a file, which finds its blocks and its columns' profiles.

use std::io::{self, Read};

use rayon::prelude::*;

use super::blocks::{Cutter, Wave};
use super::grid::{Blanks, Grid};
use super::layout::Layout;
use super::profile::Profile;
use super::records::{Fault, Records, UNCLOSED, lines};
use super::totals::{self, LastRow};
use super::{BLOCK_BYTES, MAX_RECORD_BYTES, too_long};
use crate::Result;
use crate::data::ReadOptions;
use crate::data::files::Watch;
use crate::data::files::decoding::Decoding;
use crate::data::files::origin::FileBytes;

/// Whole records.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub bytes: usize,
    pub rows: u64,
    pub first_line: u64,
}

pub(super) struct Scan {
    pub blocks: Vec<Block>,
    /// One for each field.
    pub profiles: Vec<Profile>,
    pub rows: u64,
    /// The blank rows that were passed over, and the line of the first.
    pub blank_rows: Option<(u64, u64)>,
    /// The last row, if its label says that it holds totals.
    pub totals: Option<LastRow>,
    /// The line after the blocks so far.
    line: u64,
    /// The bytes in the blocks so far.
    bytes: u64,
}

/// What one block adds. Its lines and bytes count from 0.
struct Part {
    rows: u64,
    lines: u64,
    profiles: Vec<Profile>,
    blanks: Blanks,
    first_blank_line: Option<u64>,
    totals: Option<LastRow>,
}

impl Scan {
    /// Reads no more than `limit` bytes after the preamble.
    pub fn run(
        origin: &FileBytes,
        decoding: Decoding,
        layout: &Layout,
        limit: u64,
        options: &ReadOptions,
        watch: &mut Watch,
    ) -> Result<Self> {
        let located = |(at, problem)| origin.fault(1 + lines(&layout.preamble[..at]), problem);
        decoding.check(&layout.preamble).map_err(located)?;
        let mut scan = Self {
            blocks: Vec::new(),
            profiles: vec![Profile::default(); layout.width],
            rows: 0,
            blank_rows: None,
            totals: None,
            line: 1 + lines(&layout.preamble),
            bytes: 0,
        };
        let (bytes, gauge) = decoding.text(origin)?;
        let bytes = Box::new(past_the_preamble(bytes, layout).map_err(origin.io())?.take(limit));
        // A wide table's batches need rows enough too.
        let block_bytes = (layout.width << 13).clamp(BLOCK_BYTES, 8 * BLOCK_BYTES);
        let mut cutter =
            Cutter::new(bytes, layout.dialect, options.block_bytes.unwrap_or(block_bytes));
        let refuses_blanks = layout.width == 1 && options.keeps_blank_rows.is_none();
        loop {
            let blocks = match cutter.next().map_err(origin.io())? {
                Wave::Blocks(blocks) => blocks,
                Wave::TooLong(start) => {
                    return Err(origin.fault(scan.line, why_so_long(start, layout)));
                }
                Wave::End => break,
            };
            let part = |block: &&[u8]| Part::of(block, decoding, layout, options.listed());
            let parts: Vec<_> = blocks.par_iter().map(part).collect();
            for (block, part) in blocks.iter().zip(parts) {
                let part =
                    part.map_err(|(line, problem)| origin.fault(scan.line + line, problem))?;
                let follows_a_blank =
                    part.blanks.are_followed || (scan.blank_rows.is_some() && part.rows > 0);
                scan.add(block.len(), &part);
                if let Some((_, line)) =
                    scan.blank_rows.filter(|_| refuses_blanks && follows_a_blank)
                {
                    let problem = "a blank line in a file with one column is ambiguous; give \
                        --blank-rows keep if it is a missing value, or else --blank-rows skip";
                    return Err(origin.fault(line, problem));
                }
            }
            watch.advance(&gauge)?;
        }
        Ok(scan)
    }

    fn add(&mut self, bytes: usize, part: &Part) {
        self.blocks.push(Block { bytes, rows: part.rows, first_line: self.line });
        self.profiles.iter_mut().zip(&part.profiles).for_each(|(all, it)| all.merge(it, self.rows));
        let in_file = |line: u64| self.line + line;
        if let Some(line) = part.first_blank_line {
            self.blank_rows.get_or_insert((0, in_file(line))).0 += part.blanks.count;
        }
        if part.rows > 0 {
            let placed = |it: LastRow| LastRow {
                offset: self.bytes + it.offset,
                line: in_file(it.line),
                ..it
            };
            self.totals = part.totals.clone().map(placed);
        }
        self.rows += part.rows;
        self.line += part.lines;
        self.bytes += bytes as u64;
    }
}

pub(super) fn past_the_preamble(
    mut bytes: Box<dyn Read + Send>,
    layout: &Layout,
) -> io::Result<Box<dyn Read + Send>> {
    bytes.read_exact(&mut vec![0; layout.preamble.len()]).map(|()| bytes)
}

fn why_so_long(start: &[u8], layout: &Layout) -> String {
    match Records::new(start, layout.dialect).next(&mut Vec::new()) {
        Err(fault) if fault.problem == UNCLOSED => {
            format!("a quote opens here and is not closed within {} MiB", MAX_RECORD_BYTES >> 20)
        }
        Err(fault) => fault.problem,
        Ok(_) => too_long(),
    }
}

impl Part {
    /// Fails with a line and what is wrong there.
    fn of(
        text: &[u8],
        decoding: Decoding,
        layout: &Layout,
        listed: &[String],
    ) -> Result<Self, (u64, String)> {
        decoding.check(text).map_err(|(at, problem)| (lines(&text[..at]), problem))?;
        let (mut grid, mut scratch) = (Grid::new(text, layout), Vec::new());
        let (mut profiles, mut rows) = (vec![Profile::default(); layout.width], 0);
        let (mut last_start, mut last_row) = (0, Vec::new());
        let located = |Fault { at, problem }| (lines(&text[..at]), problem);
        while let more @ 1.. = grid.advance().map_err(located)? {
            for (field, profile) in profiles.iter_mut().enumerate() {
                profile.add(text, (rows, grid.column(field)), listed, &mut scratch);
            }
            rows += more as u64;
            if let Some((start, cells)) = grid.last_row() {
                last_start = start;
                cells.clone_into(&mut last_row);
            }
        }
        let totals = last_row.iter().any(|it| totals::is_label(it.of(text))).then(|| LastRow {
            offset: last_start as u64,
            line: lines(&text[..last_start]),
            cells: last_row.iter().map(|it| it.of(text).into()).collect(),
        });
        Ok(Self {
            rows,
            lines: lines(text),
            profiles,
            blanks: grid.blanks,
            totals,
            first_blank_line: grid.blanks.first.map(|at| lines(&text[..at])),
        })
    }
}
