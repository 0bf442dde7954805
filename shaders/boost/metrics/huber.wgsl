// The pseudo-Huber loss. The parameter is the error at which it turns.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    let error = abs(predicted(margin) - label);
    let scaled = min(error / params.parameter, 1e18);
    return error * (params.parameter * (scaled / (1.0 + sqrt(1.0 + scaled * scaled))));
}
