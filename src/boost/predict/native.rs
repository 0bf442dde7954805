//! Walks the trees on the host's cores, as `shaders/boost/predict.wgsl` and `shap.wgsl` do.

use ndarray::Array2;
use rayon::prelude::*;

use super::forest::{CATEGORICAL, Forest, MISSING_RIGHT, Page, Record, Run, Task};
use super::paths::gauss_legendre;
use super::run::{NAME, TILE_BYTES, Walker};
use super::sweep::{self, Bytes, Sweep};
use crate::boost::encoding::encoder::MISSING_CODE;
use crate::boost::model::settings::MAX_DEPTH;
use crate::device::budget::Reservation;
use crate::threads::Threads;
use crate::vectors::vectorised;
use crate::{Device, Result};

/// Rows that go through a tree together, a level at a time, so that their loads overlap.
const BLOCK_ROWS: usize = 64;
/// Fewer rows than this do not repay laying the trees out for a sweep.
const SWEPT_ROWS: u64 = 512;
/// The rows whose Shapley values are worked out side by side, in loops that vectorise.
const LANES: usize = 16;
/// A tile takes about this many steps for each thread, so that a job can be cancelled soon.
const TILE_ITERATIONS: u64 = 1 << 27;

pub(super) struct NativeWalker<'a> {
    threads: &'a Threads,
    task: Task,
    pages: Vec<Page>,
    sweep: Option<Sweep>,
    points: Vec<[f32; 2]>,
    row_codes: usize,
    width: usize,
    /// The players, if it finds interactions; or else 0.
    partners: usize,
    tile_rows: u64,
    results: Option<Vec<f32>>,
    _reservation: Reservation,
}

impl<'a> NativeWalker<'a> {
    pub fn new(device: &'a Device, forest: &Forest<'_>, rows: u64) -> Result<Self> {
        let pages = forest.pages(u32::MAX.into())?;
        let iterations: u64 =
            pages.iter().flat_map(|page| &page.runs).map(|run| run.iterations).sum();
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
            points: if forest.task.takes_paths() { gauss_legendre() } else { Vec::new() },
            row_codes: forest.row_codes(),
            width: forest.width(),
            partners: forest.partners(),
            tile_rows,
            results: None,
        })
    }

    fn walk_trees(&self, records: &[Record], run: Run, codes: &[u16], results: &mut [f32]) {
        let mut indices = [0; BLOCK_ROWS];
        let indices = &mut indices[..results.len() / self.width];
        for &[root, column, ..] in &records[run.first_record as usize..=run.last_record as usize] {
            indices.fill(root);
            let results = results[column as usize..].iter_mut().step_by(self.width);
            self.finish_walks((records, root), indices, codes, results);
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
            let (entries, mut tops) =
                (page.runs.iter().map(|&run| page.directory(run)), tops.iter());
            for entries in entries.flat_map(|all| all.chunk_by(|a, b| a[1] == b[1])) {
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

    /// For up to [`LANES`] rows.
    fn walk_paths(&self, records: &[Record], run: Run, codes: &[u16], results: &mut [f32]) {
        const MOST: usize = MAX_DEPTH as usize;
        let (mut follows, mut products) = ([[0.0_f32; LANES]; MOST], [[0.0_f32; LANES]; MOST / 2]);
        let mut at = run.first_record as usize;
        for _ in 0..run.count {
            let [steps, players, value, next] = records[at];
            let (steps, rest) = records[at + 1..].split_at(steps as usize);
            let players = &rest[..players as usize];
            follows[..players.len()].fill([1.0; LANES]);
            for &[split, right, player, _] in steps {
                for (follows, codes) in
                    follows[player as usize].iter_mut().zip(codes.chunks_exact(self.row_codes))
                {
                    *follows *= f32::from(
                        u32::from(goes_right(records, records[split as usize], codes)) == right,
                    );
                }
            }
            let count = players.len().div_ceil(2);
            let points = &self.points[count * (count - 1) / 2..][..count];
            let factors = |player: usize, point: f32| {
                let share = f32::from_bits(players[player][1]);
                follows[player].map(|follows| share + (follows - share) * point)
            };
            for (product, &[point, weight]) in products.iter_mut().zip(points) {
                let multiply =
                    |all: [f32; LANES], player| lanes(all, factors(player, point), |a, b| a * b);
                *product = (0..players.len()).fold([weight; LANES], multiply);
            }
            let mut add = |column: usize, among: &[usize]| {
                let mut integrals = [0.0; LANES];
                for (&all, &[point, _]) in products.iter().zip(points) {
                    let divide = |all, &player: &usize| {
                        lanes(all, factors(player, point), |a, b| a / b.max(1e-30))
                    };
                    integrals = lanes(integrals, among.iter().fold(all, divide), |a, b| a + b);
                }
                let multiply = |all, &player: &usize| {
                    lanes(all, follows[player], |all, follows| {
                        all * (follows - f32::from_bits(players[player][1]))
                    })
                };
                let terms = lanes(
                    among.iter().fold([f32::from_bits(value); LANES], multiply),
                    integrals,
                    |a, b| a * b,
                );
                results
                    .chunks_exact_mut(self.width)
                    .zip(terms)
                    .for_each(|(row, term)| row[column] += term);
            };
            for player in 0..players.len() {
                let column = players[player][0] as usize;
                if self.partners == 0 {
                    add(column, &[player]);
                    continue;
                }
                let with = |other: usize| {
                    column * self.partners + players[other][0] as usize % self.partners
                };
                add(with(player), &[player]);
                (0..player).for_each(|other| add(with(other), &[player, other]));
            }
            at = next as usize;
        }
    }
}

fn lanes(a: [f32; LANES], b: [f32; LANES], combine: impl Fn(f32, f32) -> f32) -> [f32; LANES] {
    std::array::from_fn(|lane| combine(a[lane], b[lane]))
}

#[inline]
fn goes_right(records: &[Record], [_, column, test, flags]: Record, codes: &[u16]) -> bool {
    let code = u32::from(codes[column as usize]);
    let is_missing = code == u32::from(MISSING_CODE);
    if flags & CATEGORICAL != 0 && !is_missing {
        return code < flags >> 16
            && records[test as usize..].as_flattened()[code as usize / 32] >> (code % 32) & 1 == 1;
    }
    (!is_missing & (code > test)) | (is_missing & (flags & MISSING_RIGHT != 0))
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

    async fn walk(&mut self, codes: &[u16], start: Option<Vec<f32>>) -> Result<()> {
        let mut results =
            start.unwrap_or_else(|| vec![0.0; codes.len() / self.row_codes * self.width]);
        let walk = if self.task.takes_paths() { Self::walk_paths } else { Self::walk_trees };
        let rows = match self.sweep {
            Some(_) => sweep::ROWS,
            None if self.task.takes_paths() => LANES,
            None => BLOCK_ROWS,
        };
        let blocks =
            codes.par_chunks(rows * self.row_codes).zip(results.par_chunks_mut(rows * self.width));
        self.threads.run(|| {
            blocks.for_each_init(Vec::new, |views, (codes, results)| match &self.sweep {
                Some(sweep) => self.sweep_trees(sweep, views, codes, results),
                None => self.pages.iter().for_each(|page| {
                    page.runs
                        .iter()
                        .for_each(|&run| walk(self, &page.records, run, codes, results));
                }),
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
