// The derivatives of logistic loss, for any label from 0 to 1.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    // The two probabilities are found apart, since 1 - p loses the smaller one.
    let odds = exp_of(-abs(margin));
    let larger = divide(1.0, add(odds, 1.0));
    let smaller = multiply(odds, larger);
    let p = select(vec2f(smaller, larger), vec2f(larger, smaller), margin >= 0.0);
    let gradient = subtract(multiply(subtract(1.0, label), p.x), multiply(label, p.y));
    return vec2f(gradient, max(multiply(larger, smaller), params.min_hessian));
}
