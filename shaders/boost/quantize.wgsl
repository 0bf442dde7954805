// Rounds a row's gradient and hessian to whole steps, up with a chance equal to the fraction.
// It is all integer work, so every kernel, and src/boost/quantize.rs, gets the same result.
// The importer binds `params`, `gradients` and `steps`.

// import common/float_bits
// import common/random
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

// The gradient in xy and the hessian in zw, 64 bits each.
fn quantize(row: u32) -> vec4u {
    let global_row = add64(vec2u(params.first_row_low, params.first_row_high), vec2u(row, 0u));
    let noise = random_for_row(params.random_key, global_row);
    let pair = gradients[row];
    return vec4u(
        in_steps(pair.x, steps.gradient_step, noise >> 16u),
        in_steps(pair.y, steps.hessian_step, noise & 0xffffu),
    );
}

// Both in one word, the gradient in the upper half, or ESCAPE if either needs more bits.
fn pack_pair(pair: vec4u) -> u32 {
    let limits = vec2u(params.gradient_limit, params.hessian_limit);
    let gradient = add64(pair.xy, vec2u(limits.x, 0u));
    let hessian = add64(pair.zw, vec2u(limits.y, 0u));
    let fits = (gradient.y | hessian.y) == 0u && all(vec2u(gradient.x, hessian.x) <= 2u * limits);
    return select(ESCAPE, (pair.x << 16u) | (pair.z & 0xffffu), fits);
}
