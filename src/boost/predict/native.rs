//! Walks the trees on the host's cores, as `shaders/boost/predict.wgsl` does.

use ndarray::Array2;
use rayon::prelude::*;

use super::codes::Codes;
use super::forest::{Forest, Page, Record, Task, goes_right};
use super::run::{NAME, TILE_BYTES, Walker};
use super::shapley::{self, Shapley};
use super::sweep::{self, Bytes, Sweep};
use crate::boost::encoding::encoder::BLOCK_ROWS as CODED_ROWS;
use crate::device::budget::Reservation;
use crate::device::tiles::host_index;
use crate::threads::Threads;
use crate::vectors::vectorised;
use crate::{Device, Result, host_memory};

/// Rows that go through a tree together, a level at a time, so that their loads overlap.
const BLOCK_ROWS: usize = 64;
/// Fewer rows than this do not repay laying the trees out for a sweep.
const SWEPT_ROWS: u64 = 512;
/// A tile takes about this many steps for each thread, so that a job can be cancelled soon.
const TILE_ITERATIONS: u64 = 1 << 27;

pub(super) struct NativeWalker<'a> {
    threads: &'a Threads,
    task: Task,
    pages: Vec<Page>,
    sweep: Option<Sweep>,
    shapley: Option<Shapley>,
    codes: Vec<u16>,
    row_codes: usize,
    width: usize,
    tile_rows: u64,
    results: Option<Vec<f32>>,
    _reservation: Reservation,
}

impl<'a> NativeWalker<'a> {
    pub fn new(device: &'a Device, forest: &Forest<'_>, rows: u64) -> Result<Self> {
        let pages = device.threads().run(|| forest.pages(u32::MAX.into()))?;
        let iterations: u64 = pages.iter().map(|page| page.iterations).sum();
        let quick = (TILE_ITERATIONS / iterations.max(1)).max(if forest.task.takes_paths() {
            BLOCK_ROWS
        } else {
            sweep::ROWS
        } as u64)
            * device.threads().count() as u64;
        let spare = device.budget().available().min(TILE_BYTES);
        let tile_rows =
            (spare / forest.row_bytes()).min(device.limits().tile_rows).min(quick).min(rows).max(1);
        Ok(Self {
            _reservation: device.budget().reserve(NAME, tile_rows * forest.row_bytes())?,
            threads: device.threads(),
            task: forest.task,
            sweep: (rows >= SWEPT_ROWS && !forest.task.takes_paths())
                .then(|| Sweep::new(&pages))
                .flatten(),
            pages,
            shapley: forest.task.takes_paths().then(|| Shapley::new(forest)),
            codes: device
                .threads()
                .run(|| host_memory::zeroed("codes", host_index(tile_rows) * forest.row_codes()))?,
            row_codes: forest.row_codes(),
            width: forest.width(),
            tile_rows,
            results: None,
        })
    }

    fn walk_trees(&self, page: &Page, codes: &[u16], results: &mut [f32]) {
        let mut indices = [0; BLOCK_ROWS];
        let indices = &mut indices[..results.len() / self.width];
        for &[root, column, ..] in page.directory() {
            indices.fill(root);
            let results = results[column as usize..].iter_mut().step_by(self.width);
            self.finish_walks((&page.records, root), indices, codes, results);
        }
    }

