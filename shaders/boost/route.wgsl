// Sends a row down one split. The importer binds `nodes`, and `bins` as words.

// import boost/bins

// The child of `node` that the row belongs to, or `node` itself if it is a leaf. The flag
// LEFT_OUT stays as it is. With it a row is in no pass's nodes, and so in no histogram.
fn route(row: u32, flagged: u32) -> u32 {
    let node = flagged & ~LEFT_OUT;
    let left = nodes[node].left;
    if left == 0u {
        return flagged;
    }
    let column = nodes[node].column;
    let bin = bin_in(bins[word_in(plane_of(column), row, column)], column);
    return (flagged & LEFT_OUT) + left + 1u - ((nodes[node].left_bins[bin / 32u] >> (bin % 32u)) & 1u);
}
