// Finds a row's bins in pinned memory. The importer binds `params`.
//
// There a row lies whole and without padding, since the bus carries short runs of bytes badly.
// An invocation moves one word.

// import boost/bins
// import common/grid

struct RowWord {
    row: u32,
    word: u32,
}

fn word_of_invocation(id: vec3u, grid: vec3u, thread: u32) -> RowWord {
    let index = group_number(id, grid) * THREADS + thread;
    return RowWord(index / params.row_words, index % params.row_words);
}

fn in_pinned(row: u32, word: u32) -> u32 {
    return params.first_word + row * params.row_words + word;
}

fn in_tile(at: RowWord) -> u32 {
    return word_in(plane_of(4u * at.word), at.row, 4u * at.word);
}
