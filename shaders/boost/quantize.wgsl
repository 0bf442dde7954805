// Rounds a row's gradient and hessian to whole steps, by the random bits of its number.
// It is all integer work, so every kernel, and src/boost/loss/quantize.rs, gets the same result.
// The importer binds `params`, `gradients` and `steps`.

// import boost/batch
// import boost/rounding
// import common/random
// import common/wide

fn noise_of(row: u32) -> u32 {
    let global_row = add64(vec2u(params.tile.first_row_low, params.tile.first_row_high), vec2u(row, 0u));
    return random_for_row(steps[batch_tree].key, global_row);
}

// The bits of two floats that any noise rounds to this row's steps, so that they need no number.
fn rounded(row: u32) -> vec2u {
    let noise = noise_of(row);
    let pair = gradients[row];
    return vec2u(
        on_step(pair.x, steps[batch_tree].gradient_step, noise >> 16u),
        on_step(pair.y, steps[batch_tree].hessian_step, noise & 0xffffu),
    );
}

// The gradient in xy and the hessian in zw, 64 bits each.
fn quantize(row: u32) -> vec4u {
    let pair = gradients[own_start(params.tile.rows) + row];
    let noise = noise_of(row);
    return vec4u(
        in_steps(pair.x, steps[batch_tree].gradient_step, noise >> 16u),
        in_steps(pair.y, steps[batch_tree].hessian_step, noise & 0xffffu),
    );
}

// The magnitude of `in_steps` if that is below 2^15, and else at least 2^15. It takes far fewer instructions.
fn few_steps(value: f32, step: i32, noise: u32) -> u32 {
    let mantissa = mantissa_of(value);
    let dropped = MANTISSA_BIAS - 9 + step - i32(exponent_of(value));
    let fixed = (mantissa << 7u) >> u32(clamp(dropped, 0, 31));
    return select((fixed + noise) >> 16u, mantissa, dropped < 0);
}

// Both of `quantize` in one word, the gradient in the upper half, or ESCAPE if either needs more bits.
fn pack_pair(row: u32, pair: vec2f) -> u32 {
    let noise = noise_of(row);
    let magnitudes = vec2u(
        few_steps(pair.x, steps[batch_tree].gradient_step, noise >> 16u),
        few_steps(pair.y, steps[batch_tree].hessian_step, noise & 0xffffu),
    );
    let terms = select(magnitudes, vec2u() - magnitudes, bitcast<vec2i>(pair) < vec2i());
    let fits = all(magnitudes <= vec2u(params.rounding.gradient_limit, params.rounding.hessian_limit));
    return select(ESCAPE, (terms.x << 16u) | (terms.y & 0xffffu), fits);
}
