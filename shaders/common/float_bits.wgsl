// An f32 by its bits. Unlike float arithmetic, this is exact on every device, and fast-math
// compilers cannot assume its infinities away. Subnormal numbers count as zero.

// A float is mantissa_of(x) * 2^(exponent_of(x) - MANTISSA_BIAS), and its sign.
const MANTISSA_BIAS = 150;
const EXPONENTS = 256u;

fn exponent_of(value: f32) -> u32 {
    return (bitcast<u32>(value) >> 23u) & 0xffu;
}

fn mantissa_of(value: f32) -> u32 {
    return select((bitcast<u32>(value) & 0x7fffffu) | 0x800000u, 0u, exponent_of(value) == 0u);
}

fn is_negative(value: f32) -> bool {
    return bitcast<u32>(value) >= 0x80000000u;
}

fn is_finite(value: f32) -> bool {
    return exponent_of(value) != 0xffu;
}

// value * 2^power, with the result's biased exponent capped at `highest`.
fn scale(value: f32, power: i32, highest: i32) -> f32 {
    let exponent = min(i32(exponent_of(value)) + power, highest);
    if exponent_of(value) == 0u || exponent < 2 {
        return 0.0;
    }
    return bitcast<f32>((bitcast<u32>(value) & 0x807fffffu) | (u32(exponent) << 23u));
}

// Unsigned keys in the order of their floats.
fn ordered_bits(value: f32) -> u32 {
    return bitcast<u32>(value) ^ select(0x80000000u, 0xffffffffu, is_negative(value));
}

// The same, with one key for both zeros.
fn ordered_number(value: f32) -> u32 {
    return select(ordered_bits(value), 0x80000000u, bitcast<u32>(value) == 0x80000000u);
}
