// A query's NDCG, which its first row has as its term. The parameter is the rows that count.

// import boost/query_weight

fn term(row: u32, margin: f32, label: f32) -> f32 {
    let query = query_of(row);
    if row != query.start {
        return 0.0;
    }
    let end = row + u32(min(f32(query.end - row), params.parameter));
    var found = 0.0;
    var ideal = 0.0;
    for (var at = row; at < end; at += 1u) {
        found = add(found, multiply(normalizers[ranked(GAINS, at)], normalizers[ranked(DISCOUNTS, at)]));
        ideal = add(ideal, normalizers[ranked(IDEAL_TERMS, at)]);
    }
    return weighed(query, select(1.0, divide(found, max(ideal, 1e-30)), ideal > 0.0));
}
