// Writes a split at a threshold. The importer binds `columns` and `candidates`.

// `best` is a gain's bits, and a rank that ends as `threshold_rank` makes it.
fn write_candidate(at: u32, best: vec2u, column: u32) {
    let shape = columns[column];
    let last_left = (best.y / 2u) % BINS;
    let missing_left = shape.has_missing != 0u && best.y % 2u == 0u;
    candidates[at].column = column;
    for (var word = 0u; word < BINS / 32u; word += 1u) {
        var bits = select(0u, 0xffffffffu, word < last_left / 32u);
        bits |= select(0u, 0xffffffffu >> (31u - last_left % 32u), word == last_left / 32u);
        bits |= u32(missing_left && word == shape.value_bins / 32u) << (shape.value_bins % 32u);
        candidates[at].left_bins[word] = bits;
    }
}
