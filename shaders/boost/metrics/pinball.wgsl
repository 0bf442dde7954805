// The pinball loss. The parameter is the quantile.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    let error = subtract(predicted(margin), label);
    return max(multiply(error, subtract(1.0, params.parameter)), multiply(-error, params.parameter));
}
