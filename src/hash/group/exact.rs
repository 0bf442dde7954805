//! Sums that lose nothing: values as wide integers, and the one rounding at the end.
//!
//! `shaders/hash/group/values.wgsl` and `finish_sum.wgsl` compute the same bits.

use num_bigint::{BigInt, BigUint, Sign};

use super::request::Accumulator;
use crate::device::array::Encoding;
use crate::device::tiles::halves;

/// The marks that follow a sum.
pub(super) const PLUS_INFINITY: u32 = 1;
pub(super) const MINUS_INFINITY: u32 = 2;
pub(super) const NOT_A_NUMBER: u32 = 4;

/// The positions of the bits that a column's values have.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub low: u32,
    pub end: u32,
    /// Some value is not finite.
    pub special: bool,
}

impl Span {
    /// From the complement of the lowest position, the end of the highest, and whether any value is
    /// not finite. In that form, those of two pieces combine by taking the greater of each.
    pub fn reaching([low, end, special]: [u32; 3]) -> Self {
        Self { low: (!low).min(end), end, special: special != 0 }
    }

    /// The widest span of finite values around this one, for which a sum of so many `rows` has 128 bits.
    /// Most of the gain goes to small values, which a sample is likelier to miss.
    pub fn stretched(self, rows: u64) -> Option<Self> {
        const LEAST_GAIN: u32 = 12;
        let gain = (63 + rows.leading_zeros()).checked_sub(self.end - self.low)?;
        let (low, end) = (self.low.saturating_sub(gain - gain / 4), self.end + gain / 4);
        (gain >= LEAST_GAIN && self.end > 0).then_some(Self { low, end, special: false })
    }
}

/// A value is `magnitude * 2^position` units, where a float's unit is its least subnormal.
pub(super) struct Parts {
    pub negative: bool,
    pub magnitude: u64,
    pub position: u32,
    /// Zero, or a mark.
    pub special: u32,
}

/// The bits of a float's fraction, and the exponent of its least subnormal, by its words.
const fn format(width: u32) -> (u32, i32) {
    if width == 1 { (23, -149) } else { (52, -1074) }
}

impl Parts {
    #[inline(always)]
    pub fn of(bits: u64, width: u32, encoding: Encoding) -> Self {
        let unused = 64 - 32 * width;
        let signed = (bits << unused).cast_signed() >> unused;
        let whole = |negative, magnitude| Self { negative, magnitude, position: 0, special: 0 };
        match encoding {
            Encoding::Unsigned => return whole(false, bits),
            Encoding::Signed => return whole(signed < 0, signed.unsigned_abs()),
            Encoding::Float => {}
        }
        let (fraction_bits, negative) = (format(width).0, signed < 0);
        let top = (1 << (32 * width - 1 - fraction_bits)) - 1;
        let exponent = halves(bits >> fraction_bits)[0] & top;
        let fraction = bits & ((1 << fraction_bits) - 1);
        if exponent == top {
            let infinity = if negative { MINUS_INFINITY } else { PLUS_INFINITY };
            return Self {
                special: if fraction == 0 { infinity } else { NOT_A_NUMBER },
                ..whole(negative, 0)
            };
        }
        let magnitude = fraction | u64::from(exponent != 0) << fraction_bits;
        Self { position: exponent.max(1) - 1, ..whole(negative, magnitude) }
    }

    /// In two's complement, in units of the position `low`.
    #[inline(always)]
    pub fn term(self, low: u32) -> u128 {
        let sign = 0_u128.wrapping_sub(self.negative.into());
        // Only a zero can lie below `low`, and any shift leaves it zero.
        let signed = (u128::from(self.magnitude) ^ sign).wrapping_sub(sign);
        signed.wrapping_shl(self.position.wrapping_sub(low))
    }
}

