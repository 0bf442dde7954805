//! Bins the values of sixteen columns together. This is most of the time of binning, and of
//! predicting on a GPU.
//!
//! It is the search of `cut_search.rs` in f32, which is exact where each cut lies between two numbers
//! that round to different f32. A matrix that lies row after row is then read a cache line at a time,
//! and the cells of a row are one vector.

use std::ops::Range;

use super::encoder::BLOCK_ROWS;
use super::matrix::{BINS, PLANE_COLUMNS, Plane};
use crate::data::{Chunk, lowest_double, single};
use crate::primitives::host::prefetch;
use crate::vectors::{one_at_a_time, vectorised};

/// The last is for missing values.
const CELLS: u16 = 1024;

/// A plane whose lanes have at most so many cuts compares its values with them all, a row at a time.
const FEW_CUTS: usize = 16;

pub(crate) type Lanes<T> = [T; PLANE_COLUMNS];

/// What one lane of a plane is to hold.
#[derive(Clone, Copy)]
pub(crate) struct Lane<'a> {
    /// Its column in the table.
    pub column: usize,
    pub cuts: &'a [f64],
    pub missing_bin: u8,
}

pub(crate) struct PlaneSearch {
    /// `None` for a lane that it does not serve.
    columns: Lanes<Option<usize>>,
    starts: Lanes<f32>,
    scales: Lanes<f32>,
    tables: Vec<Table>,
    /// If they are few: the first cut of each lane, then the second, and so on; and the bins of missing values.
    few: Option<(Vec<Lanes<f32>>, Lanes<u32>)>,
}

struct Table {
    lane: usize,
    /// For each cell, the number of cuts in the cells before it.
    first_bins: [u8; CELLS as usize],
    /// Filled up with NaN, which no value reaches, as far as any step can look.
    cuts: [f32; 2 * BINS],
    /// The cuts in the fullest cell.
    crowd: u8,
}

/// One thread's room for a block of rows, and the results for the last one.
pub(crate) struct PlaneBlock {
    pub values: Vec<Lanes<f32>>,
    cells: Vec<Lanes<u16>>,
    pub bins: Vec<Plane>,
    pub has_missing: Lanes<bool>,
}

impl PlaneBlock {
    /// For up to [`BLOCK_ROWS`].
    pub fn new(rows: usize) -> Self {
        debug_assert!(rows <= BLOCK_ROWS);
        Self {
            values: bytemuck::zeroed_vec(rows),
            cells: bytemuck::zeroed_vec(rows),
            bins: bytemuck::zeroed_vec(rows),
            has_missing: Lanes::default(),
        }
    }
}

/// It never falls as the value rises, however it rounds, which is all that exactness needs.
#[inline(always)]
fn cell(value: f32, start: f32, scale: f32) -> u16 {
    // Written as single instructions.
    let index = (value - start) * scale;
    let index = if index > 0.0 { index } else { 0.0 };
    let index = if index < f32::from(CELLS - 2) { index } else { f32::from(CELLS - 2) };
    let index = if value.is_nan() { f32::from(CELLS - 1) } else { index };
    // At 2^23 a float counts in ones, so the sum's low bits are the nearest whole number.
    ((index + (1 << 23) as f32).to_bits() & 0xffff) as u16
}

