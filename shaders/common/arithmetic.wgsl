// The one arithmetic of all that decides a model. src/arithmetic.rs defines it, and has the same bits.
// The importer has `zero` in its parameters.
//
// A lone sum or product is rounded alike on every GPU. But a compiler may fuse and reorder several,
// and division, roots, exp and log differ by vendor. So each result passes through an integer step
// that the compiler cannot see through, and quotients and roots are corrected in integers.
//
// Comparing, negating, `abs`, `min`, `max` and `clamp` are exact. A number that comes from outside
// this arithmetic goes through `flushed` first.

// import common/float_bits
// import common/wide

const LN_2_HIGH = 355.0 / 512.0;
const LN_2_LOW = -2.1219444e-4;
const ONE_BITS = 0x3f800000u;

fn rounded(value: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) ^ params.zero);
}

fn flushed(value: f32) -> f32 {
    let bits = bitcast<u32>(value);
    return bitcast<f32>(select(bits ^ params.zero, 0u, (bits & 0x7f000000u) == 0u));
}

fn add(a: f32, b: f32) -> f32 {
    return flushed(a + b);
}

// The sum of plain `f32`, which prediction takes on the host too. The two differ only below 2^-125.
fn add_plainly(a: f32, b: f32) -> f32 {
    return rounded(a + b);
}

fn subtract(a: f32, b: f32) -> f32 {
    return flushed(a - b);
}

fn multiply(a: f32, b: f32) -> f32 {
    return flushed(a * b);
}

fn divide(a: f32, b: f32) -> f32 {
    let bits = vec2u(bitcast<u32>(a), bitcast<u32>(b));
    let exponents = vec2u(exponent_of(a), exponent_of(b));
    let fractions = bits & vec2u(0x7fffffu);
    let doubling = u32(fractions.x < fractions.y);
    let inverse = 1.0 / bitcast<f32>(fractions.y | ONE_BITS);
    let estimate = bitcast<f32>(fractions.x + ONE_BITS + (doubling << 23u)) * inverse;
    // The remainder of the mantissas is small, so its low 32 bits are all of it.
    let divisor = i32(fractions.y | 0x800000u);
    var quotient = i32(bitcast<u32>(estimate) - ONE_BITS + 0x800000u);
    var remainder = bitcast<i32>((fractions.x << (23u + doubling)) - u32(quotient) * u32(divisor));
    let correction = i32(f32(remainder) * inverse * (1.0 / 8388608.0));
    remainder -= correction * divisor;
    quotient += correction + i32(2 * remainder > divisor) - i32(2 * remainder < -divisor);

    let exponent = i32(exponents.x + 127u) - i32(exponents.y + doubling);
    let magnitude = select(u32((exponent - 1) * 0x800000 + quotient), 0x7f800000u, exponent > 254);
    let nearest = bitcast<f32>(select(magnitude | ((bits.x ^ bits.y) & 0x80000000u), 0u, exponent < 2));
    // With a zero or an infinity there is nothing to round. A branch would keep two quotients from overlapping.
    return select(nearest, flushed(a / b), max(exponents.x - 1u, exponents.y - 1u) >= 254u);
}

// Of a finite number that is not negative.
fn root(x: f32) -> f32 {
    let doubling = (exponent_of(x) + 1u) & 1u;
    let fraction = bitcast<u32>(x) & 0x7fffffu;
    let estimate = sqrt(bitcast<f32>(fraction + ONE_BITS + (doubling << 23u)));
    let square = fraction << (23u + doubling);
    var found = bitcast<u32>(estimate) - ONE_BITS + 0x800000u;
    found += bitcast<u32>(i32(f32(bitcast<i32>(square - found * found)) / f32(2u * found)));
    let remainder = bitcast<i32>(square - found * found);
    found += u32(remainder > i32(found)) - u32(remainder <= -i32(found));
    return bitcast<f32>(select((((exponent_of(x) + 125u) / 2u) << 23u) + found, 0u, exponent_of(x) == 0u));
}

