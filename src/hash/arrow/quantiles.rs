//! Exact quantiles of each group's values, on the host.

use rayon::prelude::*;

use crate::Result;
use crate::device::array::Encoding;
use crate::device::raw_column::{Block, RawColumn};
use crate::device::tiles::{halves, host_index};
use crate::hash::group::Numbers;
use crate::hash::lists::Lists;
use crate::host_memory::ensure_room;
use crate::threads::Threads;

const SIGN: u64 = 1 << 63;

pub(super) struct Quantile<'t> {
    pub values: RawColumn<'t>,
    pub encoding: Encoding,
    /// Zero in the rows to leave out.
    pub valid: Option<RawColumn<'t>>,
    pub share: f64,
    /// Whether the result is an i64, and not an f64.
    pub is_whole: bool,
}

impl Quantile<'_> {
    /// For each of so many `groups`. Its columns must be in one piece on the host.
    pub fn of_groups(
        &self,
        lists: &Lists,
        groups: u64,
        threads: &Threads,
    ) -> Result<RawColumn<'static>> {
        let (values, valid) = (Numbers::of(&self.values), self.valid.as_ref().map(RawColumn::host));
        let mut block = Block::zeroed(groups, 2, threads)?;
        ensure_room(8 * self.values.len(), "the values of quantiles")?;
        let results = block.words_mut().par_chunks_mut(2).enumerate();
        threads.run(|| {
            results.for_each_init(Vec::new, |keys, (group, out)| {
                let rows = lists.of(group).iter().map(|&row| host_index(row));
                keys.clear();
                keys.extend(
                    rows.filter(|&row| valid.is_none_or(|it| it[row] != 0))
                        .map(|row| self.key(values.get(row))),
                );
                if !keys.is_empty() {
                    out.copy_from_slice(&halves(self.among(keys)));
                }
            });
        });
        Ok(RawColumn::from_block(block, 2))
    }

    /// A value as 64 bits that order like it. All NaNs are one, and the greatest.
    fn key(&self, bits: u64) -> u64 {
        let ([low, _], is_narrow) = (halves(bits), self.values.width() == 1);
        match self.encoding {
            Encoding::Unsigned => bits,
            Encoding::Signed if is_narrow => i64::from(low.cast_signed()).cast_unsigned() ^ SIGN,
            Encoding::Signed => bits ^ SIGN,
            Encoding::Float => {
                let value =
                    if is_narrow { f32::from_bits(low).into() } else { f64::from_bits(bits) };
                let bits = if value.is_nan() { f64::NAN.abs() } else { value + 0.0 }.to_bits();
                if bits >= SIGN { !bits } else { bits | SIGN }
            }
        }
    }

    /// The bits of the result.
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "each is within its range"
    )]
    fn among(&self, keys: &mut [u64]) -> u64 {
        let position = self.share * (keys.len() - 1) as f64;
        let (_, &mut low, above) = keys.select_nth_unstable(position as usize);
        let part = position.fract();
        let high = above.iter().copied().min().filter(|_| part > 0.0).unwrap_or(low);
        if self.encoding == Encoding::Float {
            let [low, high] =
                [low, high].map(|it| f64::from_bits(if it >= SIGN { it ^ SIGN } else { !it }));
            return between(low, high, part).to_bits();
        }
        // The whole part is kept apart, since a float does not hold every integer.
        let step = (high - low) as f64 * part;
        let whole = i128::from(low) + i128::from((step as u64).min(high - low));
        let whole = whole - if self.encoding == Encoding::Signed { i128::from(SIGN) } else { 0 };
        match self.is_whole {
            true => {
                (whole + i128::from(step.fract() > 0.5 || step.fract() == 0.5 && whole & 1 == 1))
                    as u64
            }
            false => (whole as f64 + step.fract()).to_bits(),
        }
    }
}

fn between(low: f64, high: f64, part: f64) -> f64 {
    match high - low {
        _ if low == high => low,
        _ if part == 0.5 => low.midpoint(high),
        distance if distance.is_finite() => low + distance * part,
        _ => low * (1.0 - part) + high * part,
    }
}
