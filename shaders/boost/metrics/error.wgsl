// The absolute error, which the loss kernel squares for the RMSE.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    return abs(subtract(predicted(margin), label));
}
