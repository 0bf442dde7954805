// The derivatives of the Poisson deviance.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    let mean = exp_of(margin);
    return vec2f(subtract(mean, label), multiply(mean, params.poisson_caution));
}
