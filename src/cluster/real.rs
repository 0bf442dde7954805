//! The two precisions that points are searched in.

use std::fmt::Debug;
use std::ops::AddAssign;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;

use super::single;
use crate::device::tiles::halves;

/// Which [`Real`] some points need.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Precision {
    Single,
    Double,
}

/// The type of coordinates and of raw distances. Floats that are not negative order as their bits
/// do, so the keys of a search are integers.
pub(super) trait Real: num_traits::Float + Pod + AddAssign + Debug + Send + Sync {
    /// The largest coordinate is scaled to below 2^this, which leaves room for later queries far outside.
    const TOP_EXPONENT: i32;
    /// A later query's coordinates are cut off here, where squares of 4,096 differences still fit.
    const FARTHEST: Self;
    /// Beyond every coordinate.
    const OUTSIDE: Self;
    /// Above every distance and core distance, and below the core distance of padding.
    const UNBOUNDED: Self;
    /// Above the length of every edge.
    const NO_EDGE: Self::Length;

    /// The bits of an edge's weight over those of its distance, which order as the pair does.
    type Length: Copy + Ord + Send + Sync;
    /// A length, a row and a point, which order in that way.
    type Entry: Copy + Ord + Default + Send + Sync;
    type Least: Least<Self::Length>;

    fn rounded(value: f64) -> Self;
    fn widened(self) -> f64;
    /// The next greater number.
    fn successor(self) -> Self;
    fn total_order(self, other: Self) -> std::cmp::Ordering;
    /// For two that are not negative.
    fn greater(self, other: Self) -> Self;
    fn length(weight: Self, distance: Self) -> Self::Length;
    fn weight_and_distance(length: Self::Length) -> [Self; 2];
    fn entry(length: Self::Length, row: u32, point: u32) -> Self::Entry;
    fn length_and_point(entry: Self::Entry) -> (Self::Length, u32);
}

pub(super) fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn wide_pair(high: u64, low: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

/// The high half and the low half.
#[expect(clippy::cast_possible_truncation, reason = "each half is wanted")]
fn wide_halves(pair: u128) -> [u64; 2] {
    [(pair >> 64) as u64, pair as u64]
}

macro_rules! same_for_both {
    () => {
        fn successor(self) -> Self {
            self.next_up()
        }

        #[inline(always)]
        fn total_order(self, other: Self) -> std::cmp::Ordering {
            self.total_cmp(&other)
        }

        #[inline(always)]
        fn greater(self, other: Self) -> Self {
            Self::from_bits(self.to_bits().max(other.to_bits()))
        }

        #[inline(always)]
        fn widened(self) -> f64 {
            self.into()
        }
    };
}

impl Real for f32 {
    const TOP_EXPONENT: i32 = 30;
    const FARTHEST: Self = (1_u64 << 52) as f32;
    const OUTSIDE: Self = 1e17;
    const UNBOUNDED: Self = 1e37;
    const NO_EDGE: u64 = u64::MAX;

    type Length = u64;
    type Entry = u128;
    type Least = AtomicU64;

    same_for_both!();

    #[inline(always)]
    fn rounded(value: f64) -> Self {
        single(value)
    }

    #[inline(always)]
    fn length(weight: Self, distance: Self) -> u64 {
        pair(weight.to_bits(), distance.to_bits())
    }

    #[inline(always)]
    fn weight_and_distance(length: u64) -> [Self; 2] {
        let [distance, weight] = halves(length);
        [Self::from_bits(weight), Self::from_bits(distance)]
    }

    #[inline(always)]
    fn entry(length: u64, row: u32, point: u32) -> u128 {
        wide_pair(length, pair(row, point))
    }

    #[inline(always)]
    fn length_and_point(entry: u128) -> (u64, u32) {
        let [length, rest] = wide_halves(entry);
        (length, halves(rest)[0])
    }
}

impl Real for f64 {
    const TOP_EXPONENT: i32 = 300;
    const FARTHEST: Self = 1e144;
    const OUTSIDE: Self = 1e146;
    const UNBOUNDED: Self = 1e300;
    const NO_EDGE: u128 = u128::MAX;

    type Length = u128;
    type Entry = (u128, u64);
    type Least = WideLeast;

    same_for_both!();

    #[inline(always)]
    fn rounded(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn length(weight: Self, distance: Self) -> u128 {
        wide_pair(weight.to_bits(), distance.to_bits())
    }

    #[inline(always)]
    fn weight_and_distance(length: u128) -> [Self; 2] {
        let [weight, distance] = wide_halves(length);
        [Self::from_bits(weight), Self::from_bits(distance)]
    }

    #[inline(always)]
    fn entry(length: u128, row: u32, point: u32) -> Self::Entry {
        (length, pair(row, point))
    }

    #[inline(always)]
    fn length_and_point((length, rest): Self::Entry) -> (u128, u32) {
        (length, halves(rest)[0])
    }
}

/// A minimum that many threads lower at once. It is read only when none of them does.
pub(super) trait Least<V>: Send + Sync {
    /// With the greatest value.
    fn start() -> Self;
    fn lower(&self, value: V);
    fn get(&self) -> V;
}

impl Least<u64> for AtomicU64 {
    fn start() -> Self {
        Self::new(u64::MAX)
    }

    /// Reading first keeps a large component's line from passing between cores.
    #[inline]
    fn lower(&self, value: u64) {
        if value < self.load(Relaxed) {
            self.fetch_min(value, Relaxed);
        }
    }

    #[inline]
    fn get(&self) -> u64 {
        self.load(Relaxed)
    }
}

/// Stable Rust has no atomic of 128 bits, so the halves change under a lock.
pub(super) struct WideLeast {
    high: AtomicU64,
    low: AtomicU64,
    lock: Mutex<()>,
}

impl Least<u128> for WideLeast {
    fn start() -> Self {
        Self { high: Least::start(), low: Least::start(), lock: Mutex::new(()) }
    }

    /// The high half only falls, so most values are turned away without the lock.
    #[inline]
    fn lower(&self, value: u128) {
        let [high, low] = wide_halves(value);
        if high <= self.high.load(Relaxed) && value != u128::MAX {
            let _held = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
            if value < self.get() {
                self.high.store(high, Relaxed);
                self.low.store(low, Relaxed);
            }
        }
    }

    #[inline]
    fn get(&self) -> u128 {
        wide_pair(self.high.load(Relaxed), self.low.load(Relaxed))
    }
}
