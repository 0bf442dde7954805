// The pseudo-Huber loss. The parameter is the error at which it turns.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    let error = abs(subtract(predicted(margin), label));
    let scaled = min(divide(error, params.parameter), 1e18);
    let share = divide(scaled, add(root(add(multiply(scaled, scaled), 1.0)), 1.0));
    return multiply(error, multiply(share, params.parameter));
}