    /// Walks on from the `indices` in the tree at `root`, and adds what each row finds.
    fn finish_walks<'r>(
        &self,
        (records, root): (&[Record], u32),
        indices: &mut [u32],
        codes: &[u16],
        results: impl Iterator<Item = &'r mut f32>,
    ) {
        while step(records, indices, codes, self.row_codes) {}
        for (&index, result) in indices.iter().zip(results) {
            *result += match self.task {
                Task::Leaves => (index - root) as f32,
                _ => f32::from_bits(records[index as usize][1]),
            };
        }
    }

    /// For up to [`sweep::ROWS`] rows.
    fn sweep_trees(
        &self,
        sweep: &Sweep,
        views: &mut Vec<Bytes>,
        codes: &[u16],
        results: &mut [f32],
    ) {
        let (rows, mut sums, mut indices) =
            (results.len() / self.width, [0.0; sweep::ROWS], [0; sweep::ROWS]);
        sweep.fill_views((codes, self.row_codes), views);
        for (page, tops) in self.pages.iter().zip(&sweep.tops) {
            let mut tops = tops.iter();
            for entries in page.directory().chunk_by(|a, b| a[1] == b[1]) {
                let results = &mut results[entries[0][1] as usize..];
                sums.iter_mut()
                    .zip(results.iter().step_by(self.width))
                    .for_each(|(to, it)| *to = *it);
                vectorised!(for (&[root, ..], top) in entries.iter().zip(&mut tops) {
                    let Bytes(exits) = top.run(views);
                    if let (Some(values), Task::Margins) = (&top.values, self.task) {
                        sums.iter_mut()
                            .zip(exits)
                            .for_each(|(sum, exit)| *sum += values[usize::from(exit)]);
                        continue;
                    }
                    indices
                        .iter_mut()
                        .zip(exits)
                        .for_each(|(to, exit)| *to = top.exits[usize::from(exit)]);
                    self.finish_walks(
                        (&page.records, root),
                        &mut indices[..rows],
                        codes,
                        sums.iter_mut(),
                    );
                });
                results.iter_mut().step_by(self.width).zip(sums).for_each(|(to, sum)| *to = sum);
            }
        }
    }
}

/// Moves each row one level down, and returns whether any was not yet in a leaf.
fn step(records: &[Record], indices: &mut [u32], codes: &[u16], row_codes: usize) -> bool {
    let mut moved = false;
    for (index, codes) in indices.iter_mut().zip(codes.chunks_exact(row_codes)) {
        let node @ [left, ..] = records[*index as usize];
        if left != 0 {
            *index = left + u32::from(goes_right(records, node, codes));
            moved = true;
        }
    }
    moved
}

impl Walker for NativeWalker<'_> {
    fn tile_rows(&self) -> u64 {
        self.tile_rows
    }

    async fn walk(&mut self, source: Codes<'_>, start: Option<Vec<f32>>) -> Result<()> {
        let mut results = start.unwrap_or_else(|| vec![0.0; source.rows() * self.width]);
        let len = source.rows() * self.row_codes;
        let blocks = self.codes[..len].par_chunks_mut(CODED_ROWS * self.row_codes).enumerate();
        self.threads
            .run(|| blocks.for_each(|(index, block)| source.fill(index * CODED_ROWS, block)));
        let rows = match (&self.sweep, &self.shapley) {
            (Some(_), _) => sweep::ROWS,
            (_, Some(_)) => shapley::ROWS,
            _ => BLOCK_ROWS,
        };
        let blocks = self.codes[..len]
            .par_chunks(rows * self.row_codes)
            .zip(results.par_chunks_mut(rows * self.width));
        self.threads.run(|| {
            blocks.for_each_init(Vec::new, |views, (codes, results)| {
                match (&self.sweep, &self.shapley) {
                    (Some(sweep), _) => self.sweep_trees(sweep, views, codes, results),
                    (_, Some(shapley)) => shapley.explain(&self.pages, codes, results),
                    _ => self.pages.iter().for_each(|page| self.walk_trees(page, codes, results)),
                }
            });
        });
        self.results = Some(results);
        Ok(())
    }

    async fn next_results(&mut self, _wait: bool) -> Result<Option<Array2<f32>>> {
        let shaped = |it: Vec<f32>| Array2::from_shape_vec((it.len() / self.width, self.width), it);
        Ok(self.results.take().map(|results| shaped(results).expect("the rows are whole")))
    }

    async fn close(self) -> Result<()> {
        Ok(())
    }
}
