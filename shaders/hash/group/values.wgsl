// A value of WIDTH words as sign, magnitude and binary position, by its bits alone.
// src/hash/group/exact.rs does the same. The importer binds `values`.

// import common/wide

struct Parts {
    negative: bool,
    // For a float it is odd, or zero.
    magnitude: vec2u,
    // The value is magnitude * 2^position units, where a float's unit is its least subnormal.
    position: u32,
    // 0, or one of the bits that mark an infinity or a NaN.
    special: u32,
}

const IS_DOUBLE = WIDTH == 2u;
const FRACTION_BITS = select(23u, 20u, IS_DOUBLE);
const TOP_EXPONENT = 0x7fffffffu >> FRACTION_BITS;

// The value's low word, which is 0 if it has only one, and its high word.
fn value_of(row: u32) -> vec2u {
    return vec2u(select(0u, values[row * WIDTH], IS_DOUBLE), values[(row + 1u) * WIDTH - 1u]);
}

fn parts_of(row: u32) -> Parts {
    let bits = value_of(row);
    let negative = ENCODING != UNSIGNED && bits.y >= 0x80000000u;
    if ENCODING != FLOAT {
        let whole = select(vec2u(bits.y, select(0u, 0xffffffffu, negative)), bits, IS_DOUBLE);
        return Parts(negative, select(whole, negate64(whole), negative), 0u, 0u);
    }
    let exponent = (bits.y >> FRACTION_BITS) & TOP_EXPONENT;
    let fraction = bits.y & ((1u << FRACTION_BITS) - 1u);
    if exponent == TOP_EXPONENT {
        let infinity = select(PLUS_INFINITY, MINUS_INFINITY, negative);
        return Parts(negative, vec2u(), 0u, select(infinity, NOT_A_NUMBER, (fraction | bits.x) != 0u));
    }
    let high = fraction | (u32(exponent != 0u) << FRACTION_BITS);
    var magnitude = vec2u(high, 0u);
    var position = max(exponent, 1u) - 1u;
    if IS_DOUBLE {
        magnitude = select(vec2u(bits.x, high), magnitude, bits.x == 0u);
        position += select(0u, 32u, bits.x == 0u);
    }
    let zeros = countTrailingZeros(magnitude.x) % 32u;
    magnitude = select(shift_right64(magnitude, zeros), magnitude, zeros == 0u);
    return Parts(negative, magnitude, position + zeros, 0u);
}
