// The derivatives of pinball loss. The parameter is the quantile.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    let below = select(0.0, -params.parameter, margin < label);
    return vec2f(select(below, subtract(1.0, params.parameter), margin > label), 1.0);
}
