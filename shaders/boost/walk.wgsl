// Tests one row's codes at one split. The importer binds `page`, which
// src/boost/predict/forest.rs describes.

// `word` is the row's word number node.y / 2.
fn goes_right(node: vec4u, word: u32) -> bool {
    let code = (word >> (16u * (node.y % 2u))) & 0xffffu;
    var right = code > node.z;
    if (node.w & CATEGORICAL) != 0u {
        right = code < (node.w >> 16u) && ((page[node.z + code / 128u][(code / 32u) % 4u] >> (code % 32u)) & 1u) != 0u;
    }
    return select(right, (node.w & MISSING_RIGHT) != 0u, code == MISSING_CODE);
}
