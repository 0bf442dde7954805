// A raw distance is one sum, in the order of the dimensions, with every step rounded.
// So all kernels and the host get the same bits. The importer has `zero` in its parameters, which keeps a
// compiler from fusing or reordering the steps. A file of norms/ defines the terms.

fn apart(values: vec4f) -> vec4f {
    return bitcast<vec4f>(bitcast<vec4u>(values) ^ vec4u(params.zero));
}

fn plus(sum: f32, term: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(sum + term) ^ params.zero);
}

fn add_term(sum: f32, gap: f32) -> f32 {
    return plus(sum, apart(vec4f(term(apart(vec4f(gap)).x))).x);
}

fn add_terms(sum: f32, gaps: vec4f) -> f32 {
    let terms = apart(four_terms(apart(gaps)));
    return plus(plus(plus(plus(sum, terms.x), terms.y), terms.z), terms.w);
}

// With a plain zero, a compiler drops the first sum, cancels the two steps around it, and fuses the next.
fn empty_sum() -> f32 {
    return bitcast<f32>(params.zero);
}
