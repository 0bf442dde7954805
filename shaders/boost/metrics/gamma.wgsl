// The gamma deviance.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    return 2.0 * (label / predicted(margin) - 1.0 - (log_of(label) - margin));
}
