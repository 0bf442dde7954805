// The gamma deviance.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    return multiply(subtract(subtract(divide(label, predicted(margin)), 1.0), log_ratio(label, margin)), 2.0);
}
