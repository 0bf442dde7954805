// The Tweedie deviance. The parameter is the variance power.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    let low = 1.0 - params.parameter;
    let high = 2.0 - params.parameter;
    let best = select(0.0, exp(high * log_of(label)) / (low * high), label > 0.0);
    return 2.0 * (best - label * exp(low * margin) / low + exp(high * margin) / high);
}
