//! Walks the trees on the host's cores, as `shaders/boost/predict.wgsl` does.

use rayon::prelude::*;

use super::forest::{CATEGORICAL, Forest, MISSING_RIGHT, Page, Record};
use super::{TILE_BYTES, Walker};
use crate::boost::dataset::encoder::MISSING_CODE;
use crate::device::budget::Reservation;
use crate::device::threads::Threads;
use crate::{Device, Result};

/// Rows that go through a tree together, a level at a time, so that their loads overlap.
const BLOCK_ROWS: usize = 64;

pub(super) struct NativeWalker<'a> {
    threads: &'a Threads,
    pages: Vec<Page>,
    row_codes: usize,
    outputs: usize,
    tile_rows: u64,
    margins: Option<Vec<f32>>,
    _reservation: Reservation,
}

impl<'a> NativeWalker<'a> {
    pub fn new(device: &'a Device, forest: &Forest<'_>, rows: u64) -> Result<Self> {
        let pages = forest.pages(u32::MAX.into())?;
        let page_bytes: u64 = pages.iter().map(|page| size_of_val(&page.records[..]) as u64).sum();
        let row_bytes = super::row_bytes(forest);
        let spare = device.budget().available().saturating_sub(page_bytes).min(TILE_BYTES);
        let tile_rows = (spare / row_bytes).min(device.limits().tile_rows).min(rows).max(1);
        Ok(Self {
            _reservation: device
                .budget()
                .reserve(super::NAME, page_bytes + tile_rows * row_bytes)?,
            threads: device.threads(),
            pages,
            row_codes: forest.row_codes(),
            outputs: forest.outputs(),
            tile_rows,
            margins: None,
        })
    }

    fn walk_block(&self, codes: &[u16], margins: &mut [f32]) {
        let mut places = [0; BLOCK_ROWS];
        let places = &mut places[..margins.len() / self.outputs];
        for page in &self.pages {
            for &[root, output, ..] in page.entries() {
                places.fill(root);
                while step(&page.records, places, codes, self.row_codes) {}
                for (&place, margins) in places.iter().zip(margins.chunks_exact_mut(self.outputs)) {
                    margins[output as usize] += f32::from_bits(page.records[place as usize][1]);
                }
            }
        }
    }
}

/// Moves each row one level down, and returns whether any was not yet in a leaf.
fn step(records: &[Record], places: &mut [u32], codes: &[u16], row_codes: usize) -> bool {
    let mut moved = false;
    for (place, codes) in places.iter_mut().zip(codes.chunks_exact(row_codes)) {
        let [left, column, test, flags] = records[*place as usize];
        if left == 0 {
            continue;
        }
        let code = u32::from(codes[column as usize]);
        let right = if flags & CATEGORICAL != 0 {
            code < flags >> 16
                && records[test as usize..].as_flattened()[code as usize / 32] >> (code % 32) & 1
                    == 1
        } else {
            // The missing code is above every test.
            (code > test) & ((code != u32::from(MISSING_CODE)) | (flags & MISSING_RIGHT != 0))
        };
        *place = left + u32::from(right);
        moved = true;
    }
    moved
}

impl Walker for NativeWalker<'_> {
    fn tile_rows(&self) -> u64 {
        self.tile_rows
    }

    async fn walk(&mut self, codes: &[u16]) -> Result<()> {
        let mut margins = vec![0.0; codes.len() / self.row_codes * self.outputs];
        let blocks = codes
            .par_chunks(BLOCK_ROWS * self.row_codes)
            .zip(margins.par_chunks_mut(BLOCK_ROWS * self.outputs));
        self.threads.run(|| blocks.for_each(|(codes, margins)| self.walk_block(codes, margins)));
        self.margins = Some(margins);
        Ok(())
    }

    async fn next_margins(&mut self, _wait: bool) -> Result<Option<Vec<f32>>> {
        Ok(self.margins.take())
    }

    async fn close(self) -> Result<()> {
        Ok(())
    }
}
