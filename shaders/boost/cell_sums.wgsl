// Reads a histogram cell. The importer binds `cells`.

// import boost/cells
// import boost/gain

fn load_steps(at: u32) -> vec4u {
    let high = at + HIGH_WORD;
    return vec4u(cells[at], cells[high], cells[at + HESSIAN], cells[high + HESSIAN]);
}

fn load_count(at: u32) -> vec2u {
    return vec2u(cells[at + COUNT], cells[at + COUNT + HESSIAN]);
}

// A bin's count is cut off at params.range.min_rows, which keeps the sum of all within 32 bits.
fn cut_off(count: vec2u) -> u32 {
    return select(min(count.x, params.range.min_rows), params.range.min_rows, count.y != 0u);
}

fn load_cell(at: u32) -> Sums {
    if counts_rows() {
        return Sums(load_steps(at), cut_off(load_count(at)));
    }
    return Sums(load_steps(at), 0u);
}
