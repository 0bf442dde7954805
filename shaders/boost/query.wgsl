// The rows of a query, and their ranking. The importer binds `queries`.
//
// A row's word in `queries` has its index in its query in the low half, and the query's length in
// the high half. A tile's rankings are five lists of a float for each row. Within a query
// the ideal terms are in the order of the labels, and the others in that of the margins.

// import boost/rows

// A row's index in its query, its gain, and the discount of its rank.
const INDICES = 0u;
const GAINS = 1u;
const DISCOUNTS = 2u;
// Gains times discounts.
const IDEAL_TERMS = 3u;
// Scratch of lambdas.wgsl: the sum of the pulls between a rank and the later ones.
const PULLS = 4u;

fn query_of(row: u32) -> Span {
    let start = row - (queries[row] & 0xffffu);
    return Span(start, start + min(queries[row] >> 16u, MAX_QUERY_ROWS));
}

// `at` is the query's start plus a rank.
fn ranked(part: u32, at: u32) -> u32 {
    return part * params.tile.rows + at;
}
