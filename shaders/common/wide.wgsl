// 64-bit two's-complement integers as (low, high) words, for devices that have none of their own.

fn widen(value: i32) -> vec2u {
    return vec2u(bitcast<u32>(value), bitcast<u32>(value >> 31u));
}

fn add64(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    return vec2u(low, a.y + b.y + u32(low < a.x));
}

fn subtract64(a: vec2u, b: vec2u) -> vec2u {
    return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn negate64(a: vec2u) -> vec2u {
    return subtract64(vec2u(), a);
}

// As unsigned numbers.
fn greater64(a: vec2u, b: vec2u) -> bool {
    return a.y > b.y || (a.y == b.y && a.x > b.x);
}

// For a shift from 1 to 31, as an unsigned number.
fn shift_right64(a: vec2u, shift: u32) -> vec2u {
    return vec2u((a.x >> shift) | (a.y << (32u - shift)), a.y >> shift);
}

// The high word of a product. With `a` as a fraction of 2^32, it is that share of `b`.
fn multiply_high(a: u32, b: u32) -> u32 {
    let x = vec2u(a & 0xffffu, a >> 16u);
    let y = vec2u(b & 0xffffu, b >> 16u);
    let middle = x.y * y.x + ((x.x * y.x) >> 16u);
    return x.y * y.y + (middle >> 16u) + ((x.x * y.y + (middle & 0xffffu)) >> 16u);
}

fn bit_length64(a: vec2u) -> u32 {
    return select(64u - countLeadingZeros(a.y), 32u - countLeadingZeros(a.x), a.y == 0u);
}

// A wide sum needs no wide atomic: add the low word, and give the high word what this returns for
// the low word's previous value. Once all adds are done, the sum is exact in any order.
fn high_with_carry(term: vec2u, previous_low: u32) -> u32 {
    return term.y + u32(previous_low + term.x < previous_low);
}
