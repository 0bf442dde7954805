// A route is all that a row needs of its node, in one load: the left child, or 0 in a leaf; the tree's
// column; the table's column; and a test. The importer binds `routes`. gpu/routes.rs makes the same.
//
// The low half of a test says how many of the first bins go left, and its high half names one more
// that does. If the split is no such threshold, the test is BY_SET.

// import boost/batch

// Each tree's routes lie together, since neighbouring rows read many of them at once.
fn own_routes() -> u32 {
    return own_start(arrayLength(&routes) / batch_trees);
}

fn test_of(left_bins: array<u32, BINS / 32u>) -> u32 {
    var first_bins = 0u;
    var others = 0u;
    var other = BINS;
    for (var word = 0u; word < BINS / 32u; word += 1u) {
        var bits = left_bins[word];
        if first_bins == 32u * word {
            first_bins += countTrailingZeros(~bits);
            bits &= bits + 1u;
        }
        others += countOneBits(bits);
        other = select(32u * word + countTrailingZeros(bits), other, bits == 0u);
    }
    return select(first_bins | (other << 16u), BY_SET, others > 1u);
}