impl PlaneSearch {
    /// Of the first sixteen `lanes`, it serves those whose cuts suit f32 and fit a byte.
    pub fn new<'a>(lanes: impl Iterator<Item = Option<Lane<'a>>>) -> Self {
        let (columns, starts, scales, tables) = Default::default();
        let mut search = Self { columns, starts, scales, tables, few: None };
        let is_boundary =
            |&cut: &f64| cut.abs() < f32::MAX.into() && lowest_double(single(cut)) == cut;
        let suits = |it: &Lane<'_>| it.cuts.len() < BINS && it.cuts.iter().all(is_boundary);
        for (lane, wanted) in lanes.take(PLANE_COLUMNS).enumerate() {
            let Some(Lane { column, cuts, missing_bin }) = wanted.filter(suits) else { continue };
            let [start, end] =
                [cuts.first(), cuts.last()].map(|it| it.map_or(0.0, |&it| single(it)));
            let scale = (f32::from(CELLS - 2) / (end - start)).clamp(f32::MIN_POSITIVE, f32::MAX);
            let mut counts = [0_u8; CELLS as usize];
            cuts.iter().for_each(|&cut| counts[usize::from(cell(single(cut), start, scale))] += 1);
            let mut before = 0;
            let mut first_bins = counts.map(|count| {
                before += count;
                before - count
            });
            first_bins[usize::from(CELLS - 1)] = missing_bin;
            search.tables.push(Table {
                lane,
                first_bins,
                cuts: std::array::from_fn(|bin| cuts.get(bin).map_or(f32::NAN, |&it| single(it))),
                crowd: counts.into_iter().max().unwrap_or(0),
            });
            (search.columns[lane], search.starts[lane], search.scales[lane]) =
                (Some(column), start, scale);
        }
        if search.tables.iter().all(|it| it.cuts[FEW_CUTS].is_nan()) {
            let (mut cuts, mut missing_bins) =
                (vec![[f32::NAN; PLANE_COLUMNS]; FEW_CUTS], Lanes::default());
            for table in std::mem::take(&mut search.tables) {
                cuts.iter_mut().zip(table.cuts).for_each(|(lanes, cut)| lanes[table.lane] = cut);
                missing_bins[table.lane] = table.first_bins[usize::from(CELLS - 1)].into();
            }
            cuts.retain(|lanes| lanes.iter().any(|it| !it.is_nan()));
            search.few = Some((cuts, missing_bins));
        }
        search
    }

    pub fn serves(&self, lane: usize) -> bool {
        self.columns[lane].is_some()
    }

    /// Fills `block`, which has as many rows. The bins of lanes that it does not serve are 0.
    pub fn run(&self, chunk: &Chunk<'_>, rows: Range<usize>, block: &mut PlaneBlock) {
        let PlaneBlock { values, cells, bins, has_missing } = block;
        self.tables.first().into_iter().for_each(Table::prefetch);
        chunk.singles(&self.columns, rows, values);
        if let Some((cuts, missing_bins)) = &self.few {
            *has_missing = count_cuts(cuts, *missing_bins, values, bins);
            return;
        }
        let last_cells = vectorised!({
            let (starts, scales, mut last_cells) = (self.starts, self.scales, Lanes::default());
            for (cells, &values) in cells.iter_mut().zip(&*values) {
                let mut row = Lanes::default();
                for lane in 0..PLANE_COLUMNS {
                    row[lane] = cell(values[lane], starts[lane], scales[lane]);
                    last_cells[lane] = u16::max(last_cells[lane], row[lane]);
                }
                *cells = row;
            }
            last_cells
        });
        *has_missing = last_cells.map(|cell| cell == CELLS - 1);
        bins.fill(Plane::default());
        for (at, table) in self.tables.iter().enumerate() {
            // Those of a wide table have left the cache since the last block.
            self.tables.get(at + 1).into_iter().for_each(Table::prefetch);
            let search = match table.crowd {
                0..2 => Table::search::<1>,
                2..4 => Table::search::<2>,
                4..16 => Table::search::<4>,
                _ => Table::search::<8>,
            };
            search(table, values, cells, bins);
        }
    }
}

/// Returns whether each lane has a missing value.
#[expect(clippy::cast_possible_truncation, reason = "a bin fits a byte")]
fn count_cuts(
    cuts: &[Lanes<f32>],
    missing_bins: Lanes<u32>,
    values: &[Lanes<f32>],
    bins: &mut [Plane],
) -> Lanes<bool> {
    let mut missing = Lanes::<u32>::default();
    vectorised!(for (bins, &values) in bins.iter_mut().zip(values) {
        let mut counts = Lanes::<u32>::default();
        for lane in 0..PLANE_COLUMNS {
            counts[lane] = if values[lane].is_nan() { missing_bins[lane] } else { 0 };
            missing[lane] |= u32::from(values[lane].is_nan());
        }
        for cuts in cuts.iter().map(one_at_a_time) {
            (0..PLANE_COLUMNS)
                .for_each(|lane| counts[lane] += u32::from(values[lane] >= cuts[lane]));
        }
        (0..PLANE_COLUMNS).for_each(|lane| bins[lane] = counts[lane] as u8);
    });
    missing.map(|it| it != 0)
}

