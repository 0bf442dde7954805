// The derivatives of softmax cross-entropy, for one class.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    let p = exp_of(min(subtract(margin, normalizers[row]), 0.0));
    let factor = divide(f32(params.outputs), f32(params.outputs - 1u));
    let hessian = multiply(multiply(factor, p), subtract(1.0, p));
    return vec2f(subtract(p, f32(u32(label) == params.output + batch_tree)), max(hessian, params.min_hessian));
}
