// Reads a block of a sparse table's entries, as src/boost/gpu/blocks.rs lays it out, and the records of
// their rows. The importer binds `params`, `block` and `steps`.

// import boost/records
// import boost/rounding
// import common/wide

fn first_piece_of(group: u32) -> u32 {
    return block[group];
}

fn column_of(piece: u32) -> u32 {
    return block[params.groups + 1u + 2u * piece];
}

// The word of its first entry. The next piece's is its end.
fn start_of(piece: u32) -> u32 {
    return block[params.groups + 2u + 2u * piece];
}

fn row_of(entry: u32) -> u32 {
    return entry >> 8u;
}

fn bin_of(entry: u32) -> u32 {
    return entry & 0xffu;
}

fn unpacked(packed: u32) -> vec2i {
    return vec2i(bitcast<i32>(packed), bitcast<i32>(packed << 16u)) >> vec2u(16u);
}

// The gradient in xy and the hessian in zw, 64 bits each.
fn pair_of(record: vec4u) -> vec4u {
    if record.y == ESCAPE {
        let pair = bitcast<vec2f>(record.zw);
        return vec4u(in_steps(pair.x, steps[0].gradient_step, 0u), in_steps(pair.y, steps[0].hessian_step, 0u));
    }
    let pair = unpacked(record.y);
    return vec4u(widen(pair.x), widen(pair.y));
}
