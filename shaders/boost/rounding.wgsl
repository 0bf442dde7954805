// Rounds a float to whole steps, up with a chance equal to the fraction.

// import common/float_bits
// import common/wide

// `noise` is 16 random bits. The choice of the step keeps the result below 2^62.
fn in_steps(value: f32, step: i32, noise: u32) -> vec2u {
    let mantissa = mantissa_of(value);
    let shift = i32(exponent_of(value)) - MANTISSA_BIAS - step;
    var magnitude = vec2u();
    if shift >= 32 {
        magnitude.y = mantissa << u32(shift - 32);
    } else if shift > 0 {
        magnitude = vec2u(mantissa << u32(shift), mantissa >> u32(32 - shift));
    } else if shift >= -16 {
        let dropped = u32(-shift);
        let fraction = (mantissa << (16u - dropped)) & 0xffffu;
        magnitude.x = (mantissa >> dropped) + ((fraction + noise) >> 16u);
    } else {
        magnitude.x = ((mantissa >> min(u32(-shift - 16), 31u)) + noise) >> 16u;
    }
    return select(magnitude, negate64(magnitude), is_negative(value));
}

// The bits of the float that is exactly so many steps. If any bits are dropped they are at most 2^23.
fn on_step(value: f32, step: i32, noise: u32) -> u32 {
    let bits = bitcast<u32>(value);
    if i32(exponent_of(value)) - MANTISSA_BIAS >= step {
        return bits;
    }
    let magnitude = in_steps(bitcast<f32>(bits & 0x7fffffffu), step, noise).x;
    let scaled = bitcast<u32>(f32(magnitude)) + (bitcast<u32>(step) << 23u);
    return select((bits & 0x80000000u) | scaled, 0u, magnitude == 0u);
}
