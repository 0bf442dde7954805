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
    return quantize_pair(row, gradients[own_start(params.tile.rows) + row]);
}

fn quantize_pair(row: u32, pair: vec2f) -> vec4u {
    let noise = noise_of(row);
    return vec4u(
        in_steps(pair.x, steps[batch_tree].gradient_step, noise >> 16u),
        in_steps(pair.y, steps[batch_tree].hessian_step, noise & 0xffffu),
    );
}

// Both in one word, the gradient in the upper half, or ESCAPE if either needs more bits.
fn pack_pair(pair: vec4u) -> u32 {
    let limits = vec2u(params.rounding.gradient_limit, params.rounding.hessian_limit);
    let gradient = add64(pair.xy, vec2u(limits.x, 0u));
    let hessian = add64(pair.zw, vec2u(limits.y, 0u));
    let fits = (gradient.y | hessian.y) == 0u && all(vec2u(gradient.x, hessian.x) <= 2u * limits);
    return select(ESCAPE, (pair.x << 16u) | (pair.z & 0xffffu), fits);
}
