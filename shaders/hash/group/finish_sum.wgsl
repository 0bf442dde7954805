// One invocation turns one group's accumulator into a result of WIDTH words: an integer, with a flag
// if it does not fit, or the nearest float, ties to even. Only integer arithmetic is used.

// import common/grid
// import common/wide

@group(0) @binding(0) var<uniform> params: FoldParams;
@group(0) @binding(1) var<storage, read> sums: array<u32>;
@group(0) @binding(2) var<storage, read_write> results: array<u32>;
@group(0) @binding(3) var<storage, read_write> overflowed: atomic<u32>;

const IS_DOUBLE = WIDTH == 2u;
const PRECISION = select(24, 53, IS_DOUBLE);
const LEAST_EXPONENT = select(-149, -1074, IS_DOUBLE);
// Of the high word.
const FRACTION_BITS = select(23u, 20u, IS_DOUBLE);
const INFINITY = select(0x7f800000u, 0x7ff00000u, IS_DOUBLE);

struct Sum {
    base: u32,
    negative: bool,
    // Its lowest word that is not zero.
    lowest: u32,
}

fn magnitude_word(sum: Sum, k: i32) -> u32 {
    if k < i32(sum.lowest) || k >= i32(params.words) {
        return 0u;
    }
    let word = sums[sum.base + u32(k)];
    return select(word, ~word + u32(u32(k) == sum.lowest), sum.negative);
}

// The 32 bits of the magnitude from `position` up.
fn bits_at(sum: Sum, position: i32) -> u32 {
    let k = position >> 5u;
    let shift = u32(position & 31);
    return (magnitude_word(sum, k) >> shift) | ((magnitude_word(sum, k + 1) << 1u) << (31u - shift));
}

// The low and high word of the float; an f32 has only a high one.
fn round_to_float(base: u32, negative: bool) -> vec2u {
    var sum = Sum(base, negative, params.words);
    var end = 0;
    for (var k = 0u; k < params.words; k += 1u) {
        if sums[base + k] != 0u {
            sum.lowest = min(sum.lowest, k);
        }
        let word = magnitude_word(sum, i32(k));
        end = select(end, i32(32u * k + 32u - countLeadingZeros(word)), word != 0u);
    }
    if end == 0 {
        return vec2u();
    }
    let dropped = max(end - PRECISION, LEAST_EXPONENT - params.exponent);
    let lowest_bit = i32(32u * sum.lowest + countTrailingZeros(sums[base + sum.lowest]));
    let kept = vec2u(bits_at(sum, dropped), bits_at(sum, dropped + 32));
    let half = (bits_at(sum, dropped - 1) & 1u) != 0u;
    let up = half && (lowest_bit < dropped - 1 || (kept.x & 1u) != 0u);
    let rounded = add64(kept, vec2u(u32(up), 0u));
    // The leading bit adds one to the exponent, and so does a carry out of the rounding.
    let exponent = min(u32(dropped + params.exponent - LEAST_EXPONENT), INFINITY >> FRACTION_BITS);
    var bits = select(vec2u(0u, rounded.x), rounded, IS_DOUBLE);
    bits.y += exponent << FRACTION_BITS;
    bits = select(bits, vec2u(0u, INFINITY), bits.y >= INFINITY);
    return vec2u(bits.x, bits.y | (u32(negative) << 31u));
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = group_number(id, grid) * THREADS + thread;
    if group >= params.rows {
        return;
    }
    let base = group * params.stride;
    let negative = sums[base + params.words - 1u] >= 0x80000000u;
    if ENCODING != FLOAT {
        let fill = select(0u, 0xffffffffu, negative);
        var fits = true;
        for (var k = 0u; k < max(WIDTH, params.words); k += 1u) {
            let word = select(fill, sums[base + min(k, params.words - 1u)], k < params.words);
            if k < WIDTH {
                results[group * WIDTH + k] = word;
            }
            let flips_sign = ENCODING == SIGNED && k == WIDTH - 1u && (word ^ fill) >= 0x80000000u;
            fits = fits && !flips_sign && (k < WIDTH || word == fill);
        }
        if !fits {
            atomicStore(&overflowed, 1u);
        }
        return;
    }
    var bits = round_to_float(base, negative);
    if params.stride > params.words && sums[base + params.words] != 0u {
        let special = sums[base + params.words];
        bits = vec2u(0u, INFINITY | (u32(special == MINUS_INFINITY) << 31u));
        bits.y |= u32(special != PLUS_INFINITY && special != MINUS_INFINITY) << (FRACTION_BITS - 1u);
    }
    results[group * WIDTH] = bits.x;
    results[(group + 1u) * WIDTH - 1u] = bits.y;
}
