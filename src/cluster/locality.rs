//! Lays clustered points of many dimensions out so that a block has near ones, and whole tiles can be pruned.
//!
//! Each point goes to the nearest of some pivots, by a sketch of a few dimensions, and the pivots are put along a
//! short tour. Only speed depends on this.

use rayon::prelude::*;

use super::number;
use super::space::{self, BLOCK};
use crate::random::mix;
use crate::vectors::vectorised;

const SKETCH: usize = 16;
/// The least and the most pivots.
const PIVOTS: [usize; 2] = [64, 1024];
/// The pivots that are measured against all others, to tell whether there are clusters.
const PROBES: usize = 32;
/// No tile is pruned unless near points are within about a third of the usual distance, of which this is the square.
const TIGHT: f32 = 0.12;

type Sketch = [f32; SKETCH];
/// Writes the coordinates of some rows, one after another.
type Placer<'a> = &'a (dyn Fn(&[u32], &mut [f32]) + Sync);

#[inline(always)]
fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Each dimension is added to one of the sketch's, with a random sign.
#[inline(always)]
fn sketch_of(point: &[f32], signs: &[f32]) -> Sketch {
    let mut sketch = [0.0; SKETCH];
    for (values, signs) in point.chunks(SKETCH).zip(signs.chunks(SKETCH)) {
        sketch.iter_mut().zip(values).zip(signs).for_each(|((sum, it), sign)| *sum += it * sign);
    }
    sketch
}

fn are_clustered(pivots: &[f32], dims: usize) -> bool {
    let is_tight = |probe: &&[f32]| {
        let mut distances =
            Vec::from_iter(pivots.chunks(dims).map(|it| squared_distance(probe, it)));
        distances.sort_unstable_by(f32::total_cmp);
        distances[1] < TIGHT * distances[distances.len() / 2]
    };
    pivots.par_chunks(dims).take(PROBES).filter(is_tight).count() >= PROBES / 2
}

/// Goes from each to the nearest that is left.
fn put_along_a_tour(sketches: &mut [Sketch]) {
    for at in 1..sketches.len() {
        let gap = |&other: &usize| squared_distance(&sketches[at - 1], &sketches[other]).to_bits();
        sketches.swap(at, (at..sketches.len()).min_by_key(gap).unwrap_or(at));
    }
}

/// Orders each of the levels of some shuffled `rows` by itself, so that it stays the sample that it was.
pub(super) fn bring_together(rows: &mut [u32], dims: usize, place: Placer<'_>) {
    const RUN: usize = 256;
    if rows.len() < 4 * BLOCK {
        return;
    }
    let count = (rows.len() / BLOCK).clamp(PIVOTS[0], PIVOTS[1]).next_multiple_of(SKETCH);
    let mut pivots = vec![0.0; count * dims];
    place(&rows[..count], &mut pivots);
    if !are_clustered(&pivots, dims) {
        return;
    }
    let signs = Vec::from_iter((0..number(dims)).map(|it| [1.0, -1.0][mix(it) as usize % 2]));
    let mut sketches = Vec::from_iter(pivots.chunks(dims).map(|it| sketch_of(it, &signs)));
    put_along_a_tour(&mut sketches);
    // A square has a line for each dimension of so many pivots.
    let squares = Vec::from_iter(sketches.chunks(SKETCH).map(|run| -> [Sketch; SKETCH] {
        std::array::from_fn(|dim| std::array::from_fn(|pivot| run[pivot][dim]))
    }));

    let mut keyed = vec![(0, 0); rows.len()];
    keyed.par_chunks_mut(RUN).zip(rows.par_chunks(RUN)).for_each(|(keyed, rows)| {
        let mut placed = vec![0.0; rows.len() * dims];
        place(rows, &mut placed);
        vectorised!(
            for ((out, point), &row) in keyed.iter_mut().zip(placed.chunks(dims)).zip(rows) {
                // The low bits of a distance give way to its pivot's number.
                let (sketch, mut least) = (sketch_of(point, &signs), [u32::MAX; SKETCH]);
                for (square, first) in squares.iter().zip((0..).step_by(SKETCH)) {
                    let mut sums = [0.0; SKETCH];
                    for (line, at) in square.iter().zip(sketch) {
                        sums.iter_mut()
                            .zip(line)
                            .for_each(|(sum, it)| *sum += (it - at) * (it - at));
                    }
                    for ((least, sum), lane) in least.iter_mut().zip(sums).zip(0..) {
                        *least = (f32::to_bits(sum) & !1023 | (first + lane)).min(*least);
                    }
                }
                // Strays come last among their pivot's points, where they widen few blocks.
                *out = (least.into_iter().fold(u32::MAX, u32::min).rotate_right(10), row);
            }
        );
    });
    space::levels(rows.len()).for_each(|level| keyed[level].par_sort_unstable());
    rows.iter_mut().zip(keyed).for_each(|(row, keyed)| *row = keyed.1);
}

#[cfg(test)]
mod tests {
    use super::{BLOCK, bring_together, mix, space};

    fn arranged(spread: f32) -> Vec<u32> {
        let unit = |key: u32| (mix(key) % 1000) as f32 / 1000.0;
        let mut rows = Vec::from_iter(0..64 * 128);
        bring_together(&mut rows, 40, &|rows, out| {
            for (point, &row) in out.chunks_mut(40).zip(rows) {
                for (out, dim) in point.iter_mut().zip(0..) {
                    *out = spread * unit(row % 5 * 40 + dim) + unit(1000 + row * 40 + dim);
                }
            }
        });
        rows
    }

    #[test]
    fn a_cluster_is_one_run_of_each_level_and_plain_noise_stays_as_it_is() {
        let rows = arranged(20.0);
        for level in space::levels(rows.len()) {
            assert!(rows[level.clone()].iter().all(|&row| level.contains(&(row as usize))));
            assert_eq!(rows[level].chunk_by(|a, b| a % 5 == b % 5).count(), 5);
        }
        assert_eq!(rows.len(), 64 * BLOCK);
        assert!(arranged(0.0).is_sorted());
    }
}
