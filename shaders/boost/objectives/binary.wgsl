// The derivatives of logistic loss.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    // The two probabilities are found apart, since 1 - p loses the smaller one.
    let odds = exp_of(-abs(margin));
    let larger = divide(1.0, add(odds, 1.0));
    let smaller = multiply(odds, larger);
    let wrong = select(larger, smaller, (margin >= 0.0) == (label == 1.0));
    return vec2f(select(wrong, -wrong, label == 1.0), max(multiply(larger, smaller), params.min_hessian));
}
