// The terms of NDCG. src/boost/loss/rank.rs has the same formulas. The importer binds `queries`.
//
// A row's word in `queries` has its index in its query in the low half, and the query's length in
// the high half. Its word of ranks has its rank by margin low, and by label high.

// import boost/rows

fn query_of(row: u32) -> Span {
    let start = row - (queries[row] & 0xffffu);
    return Span(start, start + min(queries[row] >> 16u, MAX_QUERY_ROWS));
}

fn relevance_gain(relevance: f32) -> f32 {
    return exp2(relevance) - 1.0;
}

fn discount(rank: u32) -> f32 {
    return 1.0 / log2(f32(rank + 2u));
}
