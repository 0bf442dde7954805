// Moves some rows down the splits of a growing tree, step by step together so that their loads overlap.
// The importer binds `params`, `routes`, `nodes`, `row_nodes`, and `bins` as words.
//
// If params.column_words is not 0, the bins are the table's by columns, each of so many words.

// import boost/bins
// import boost/routes

const ROWS_AT_ONCE = 4u;

// An invocation's rows from `first` are THREADS apart. Those from `end` on repeat the last row.
fn rows_from(first: u32, end: u32) -> vec4u {
    return min(first + vec4u(0u, 1u, 2u, 3u) * THREADS, vec4u(end - 1u));
}

fn nodes_of(rows: vec4u) -> vec4u {
    let at = own_start(params.tile.rows) + rows;
    return vec4u(row_nodes[at.x], row_nodes[at.y], row_nodes[at.z], row_nodes[at.w]);
}

fn bin_for(row: u32, route: vec4u) -> u32 {
    let by_columns = params.column_words != 0u;
    let at = select(word_in(plane_of(route.y), row, route.y), route.z * params.column_words + row / 4u, by_columns);
    return bin_in(bins[select(at, 0u, route.x == 0u)], select(route.y, row, by_columns));
}

// The flag LEFT_OUT stays as it is. With it a row is in no pass's nodes, and so in no histogram.
fn child_of(flagged: u32, route: vec4u, bin: u32) -> u32 {
    var goes_left = bin < (route.w & 0xffffu) || bin == route.w >> 16u;
    if route.w == BY_SET {
        goes_left = ((nodes[own(flagged & ~LEFT_OUT)].left_bins[bin / 32u] >> (bin % 32u)) & 1u) != 0u;
    }
    return select((flagged & LEFT_OUT) + route.x + u32(!goes_left), flagged, route.x == 0u);
}

// The child that each row belongs to, or its node itself if that is a leaf.
fn descend(rows: vec4u, flagged: vec4u) -> vec4u {
    let at = own_routes() + (flagged & vec4u(~LEFT_OUT));
    let a = routes[at.x];
    let b = routes[at.y];
    let c = routes[at.z];
    let d = routes[at.w];
    let found = vec4u(bin_for(rows.x, a), bin_for(rows.y, b), bin_for(rows.z, c), bin_for(rows.w, d));
    return vec4u(
        child_of(flagged.x, a, found.x),
        child_of(flagged.y, b, found.y),
        child_of(flagged.z, c, found.z),
        child_of(flagged.w, d, found.w),
    );
}
