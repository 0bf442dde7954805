// Finds a row's bins in a tile. The importer binds `params`.
//
// A plane is 16 byte columns, one vec4u a row. A tile is a sequence of slabs; a slab holds up to
// SLAB_PLANES planes, row after row, so that a gathered row wastes little of a memory transaction.

// The place of a plane's row 0, and the distance from row to row, in vec4u.
fn layout_among(planes: u32, plane: u32) -> vec2u {
    let within = plane % SLAB_PLANES;
    let first = plane - within;
    return vec2u(first * params.rows + within, min(SLAB_PLANES, planes - first));
}

fn plane_layout(plane: u32) -> vec2u {
    return layout_among(params.planes, plane);
}
