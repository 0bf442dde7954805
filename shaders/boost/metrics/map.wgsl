// A query's average precision, which its first row has as its term. The parameter is the rows that count, or 0 for all.

// import boost/query_weight

fn term(row: u32, margin: f32, label: f32) -> f32 {
    let query = query_of(row);
    if row != query.start {
        return 0.0;
    }
    let top = select(params.parameter, f32(MAX_QUERY_ROWS), params.parameter == 0.0);
    var found = 0.0;
    var sum = 0.0;
    for (var at = row; at < query.end; at += 1u) {
        if normalizers[ranked(GAINS, at)] > 0.0 {
            found = add(found, 1.0);
            sum = select(sum, add(sum, divide(found, f32(at - row + 1u))), f32(at - row) < top);
        }
    }
    return weighed(query, select(1.0, divide(sum, clamp(found, 1.0, top)), found > 0.0));
}
