// The derivatives of softmax cross-entropy, for one class.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    let p = exp(min(margin - normalizers[row], 0.0));
    let factor = f32(params.outputs) / f32(params.outputs - 1u);
    return vec2f(p - f32(u32(label) == params.output), max(factor * p * (1.0 - p), params.min_hessian));
}
