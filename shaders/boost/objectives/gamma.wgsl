// The derivatives of the gamma deviance.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    let ratio = multiply(label, exp_of(-margin));
    return vec2f(subtract(1.0, ratio), multiply(add(ratio, 1.0), 0.5));
}
