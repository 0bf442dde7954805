// The pinball loss. The parameter is the quantile.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    let error = predicted(margin) - label;
    return max(error * (1.0 - params.parameter), -error * params.parameter);
}
