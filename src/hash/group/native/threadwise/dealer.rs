//! Sorts some of a task's rows by the part of the groups that they belong to.

use std::ops::Range;

use super::input::Input;
use super::table::{Shape, with_width};
use crate::device::budget::Reservation;
use crate::device::tiles::{host_index, saturate};
use crate::hash::group::NAME;
use crate::primitives::host::{prefetch_ahead, prefetch_all};
use crate::primitives::key_hash;
use crate::{Result, host_memory};

/// The least and the most words that a thread deals out before all threads fold what has been dealt.
const WAVE_WORDS: [usize; 2] = [1 << 19, 1 << 24];

/// One thread's rows since the last wave.
#[derive(Default)]
pub(super) struct Dealer {
    words: Vec<u32>,
    used: usize,
    /// The rows that it should have room for.
    wave_rows: usize,
    deals: Vec<Deal>,
    parts: Vec<u32>,
    order: Vec<u32>,
    _drawn: Option<Reservation>,
}

/// The rows of one task.
struct Deal {
    first: u64,
    /// Where its columns start: the rows' numbers from `first`, the keys, and those of the request.
    start: usize,
    /// The first row of each part, and then the number of rows.
    bounds: Vec<u32>,
}

/// A [`Deal`] with its words.
pub(super) struct Hand<'a> {
    pub first: u64,
    words: &'a [u32],
    bounds: &'a [u32],
}

impl<'a> Hand<'a> {
    pub fn rows(&self) -> usize {
        self.bounds[self.bounds.len() - 1] as usize
    }

    /// A part's rows in a column that has these `words` of each row.
    pub fn column(&self, part: usize, words: &Range<usize>) -> &'a [u32] {
        let [start, end] = [part, part + 1].map(|it| self.bounds[it] as usize * words.len());
        &self.words[words.start * self.rows()..][start..end]
    }
}

/// Which of a dealt row's words each column has.
pub(super) fn layout(input: &Input<'_>) -> Vec<Range<usize>> {
    let widths = [1, input.keys.width() as usize].into_iter();
    let widths = widths.chain(input.columns.iter().map(|it| it.width));
    widths.scan(0, |end, width| Some(std::mem::replace(end, *end + width)..*end)).collect()
}

impl Dealer {
    /// Deals out the rows of `task` that have these `keys`: those that are `listed`, or else all.
    /// Returns whether there is room for another task.
    pub fn deal(
        &mut self,
        (input, shape, parts): (&Input<'_>, &Shape<'_>, usize),
        task: &Range<u64>,
        keys: &[u32],
        listed: Option<&[u32]>,
    ) -> Result<bool> {
        let layout = layout(input);
        let (rows, row_words) = (keys.len() / shape.width, layout[layout.len() - 1].end);
        let task_words = input.task_rows() * row_words;
        if self.used == 0 {
            let rows = self.wave_rows.saturating_mul(row_words).next_power_of_two();
            let all = host_index(input.rows).saturating_mul(row_words);
            let words = rows.clamp(WAVE_WORDS[0], WAVE_WORDS[1]).max(task_words).min(all);
            if words > self.words.len() {
                self._drawn = Some(shape.budget.reserve(NAME, 4 * words as u64)?);
                self.words = host_memory::zeroed(NAME, words)?;
            }
        }
        let (width, hasher, count) = (shape.width, shape.hasher(), saturate(parts as u64));
        self.parts.resize(rows, 0);
        with_width!(
            width,
            for (part, key) in self.parts.iter_mut().zip(keys.chunks_exact(width)) {
                prefetch_ahead(key);
                *part = saturate(key_hash::scale(hasher.hash(key)[1], count) as u64);
            }
        );
        self.order.resize(rows, 0);
        let bounds = sort(&self.parts, parts, 0.., &mut self.order);

        let (numbers, mut rest) = self.words[self.used..].split_at_mut(rows);
        match listed {
            Some(listed) => gather(listed, 1, &self.order, numbers),
            None => numbers.copy_from_slice(&self.order),
        }
        let mut next = |width: usize| rest.split_off_mut(..rows * width).expect("a task has room");
        gather(keys, width, &self.order, next(width));
        for column in &input.columns {
            let words = column.rows(task);
            // The processor does not foresee a reading in the order of the parts.
            prefetch_all(words);
            gather(words, column.width, numbers, next(column.width));
        }
        self.deals.push(Deal { first: task.start, start: self.used, bounds });
        self.used += rows * row_words;
        Ok(self.used + task_words <= self.words.len())
    }

    pub fn hands(&self) -> impl Iterator<Item = Hand<'_>> {
        self.deals.iter().map(|it| Hand {
            first: it.first,
            words: &self.words[it.start..],
            bounds: &it.bounds,
        })
    }

    /// Starts a wave, with room for about so many `rows`.
    pub fn clear(&mut self, rows: usize) {
        (self.used, self.wave_rows) = (0, rows);
        self.deals.clear();
    }
}

/// A stable counting sort of `items` by their `parts`. Returns where each part starts, and the last ends.
pub(super) fn sort<T>(
    parts: &[u32],
    count: usize,
    items: impl Iterator<Item = T>,
    out: &mut [T],
) -> Vec<u32> {
    let (mut bounds, mut sum) = (vec![0_u32; count + 1], 0);
    let next = &mut bounds[1..];
    parts.iter().for_each(|&part| next[part as usize] += 1);
    next.iter_mut().for_each(|it| sum += std::mem::replace(it, sum));
    for (&part, item) in parts.iter().zip(items) {
        let place = &mut next[part as usize];
        out[*place as usize] = item;
        *place += 1;
    }
    bounds
}

fn gather(words: &[u32], width: usize, rows: &[u32], out: &mut [u32]) {
    with_width!(
        width,
        for (out, &row) in out.chunks_exact_mut(width).zip(rows) {
            out.copy_from_slice(&words[row as usize * width..][..width]);
        }
    );
}
