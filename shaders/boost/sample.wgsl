// Draws a row for a tree. src/boost/job/sampling.rs has the same formulas. The importer binds `params`.

// import common/arithmetic
// import common/random
// import common/wide

fn uniform_of(bits: u32) -> f32 {
    return scale(f32((bits >> 8u) | 1u), -24, 254);
}

// The factor on a row's gradient and hessian; 0 if it is left out.
fn sample_factor(row: u32, gradient: f32) -> f32 {
    let global_row = add64(vec2u(params.tile.first_row_low, params.tile.first_row_high), vec2u(row, 0u));
    let bits = random_for_row(params.sampling_keys[batch_tree / 4u][batch_tree % 4u], global_row);
    var chance = params.sampling.chance;
    var factor = 1.0;
    if params.sampling.chance_per_gradient > 0.0 {
        chance = min(add(chance, multiply(abs(gradient), params.sampling.chance_per_gradient)), 1.0);
        factor = divide(1.0, chance);
    }
    if params.sampling.temperature > 0.0 {
        let draw = max(-log_of(uniform_of(mix_bits(bits))), 1e-3);
        factor = multiply(factor, exp_of(multiply(log_of(draw), params.sampling.temperature)));
    }
    return select(factor, 0.0, uniform_of(bits) >= chance);
}
