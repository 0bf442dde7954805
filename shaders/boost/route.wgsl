// Sends a row down one split. The importer binds `nodes`, and `bins` as words.

// import boost/bins

// The child of `node` that the row belongs to, or `node` itself if it is a leaf.
fn route(row: u32, node: u32) -> u32 {
    let left = nodes[node].left;
    if left == 0u {
        return node;
    }
    let column = nodes[node].column;
    let plane = plane_layout(column / PLANE_COLUMNS);
    let word = bins[(plane.x + row * plane.y) * 4u + (column / 4u) % 4u];
    let bin = (word >> (8u * (column % 4u))) & 0xffu;
    return left + 1u - ((nodes[node].left_bins[bin / 32u] >> (bin % 32u)) & 1u);
}
