//! The first reading of a file, which finds its blocks, its encoding and its columns' profiles.

use std::io::{self, Read};

use rayon::prelude::*;

use super::blocks::{Cutter, Wave};
use super::encoding::{Charset, Tally};
use super::grid::{Blanks, Grid};
use super::layout::Layout;
use super::profile::Profile;
use super::records::{Fault, Records, UNCLOSED, lines};
use super::{BLOCK_BYTES, MAX_RECORD_BYTES, too_long};
use crate::Result;
use crate::data::ReadOptions;
use crate::data::files::Watch;
use crate::data::files::origin::Origin;

/// Whole records.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub bytes: usize,
    pub rows: u64,
    pub first_line: u64,
}

pub(super) struct Scan {
    pub charset: Charset,
    pub blocks: Vec<Block>,
    /// One for each field.
    pub profiles: Vec<Profile>,
    pub rows: u64,
    /// The blank rows that were passed over, and the line of the first.
    pub blank_rows: Option<(u64, u64)>,
    pub ends_in_totals: bool,
    /// The line after the blocks so far.
    line: u64,
    tally: Tally,
    first_invalid_line: Option<u64>,
}

/// What one block adds. Its lines count from 0.
struct Part {
    rows: u64,
    lines: u64,
    profiles: Vec<Profile>,
    tally: Tally,
    first_invalid_line: Option<u64>,
    blanks: Blanks,
    first_blank_line: Option<u64>,
    ends_in_totals: bool,
}

impl Scan {
    pub fn run(
        origin: &Origin,
        charset: Charset,
        layout: &Layout,
        options: &ReadOptions,
        watch: &mut Watch,
    ) -> Result<Self> {
        let (tally, invalid) = Tally::of(&layout.preamble);
        let mut scan = Self {
            charset,
            blocks: Vec::new(),
            profiles: vec![Profile::default(); layout.width],
            rows: 0,
            blank_rows: None,
            ends_in_totals: false,
            line: 1 + lines(&layout.preamble),
            tally,
            first_invalid_line: invalid.map(|at| 1 + lines(&layout.preamble[..at])),
        };
        let (bytes, gauge) = origin.unpacked()?;
        let bytes = past_the_preamble(charset.stream(bytes), layout).map_err(origin.io())?;
        // A wide table's batches need rows enough too.
        let block_bytes = (layout.width << 13).clamp(BLOCK_BYTES, 8 * BLOCK_BYTES);
        let mut cutter =
            Cutter::new(bytes, layout.separator, options.block_bytes.unwrap_or(block_bytes));
        let refuses_blanks = layout.width == 1 && options.keeps_blank_rows.is_none();
        loop {
            let blocks = match cutter.next().map_err(origin.io())? {
                Wave::Blocks(blocks) => blocks,
                Wave::TooLong(start) => {
                    return Err(origin.fault(scan.line, why_so_long(start, layout)));
                }
                Wave::End => break,
            };
            let part = |block: &&[u8]| Part::of(block, charset, layout, options.listed());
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
        let problem =
            "this is not UTF-8, and the file is not all Windows-1252 either; give --encoding";
        let line = scan.first_invalid_line.unwrap_or(1);
        scan.charset = charset.given(scan.tally).ok_or_else(|| origin.fault(line, problem))?;
        if scan.charset != charset && scan.tally.is_mixed() {
            // Some blocks may have been taken for UTF-8.
            return Self::run(origin, scan.charset, layout, options, watch);
        }
        Ok(scan)
    }

    fn add(&mut self, bytes: usize, part: &Part) {
        self.blocks.push(Block { bytes, rows: part.rows, first_line: self.line });
        self.profiles.iter_mut().zip(&part.profiles).for_each(|(all, it)| all.merge(it, self.rows));
        self.tally.merge(part.tally);
        let in_file = |line: u64| self.line + line;
        self.first_invalid_line = self.first_invalid_line.or(part.first_invalid_line.map(in_file));
        if let Some(line) = part.first_blank_line {
            self.blank_rows.get_or_insert((0, in_file(line))).0 += part.blanks.count;
        }
        if part.rows > 0 {
            self.ends_in_totals = part.ends_in_totals;
        }
        self.rows += part.rows;
        self.line += part.lines;
    }
}

pub(super) fn past_the_preamble(
    mut bytes: Box<dyn Read + Send>,
    layout: &Layout,
) -> io::Result<Box<dyn Read + Send>> {
    bytes.read_exact(&mut vec![0; layout.preamble.len()]).map(|()| bytes)
}

fn why_so_long(start: &[u8], layout: &Layout) -> String {
    match Records::new(start, layout.separator).next(&mut Vec::new()) {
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
        block: &[u8],
        charset: Charset,
        layout: &Layout,
        listed: &[String],
    ) -> Result<Self, (u64, String)> {
        let (tally, invalid) = Tally::of(block);
        let text = &*charset.given(tally).unwrap_or(charset).decode(block);
        let (mut grid, mut scratch) = (Grid::new(text, layout), Vec::new());
        let (mut profiles, mut rows) = (vec![Profile::default(); layout.width], 0);
        let mut ends_in_totals = false;
        let located = |Fault { at, problem }| (lines(&text[..at]), problem);
        while let more @ 1.. = grid.advance().map_err(located)? {
            for (field, profile) in profiles.iter_mut().enumerate() {
                profile.add(text, (rows, grid.column(field)), listed, &mut scratch);
            }
            rows += more as u64;
            ends_in_totals = grid.ends_in_totals();
        }
        Ok(Self {
            rows,
            lines: lines(text),
            profiles,
            tally,
            first_invalid_line: invalid.map(|at| lines(&block[..at])),
            blanks: grid.blanks,
            ends_in_totals,
            first_blank_line: grid.blanks.first.map(|at| lines(&text[..at])),
        })
    }
}