impl Table {
    fn prefetch(&self) {
        self.first_bins.iter().step_by(64).for_each(prefetch);
        self.cuts[..BINS].iter().step_by(16).for_each(prefetch);
    }

    fn search<const STEPS: u32>(
        &self,
        values: &[Lanes<f32>],
        cells: &[Lanes<u16>],
        bins: &mut [Plane],
    ) {
        let lane = self.lane % PLANE_COLUMNS;
        for ((bins, values), cells) in bins.iter_mut().zip(values).zip(cells) {
            let mut bin = self.first_bins[usize::from(cells[lane] % CELLS)];
            for step in (0..STEPS).rev() {
                let reaches = values[lane] >= self.cuts[usize::from(bin) + (1 << step) - 1];
                bin = bin.wrapping_add(u8::from(reaches) << step);
            }
            bins[lane] = bin;
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, ArrayView2};

    use super::*;
    use crate::Rows;

    fn bins_of(cuts: &[f64], values: ArrayView2<'_, f64>) -> Vec<usize> {
        let lanes = [None, Some(Lane { column: 2, cuts, missing_bin: 77 })];
        let (search, rows) = (PlaneSearch::new(lanes.into_iter()), Rows::from(values));
        let mut block = PlaneBlock::new(values.nrows());
        let chunk = rows.chunks(&[None; 3]).unwrap().next().unwrap().unwrap();
        search.run(&chunk, 0..values.nrows(), &mut block);
        block.bins.iter().map(|bins| bins[1].into()).collect()
    }

    #[test]
    fn it_counts_the_cuts_at_or_below_however_they_are_spread_and_the_values_lie() {
        let spreads: [fn(f32) -> f32; 7] = [
            |index| index,
            |index| (index - 100.0).powi(3),
            |index| index.powf(1.4),
            |index| (index / 3.0).exp(),
            |index| (index - 127.0) / 128.0 * f32::MAX,
            |index| index * 1e-45,
            |index| 1.7e9 + index * 128.0,
        ];
        for (spread, count) in
            spreads.into_iter().flat_map(|it| [0_u8, 1, 2, 128, 255].map(|n| (it, n)))
        {
            let cuts: Vec<_> =
                (0..count).map(|index| lowest_double(spread(index.into()))).collect();
            for &cut in cuts.iter().chain(&[0.0, 1e300, f64::INFINITY]) {
                let values = [cut, cut.next_down(), cut.next_up(), -cut, cut / 3.0, f64::NAN];
                let expected = values.map(|value| match value.is_nan() {
                    true => 77,
                    false => cuts.iter().filter(|&&cut| cut <= value).count(),
                });
                let value = |row: usize, column| if column == 2 { values[row] } else { 1.0 };
                let by_rows = Array2::from_shape_fn((6, 3), |(row, at)| value(row, at));
                let by_columns = Array2::from_shape_fn((3, 6), |(at, row)| value(row, at));
                assert_eq!(bins_of(&cuts, by_rows.view()), expected, "{values:?}");
                assert_eq!(bins_of(&cuts, by_columns.t()), expected, "{values:?}");
            }
        }
    }

    #[test]
    fn cuts_that_f32_cannot_express_are_left_to_others() {
        let cuts = [[lowest_double(0.5)], [0.5]];
        let lanes = cuts.each_ref().map(|cuts| Some(Lane { column: 0, cuts, missing_bin: 0 }));
        let search = PlaneSearch::new(lanes.into_iter());
        assert_eq!([0, 1].map(|lane| search.serves(lane)), [true, false]);
    }
}
