// Tests one row's codes at one split. The importer binds `params`, `codes`, and `page`, which
// src/boost/predict/forest.rs describes.
//
// With STAGED_WORDS an invocation first copies its row to workgroup memory, where each lane has a bank of its
// own whichever code it wants. No invocation reads another's row, so there is no barrier.

var<workgroup> staged: array<u32, max(STAGED_WORDS * THREADS, 1u)>;

fn stage_row(row: u32) {
    for (var word = 0u; word < min(params.words_per_row, STAGED_WORDS); word += 1u) {
        staged[word * THREADS + row % THREADS] = codes[row * params.words_per_row + word];
    }
}

fn word_of(row: u32, word: u32) -> u32 {
    if STAGED_WORDS != 0u {
        return staged[word * THREADS + row % THREADS];
    }
    return codes[row * params.words_per_row + word];
}

// `word` is the row's word number node.y / 2.
fn goes_right(node: vec4u, word: u32) -> bool {
    let code = (word >> (16u * (node.y % 2u))) & 0xffffu;
    var right = code > node.z;
    if (node.w & CATEGORICAL) != 0u {
        right = code < (node.w >> 16u) && ((page[node.z + code / 128u][(code / 32u) % 4u] >> (code % 32u)) & 1u) != 0u;
    }
    return select(right, (node.w & MISSING_RIGHT) != 0u, code == MISSING_CODE);
}
