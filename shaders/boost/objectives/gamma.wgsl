// The derivatives of the gamma deviance.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    let ratio = label * exp(-margin);
    return vec2f(1.0 - ratio, (1.0 + ratio) / 2.0);
}
