// The derivatives of the Tweedie deviance. The parameter is the variance power.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    let powers = vec2f(1.0, 2.0) - params.parameter;
    let terms = vec2f(label, 1.0) * exp(powers * margin);
    return vec2f(terms.y - terms.x, powers.y * terms.y - powers.x * terms.x);
}
