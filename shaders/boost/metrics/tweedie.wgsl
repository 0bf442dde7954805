// The Tweedie deviance. The parameter is the variance power.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    let low = subtract(1.0, params.parameter);
    let high = subtract(2.0, params.parameter);
    let power = exp_of(multiply(high, log_ratio(label, 0.0)));
    let best = select(0.0, divide(power, multiply(low, high)), label > 0.0);
    let pull = divide(multiply(label, exp_of(multiply(low, margin))), low);
    return multiply(add(subtract(best, pull), divide(exp_of(multiply(high, margin)), high)), 2.0);
}
