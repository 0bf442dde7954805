// A tile is a block of queries against a block of points. A dispatch takes `steps` tiles for each of
// `blocks` blocks of queries, and workgroups that run together share their blocks in the cache.

// import common/grid

// The first query and the first point of a tile. Along `diagonals`, steps count from the queries' own block.
fn corner_of(tile: u32) -> vec2u {
    let block = params.first_block + tile / params.steps;
    let other = (params.diagonals * block + params.first_step + tile % params.steps) % (params.points / BLOCK);
    return BLOCK * vec2u(block, other);
}

// The first of the tiles that one workgroup sifts, and the one after its last. Their bits are in one word.
fn strip_of(id: vec3u, grid: vec3u) -> vec2u {
    let first = group_number(id, grid) * params.strip;
    return vec2u(first, min(first + params.strip, params.blocks * params.steps));
}
