// The derivatives of absolute error.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    return vec2f(f32(margin > label) - f32(margin < label), 1.0);
}
