// The Poisson deviance.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    return 2.0 * (label * (log_of(label) - margin) + (predicted(margin) - label));
}
