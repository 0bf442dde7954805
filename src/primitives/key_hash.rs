//! The hash of a key, as `shaders/common/key_hash.wgsl` computes it.

use std::hash::BuildHasher;

use crate::device::tiles::halves;
use crate::random::mix;

/// A seed that no input was made for. Without one, a table that is filled in another's order would
/// fill one end first.
pub(crate) fn fresh_seed() -> u32 {
    halves(foldhash::quality::RandomState::default().hash_one(0_u8))[0]
}

/// The hash of a key's words after the first.
#[inline]
pub(crate) fn of_rest(seed: u32, rest: &[u32]) -> u32 {
    rest.iter().fold(seed, |hash, word| mix(hash ^ word))
}

#[inline]
pub(crate) fn of(seed: u32, key: &[u32]) -> u32 {
    mix(key[0] ^ of_rest(seed, &key[1..]))
}

/// The first word of the key that has this hash and this rest.
pub(crate) fn first_word(seed: u32, hash: u32, rest: &[u32]) -> u32 {
    let value = (hash ^ (hash >> 16)).wrapping_mul(0x7ed1_b41d);
    let value = (value ^ (value >> 13) ^ (value >> 26)).wrapping_mul(0xa5cb_9243);
    value ^ (value >> 16) ^ of_rest(seed, rest)
}

/// `fraction / 2^32` of `count`, which is below `count`.
#[inline]
pub(crate) fn scale(fraction: u32, count: u32) -> usize {
    halves(u64::from(fraction) * u64::from(count))[1] as usize
}
