// The derivatives of pseudo-Huber loss. The parameter is the error at which it turns.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    let scaled = clamp((margin - label) / params.parameter, -1e18, 1e18);
    return vec2f(scaled * params.parameter, 1.0) * inverseSqrt(1.0 + scaled * scaled);
}