/// Writes both halves of each float's [`Parts::term`], and says whether all are finite and lie in `span`.
#[inline(always)]
pub(super) fn terms<const WIDTH: u32>(floats: &[u64], span: Span, out: [&mut [u64]; 2]) -> bool {
    let (fraction_bits, [lows, highs]) = (format(WIDTH).0, out);
    let top = (1_u64 << (32 * WIDTH - 1 - fraction_bits)) - 1;
    let end = u64::from(span.end.saturating_sub(fraction_bits)).min(top - 1);
    let (low, mut outside) = (u64::from(span.low), 0);
    let shifts = end.saturating_sub(low);
    // This loop vectorises.
    for ((&bits, low_half), high_half) in floats.iter().zip(lows).zip(highs) {
        let exponent = bits >> fraction_bits & top;
        let magnitude = bits & ((1 << fraction_bits) - 1) | exponent.min(1) << fraction_bits;
        let shift = exponent.saturating_sub(1).wrapping_sub(low);
        outside |= if shift < shifts { 0 } else { magnitude };
        let sign = (bits << (64 - 32 * WIDTH)).cast_signed() >> 63;
        let signed = (magnitude.cast_signed() ^ sign).wrapping_sub(sign);
        let (up, down) = (signed << (shift & 63), signed >> 1 >> (!shift & 63));
        let halves = if shift < 64 { [up, down] } else { [0, up] };
        [*low_half, *high_half] = halves.map(i64::cast_unsigned);
    }
    outside == 0
}

/// Bounds on the bits of some floats of `WIDTH` words, from their exponents alone, in the form that
/// [`Span::reaching`] takes.
#[inline(always)]
pub(super) fn reach<const WIDTH: u32>(floats: &[u32]) -> [u32; 3] {
    let fraction_bits = format(WIDTH).0;
    let shift = fraction_bits % 32;
    let infinity = i32::MAX >> shift << shift;
    let (mut least, mut greatest, mut special) = (i32::MAX, 0, false);
    // This loop vectorises.
    for float in floats.chunks_exact(WIDTH as usize) {
        let high = float[float.len() - 1].cast_signed() & i32::MAX
            | i32::from(WIDTH == 2 && float[0] != 0);
        least = least.min(if high == 0 { i32::MAX } else { high });
        greatest = greatest.max(if high >= infinity { 0 } else { high });
        special |= high >= infinity;
    }
    let position = |high: i32| (high.cast_unsigned() >> shift).max(1) - 1;
    match greatest {
        0 => [0, 0, special.into()],
        _ => [!position(least), position(greatest) + fraction_bits + 1, special.into()],
    }
}

/// Adds or subtracts `magnitude << shift` in a two's-complement integer.
pub(super) fn add_term(sum: &mut [u32], mut magnitude: u128, shift: u32, negative: bool) {
    let (mut carry, sign) = (0_i128, if negative { -1 } else { 1 });
    for word in sum.iter_mut().skip(shift as usize / 32) {
        if magnitude == 0 && carry == 0 {
            break;
        }
        carry +=
            i128::from(*word) + sign * ((magnitude & 0xffff_ffff) << (shift % 32)).cast_signed();
        *word = u32::try_from(carry & 0xffff_ffff).unwrap_or_default();
        (carry, magnitude) = (carry >> 32, magnitude >> 32);
    }
}

pub(super) fn add_wide(sum: &mut [u32], other: &[u32]) {
    let mut carry = 0;
    for (word, other) in sum.iter_mut().zip(other) {
        [*word, carry] = halves(u64::from(*word) + u64::from(*other) + u64::from(carry));
    }
}

pub(super) fn is_negative(sum: &[u32]) -> bool {
    sum.last().is_some_and(|top| top >> 31 != 0)
}

/// Writes an integer in the words of `out`, and says whether it fits.
pub(super) fn narrow(sum: &[u32], signed: bool, out: &mut [u32]) -> bool {
    let fill = if is_negative(sum) { u32::MAX } else { 0 };
    out.iter_mut().enumerate().for_each(|(k, out)| *out = sum.get(k).copied().unwrap_or(fill));
    sum.iter().skip(out.len()).all(|&word| word == fill)
        && (!signed || is_negative(out) == is_negative(sum))
}

/// The bits of the float of `width` words that is nearest to `sum * 2^exponent`, ties to even.
#[inline]
fn round(sum: &[u32], exponent: i32, width: u32) -> u64 {
    // In this range the conversion is the one rounding, and the product is exact.
    if let (Ok(&words), 2, -1022..=895) = (<&[u32; 4]>::try_from(sum), width, exponent) {
        let unit = f64::from_bits(u64::from((exponent + 1023).cast_unsigned()) << 52);
        return (bytemuck::cast::<_, i128>(words) as f64 * unit).to_bits();
    }
    round_wide(sum, exponent, width)
}

