// A query weighs the mean of its rows' weights, where the loss kernel takes that of its first row.

// import boost/query

fn weighed(query: Span, term: f32) -> f32 {
    if params.weighted == 0u || flushed(weights[query.start]) == 0.0 {
        return term;
    }
    var sum = 0.0;
    for (var row = query.start; row < query.end; row += 1u) {
        sum = add(sum, divide(flushed(weights[row]), flushed(weights[query.start])));
    }
    return multiply(term, divide(sum, f32(query.end - query.start)));
}
