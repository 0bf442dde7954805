// Shares a tile's rows out: a workgroup of THREADS takes params.tile.rows_per_group of them, which is at
// most MAX_ROWS_PER_GROUP. The importer binds `params`.

// import common/grid

struct Span {
    start: u32,
    end: u32,
}

fn rows_of_group(id: vec3u, grid: vec3u) -> Span {
    let start = min(group_number(id, grid) * params.tile.rows_per_group, params.tile.rows);
    return Span(start, min(start + params.tile.rows_per_group, params.tile.rows));
}
