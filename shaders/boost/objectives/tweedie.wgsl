// The derivatives of the Tweedie deviance. The parameter is the variance power.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    let low = subtract(1.0, params.parameter);
    let high = subtract(2.0, params.parameter);
    let pull = multiply(label, exp_of(multiply(low, margin)));
    let push = exp_of(multiply(high, margin));
    return vec2f(subtract(push, pull), subtract(multiply(high, push), multiply(low, pull)));
}
