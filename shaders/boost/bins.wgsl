// Finds a row's bins in a tile. No other file knows how they lie. The importer binds `params`.
//
// A plane is 16 byte columns, one vec4u a row. A tile is a sequence of slabs; a slab holds up to
// SLAB_PLANES planes, row after row, so that a gathered row wastes little of a memory transaction.

// The index of a plane's row 0, and the distance from row to row, in vec4u.
struct PlaneRows {
    first: u32,
    stride: u32,
}

// One plane of a tile that has so many `planes`.
fn plane_among(planes: u32, plane: u32) -> PlaneRows {
    let within = plane % SLAB_PLANES;
    let first = plane - within;
    return PlaneRows(first * params.tile.rows + within, min(SLAB_PLANES, planes - first));
}

fn plane_of(column: u32) -> PlaneRows {
    return plane_among(params.planes, column / PLANE_COLUMNS);
}

// The index of the vec4u that has the row's bins in this plane.
fn row_in(plane: PlaneRows, row: u32) -> u32 {
    return plane.first + row * plane.stride;
}

struct Place {
    row: u32,
    plane: u32,
}

// What lies at the index of a vec4u, in a tile that has so many `rows`.
fn place_among(rows: u32, index: u32) -> Place {
    let first = index / (SLAB_PLANES * rows) * SLAB_PLANES;
    let stride = min(SLAB_PLANES, params.planes - first);
    let within = index - first * rows;
    return Place(within / stride, first + within % stride);
}

// The index of the word that has the row's bin in a column of this plane.
fn word_in(plane: PlaneRows, row: u32, column: u32) -> u32 {
    return row_in(plane, row) * 4u + (column / 4u) % 4u;
}

fn bin_in(word: u32, column: u32) -> u32 {
    return (word >> (8u * (column % 4u))) & 0xffu;
}
