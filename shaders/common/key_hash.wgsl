// The hash of a key of WIDTH words. It is a bijection of the first word, given the others, so a table
// can store it in that word's place. src/primitives/key_hash.rs computes the same bits.
//
// The importer binds `keys`, and has a seed in its parameters.

// import common/random
// import common/wide

struct KeyHash {
    // Of all words.
    whole: u32,
    // Of all but the first.
    rest: u32,
}

fn hash_of_row(row: u32) -> KeyHash {
    var rest = params.seed;
    for (var k = 1u; k < WIDTH; k += 1u) {
        rest = mix_bits(rest ^ keys[row * WIDTH + k]);
    }
    return KeyHash(mix_bits(keys[row * WIDTH] ^ rest), rest);
}
