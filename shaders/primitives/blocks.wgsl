// The rows that one workgroup of a partitioning has. The importer binds `blocks`.

struct Block {
    first: u32,
    rows: u32,
    // The number of its first partition.
    base: u32,
}

// When partitions are refined, no block has rows of two, and the host lists the blocks.
fn block_at(number: u32) -> Block {
    if params.refines == 0u {
        return Block(number * BLOCK, min(BLOCK, params.rows - number * BLOCK), 0u);
    }
    let rest = blocks[2u * number + 1u];
    return Block(blocks[2u * number], rest & 0xffffu, (rest >> 16u) * params.digits);
}
