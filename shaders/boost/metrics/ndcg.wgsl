// A query's NDCG, which its first row has as its term. The parameter is the rows that count.

// import boost/query

fn term(row: u32, margin: f32, label: f32) -> f32 {
    let query = query_of(row);
    if row != query.start {
        return 0.0;
    }
    var sums = vec2f();
    for (var other = row; other < query.end; other += 1u) {
        let ranks = vec2u(normalizers[other] & 0xffffu, normalizers[other] >> 16u);
        let discounts = vec2f(discount(ranks.x), discount(ranks.y));
        sums += relevance_gain(labels[other]) * select(vec2f(), discounts, vec2f(ranks) < vec2f(params.parameter));
    }
    return select(1.0, sums.x / max(sums.y, 1e-30), sums.y > 0.0);
}
