// The derivatives of squared error.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    return vec2f(subtract(margin, label), 1.0);
}
