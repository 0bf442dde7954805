// The derivatives of pseudo-Huber loss. The parameter is the error at which it turns.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    let scaled = clamp(divide(subtract(margin, label), params.parameter), -1e18, 1e18);
    let hessian = divide(1.0, root(add(multiply(scaled, scaled), 1.0)));
    return vec2f(multiply(multiply(scaled, hessian), params.parameter), hessian);
}