// The float that is nearest to a 96-bit magnitude, whose low word comes first.
fn from_magnitude(words: vec3u) -> f32 {
    let is_low = vec2<bool>(words.z == 0u, (words.z | words.y) == 0u);
    let leading = select(select(words, vec3u(0u, words.xy), is_low.x), vec3u(0u, 0u, words.x), is_low.y);
    let zeros = countLeadingZeros(leading.z) & 31u;
    let top = (leading.z << zeros) | ((leading.y >> 1u) >> (31u - zeros));
    let dropped = (top & 0xffu) | u32(((leading.y << zeros) | leading.x) != 0u);
    let mantissa = (top >> 8u) + ((dropped + 0x7fu + ((top >> 8u) & 1u)) >> 8u);
    let exponent = 221u - zeros - 32u * (u32(is_low.x) + u32(is_low.y));
    return bitcast<f32>(select((exponent << 23u) + mantissa, 0u, leading.z == 0u));
}

// The float that is nearest to a signed 64-bit integer.
fn from_wide(a: vec2u) -> f32 {
    // Within 2^48 it is the sum of two exact parts. Beyond, its lowest 16 bits only break a tie.
    let is_large = a.y + 0x10000u >= 0x20000u;
    let high = select(bitcast<i32>((a.y << 8u) | (a.x >> 24u)), bitcast<i32>(a.y) >> 8u, is_large);
    let low = select(a.x, (a.y << 16u) | (a.x >> 16u) | min(a.x & 0xffffu, 1u), is_large) & 0xffffffu;
    return rounded((f32(high) * 16777216.0 + f32(low)) * select(1.0, 65536.0, is_large));
}

// A product and then a sum, where an underflow of the product would be lost in the sum.
fn multiply_add(a: f32, b: f32, c: f32) -> f32 {
    return rounded(rounded(a * b) + c);
}

fn two_to(power: i32) -> f32 {
    return bitcast<f32>(u32(power + 127) << 23u);
}

fn exp_of(argument: f32) -> f32 {
    const WHOLE = 12582912.0;
    let x = clamp(argument, -104.0, 89.0);
    let shifted = multiply_add(x, 1.442695, WHOLE);
    let whole = rounded(shifted - WHOLE);
    let rest = multiply_add(whole, -LN_2_LOW, multiply_add(whole, -LN_2_HIGH, x));
    var series = multiply_add(1.0 / 5040.0, rest, 1.0 / 720.0);
    series = multiply_add(multiply_add(series, rest, 1.0 / 120.0), rest, 1.0 / 24.0);
    series = multiply_add(multiply_add(series, rest, 1.0 / 6.0), rest, 0.5);
    series = multiply_add(multiply_add(series, rest, 1.0), rest, 1.0);
    let power = bitcast<i32>(shifted) - 0x4b400000;
    return multiply(rounded(series * two_to(power >> 1u)), two_to(power - (power >> 1u)));
}

fn power_of_two(x: f32) -> f32 {
    return multiply(exp_of(multiply(subtract(x, f32(i32(x))), 0.6931472)), two_to(i32(x)));
}

fn log_of_ratio(s: f32) -> f32 {
    let square = rounded(s * s);
    var series = multiply_add(2.0 / 15.0, square, 2.0 / 13.0);
    series = multiply_add(multiply_add(series, square, 2.0 / 11.0), square, 2.0 / 9.0);
    series = multiply_add(multiply_add(series, square, 2.0 / 7.0), square, 2.0 / 5.0);
    series = multiply_add(multiply_add(series, square, 2.0 / 3.0), square, 2.0);
    return multiply(series, s);
}

fn log_of(x: f32) -> f32 {
    let power = (bitcast<i32>(x) - 0x3f3504f3) >> 23u;
    let near_one = bitcast<f32>(bitcast<i32>(x) - power * 0x800000);
    let rest = log_of_ratio(divide(subtract(near_one, 1.0), add(near_one, 1.0)));
    return flushed(multiply_add(f32(power), LN_2_HIGH, multiply_add(f32(power), LN_2_LOW, rest)));
}

fn log_of_one_plus(x: f32) -> f32 {
    return log_of_ratio(divide(x, add(x, 2.0)));
}
