// A raw distance that is a sum of squares. src/cluster/distance.rs has the same term.

fn term(gap: f32) -> f32 {
    return gap * gap;
}

fn four_terms(gaps: vec4f) -> vec4f {
    return gaps * gaps;
}

// Adds one dimension to the filter's scores of a query and four points.
fn add_column(scores: vec4f, query: f32, point: vec4f) -> vec4f {
    return fma(vec4f(query), point, scores);
}

// What a unit of raw distance can take from a score.
const SCORE_PER_RAW = 0.5;
