//! Adds up exact sums that separate groupings have made, whose accumulators may cover different bits.

use super::exact::{Span, add_term, is_negative};
use super::native::{FAST_WORDS, folds};
use super::{Accumulator, Numbers, Op};
use crate::Result;
use crate::device::raw_column::{Block, RawColumn};
use crate::threads::Threads;

/// The results on the host of a fold that counts, or of a moment.
#[derive(Clone)]
pub(crate) struct Subtotals {
    pub accumulator: Accumulator,
    pub states: RawColumn<'static>,
}

impl Subtotals {
    /// Those of integers that are the upper 64 bits of wider ones.
    pub fn of_upper_halves(mut self) -> Self {
        let Span { low, end, special } = self.accumulator.span;
        self.accumulator.span = Span { low: low + 64, end: end + 64, special };
        self
    }
}

/// The results that `op` gives for so many `groups`. Each part has the new group of each of its own.
/// The first part says how the values are encoded.
pub(crate) fn total(
    op: Op,
    parts: &[(&Subtotals, &[usize])],
    groups: u64,
    threads: &Threads,
) -> Result<Subtotals> {
    let spans = || parts.iter().map(|it| it.0.accumulator.span);
    let span = Span {
        low: spans().filter(|it| it.end > 0).map(|it| it.low).min().unwrap_or(0),
        end: spans().map(|it| it.end).max().unwrap_or(0),
        special: spans().any(|it| it.special),
    };
    let Accumulator { fold, width, .. } = &parts[0].0.accumulator;
    let mut fold = fold.clone();
    fold.op = op;
    let accumulator = Accumulator::new(&fold, *width, span, u64::MAX, FAST_WORDS);
    let (stride, words) = (accumulator.stride(), accumulator.words as usize);
    let mut block = Block::zeroed(groups, stride, threads)?;
    for (Subtotals { accumulator: own, states }, new_groups) in parts {
        let shift = accumulator.power().unwrap_or(0) * own.span.low.saturating_sub(span.low);
        for (state, &group) in Numbers::of(states).rows().zip(*new_groups) {
            let all = &mut block.words_mut()[group * stride as usize..][..stride as usize];
            let ((sum, marks), (terms, own_marks)) =
                (all.split_at_mut(words), state.split_at(own.words as usize));
            marks.iter_mut().zip(own_marks).for_each(|(all, own)| *all |= own);
            for (&word, at) in terms.iter().zip(0..) {
                add_term(sum, word.into(), shift + u32::BITS * at, false);
            }
            add_term(sum, is_negative(terms).into(), shift + u32::BITS * own.words, true);
        }
    }
    let states = folds::finish(&accumulator, RawColumn::from_block(block, stride), 0, threads)?;
    Ok(Subtotals { accumulator, states })
}
