// The derivatives of pinball loss. The parameter is the quantile.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    let sides = vec2f(f32(margin > label), f32(margin < label));
    return vec2f(sides.x * (1.0 - params.parameter) - sides.y * params.parameter, 1.0);
}
