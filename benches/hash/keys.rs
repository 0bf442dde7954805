//! Keys and values as functions of their row, so that all cores can make them.

use rayon::prelude::*;

pub fn generate<T: Send>(rows: u64, value: impl Fn(u64) -> T + Sync) -> Vec<T> {
    (0..usize::try_from(rows).expect("it fits the host"))
        .into_par_iter()
        .map(|row| value(row as u64))
        .collect()
}

/// A bijection that looks random: the finaliser of SplitMix64.
pub fn scramble(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// The same on 32 bits, as a Feistel network.
pub fn scramble_32(row: u64) -> u32 {
    let round = |(left, right): (u64, u64), round: u64| {
        (right, left ^ scramble(right + (round << 32)) >> 48)
    };
    let (left, right) = (1..=4).fold((row >> 16, row & 0xffff), round);
    u32::try_from(left << 16 | right).expect("the row has 32 bits")
}

/// Uniform in (0, 1).
fn uniform(row: u64, stream: u64) -> f64 {
    ((scramble(scramble(row + 1) ^ stream) >> 11) as f64 + 0.5) / (1_u64 << 53) as f64
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Skew {
    Even,
    /// The k-th key has about 1 / k of the first one's rows.
    Zipf,
    /// One key has half of the rows.
    Half,
    /// Even, and the keys are multiples of 2^32.
    Strided,
}

/// Keys drawn from `values` values.
pub fn draw(rows: u64, values: u64, skew: Skew) -> Vec<i64> {
    generate(rows, |row| {
        let even = scramble(row + 1) % values;
        let key = match skew {
            Skew::Even => scramble(even),
            Skew::Zipf => {
                scramble(num_traits::cast((values as f64 + 1.0).powf(uniform(row, 1))).unwrap_or(0))
            }
            Skew::Half => scramble(if uniform(row, 1) < 0.5 { 1 } else { even }),
            Skew::Strided => even << 32,
        };
        key.cast_signed()
    })
}

/// Standard normal values, whose exact sums take three words.
pub fn normal(rows: u64) -> Vec<f32> {
    generate(rows, |row| {
        let value =
            (-2.0 * uniform(row, 2).ln()).sqrt() * (std::f64::consts::TAU * uniform(row, 3)).cos();
        num_traits::cast(value).unwrap_or(0.0)
    })
}

/// A sum that no order changes, and that a lost, repeated or altered key does.
pub fn checksum<T: Copy + Into<u64> + Sync>(keys: &[T]) -> u64 {
    keys.par_iter().map(|&key| scramble(key.into() ^ 1)).reduce(|| 0, u64::wrapping_add)
}
