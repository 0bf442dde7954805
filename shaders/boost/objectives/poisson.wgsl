// The derivatives of the Poisson deviance.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    return vec2f(exp(margin) - label, exp(margin) * params.poisson_caution);
}
