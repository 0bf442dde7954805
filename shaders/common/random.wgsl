// Random bits as a hash of a key and a global row number. src/random.rs computes the same bits.

fn mix_bits(value: u32) -> u32 {
    let a = (value ^ (value >> 16u)) * 0x85ebca6bu;
    let b = (a ^ (a >> 13u)) * 0xc2b2ae35u;
    return b ^ (b >> 16u);
}

fn random_for_row(key: u32, row: vec2u) -> u32 {
    return mix_bits((mix_bits(row.x ^ key) + row.y) ^ key);
}
