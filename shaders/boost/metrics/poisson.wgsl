// The Poisson deviance.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    return multiply(add(multiply(label, log_ratio(label, margin)), subtract(predicted(margin), label)), 2.0);
}