fn round_wide(sum: &[u32], exponent: i32, width: u32) -> u64 {
    let Some(lowest) = sum.iter().position(|&word| word != 0) else { return 0 };
    let negative = is_negative(sum);
    let word = |k: i64| match usize::try_from(k).ok().filter(|k| (lowest..sum.len()).contains(k)) {
        Some(k) if negative => (!sum[k]).wrapping_add((k == lowest).into()),
        Some(k) => sum[k],
        None => 0,
    };
    let bits_at = |position: i64| {
        let pair = u64::from(word(position >> 5)) | u64::from(word((position >> 5) + 1)) << 32;
        pair >> (position & 31) & 0xffff_ffff
    };
    let top = (0..sum.len() as i64).rfind(|&k| word(k) != 0).unwrap_or(0);
    let end = 32 * top + i64::from(32 - word(top).leading_zeros());
    let (fraction_bits, least) = format(width);
    let dropped = (end - 1 - i64::from(fraction_bits)).max((least - exponent).into());
    let lowest_bit = 32 * lowest as i64 + i64::from(sum[lowest].trailing_zeros());
    let kept = bits_at(dropped) | bits_at(dropped + 32) << 32;
    let up = bits_at(dropped - 1) & 1 != 0 && (lowest_bit < dropped - 1 || kept & 1 != 0);
    // The leading bit adds one to the exponent, and so does a carry out of the rounding.
    let top_exponent = (1 << (32 * width - 1 - fraction_bits)) - 1;
    let biased = (dropped + i64::from(exponent - least)).unsigned_abs().min(top_exponent);
    let magnitude = (biased << fraction_bits) + kept + u64::from(up);
    magnitude.min(top_exponent << fraction_bits) | u64::from(negative) << (32 * width - 1)
}

/// The f64 nearest to the `degree`-th root, 1 or 2, of `numerator / denominator`, times `2^exponent`.
fn root_of_ratio(degree: u32, numerator: &BigInt, denominator: &BigUint, exponent: i32) -> f64 {
    // The root has more bits than an f64, and its lowest says whether anything is left over.
    let extra = 64 + u32::try_from(denominator.bits()).unwrap_or(0);
    let scaled = numerator.magnitude() << (degree * extra);
    let mut root = (&scaled / denominator).nth_root(degree);
    if root.pow(degree) * denominator != scaled {
        root.set_bit(0, true);
    }
    let mut digits = root.to_u32_digits();
    digits.push(0);
    let magnitude = f64::from_bits(round(&digits, exponent - extra.cast_signed(), 2));
    if numerator.sign() == Sign::Minus { -magnitude } else { magnitude }
}

impl Accumulator {
    /// The exponent of one unit of a sum of the values.
    pub(super) fn exponent(&self) -> i32 {
        let least = if self.encoding == Encoding::Float { format(self.width).1 } else { 0 };
        least + self.span.low.cast_signed()
    }

    /// The sum in a group's state, or what its infinities and NaNs make of it.
    fn finite<'a>(&self, state: &'a [u32]) -> Result<&'a [u32], f32> {
        let (sum, marks) = state.split_at(self.words as usize);
        match marks {
            [] | [0] => Ok(sum),
            [PLUS_INFINITY] => Err(f32::INFINITY),
            [MINUS_INFINITY] => Err(f32::NEG_INFINITY),
            _ => Err(f32::NAN),
        }
    }

    /// A group's sum as the bits of a float of `width` words.
    pub(super) fn rounded(&self, state: &[u32], width: u32) -> u64 {
        match self.finite(state) {
            Ok(sum) => round(sum, self.exponent(), width),
            Err(special) if width == 1 => special.to_bits().into(),
            Err(special) => f64::from(special).to_bits(),
        }
    }

    /// From a group's first moment.
    pub fn mean(&self, state: &[u32], count: u64) -> f64 {
        let sum = f64::from_bits(self.rounded(state, 2));
        match self.finite(state) {
            Ok(exact) if sum.is_infinite() => {
                root_of_ratio(1, &big(exact), &count.into(), self.exponent())
            }
            _ => sum / count as f64,
        }
    }

    /// The sample variance or its `root`, from a group's first moment and its second, which `squares` made.
    pub fn variance(
        &self,
        state: &[u32],
        (squares, second): (&Self, &[u32]),
        count: u64,
        root: bool,
    ) -> f64 {
        let (Ok(sum), Ok(second), 2..) = (self.finite(state), squares.finite(second), count) else {
            return f64::NAN;
        };
        let spread = big(second) * count - big(sum).pow(2);
        let (degree, exponent) = if root { (2, self.exponent()) } else { (1, 2 * self.exponent()) };
        root_of_ratio(degree, &spread, &(BigUint::from(count) * (count - 1)), exponent)
    }
}

fn big(sum: &[u32]) -> BigInt {
    BigInt::from_signed_bytes_le(
        &sum.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(),
    )
}
