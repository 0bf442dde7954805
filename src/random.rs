//! Random numbers as a hash of where they are used, so that no tiling or thread count changes them.
//!
//! `shaders/common/random.wgsl` computes the same bits.

#[inline(always)]
fn halves(value: u64) -> [u32; 2] {
    #[expect(clippy::cast_possible_truncation, reason = "each half has 32 bits")]
    [value as u32, (value >> 32) as u32]
}

/// A bijection on 32 bits in which every input bit reaches every output bit. The constants are
/// those of MurmurHash3's finaliser.
#[inline(always)]
pub(crate) fn mix(value: u32) -> u32 {
    let value = (value ^ (value >> 16)).wrapping_mul(0x85eb_ca6b);
    let value = (value ^ (value >> 13)).wrapping_mul(0xc2b2_ae35);
    value ^ (value >> 16)
}

/// The key of one use of a seed, such as one tree.
pub(crate) fn key(seed: u64, purpose: u64) -> u32 {
    let parts = halves(seed).into_iter().chain(halves(purpose));
    parts.fold(0, |key, part| mix(key ^ part).wrapping_add(0x9e37_79b9))
}

/// The random bits of one row.
#[inline(always)]
pub(crate) fn for_row(key: u32, row: u64) -> u32 {
    let [low, high] = halves(row);
    mix(mix(low ^ key).wrapping_add(high) ^ key)
}
