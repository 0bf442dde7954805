// Points lie in leaves of LEAF, and a leaf holds all its first coordinates, then all its second.

// Where a point's first coordinate is. The next is LEAF further.
fn start_of(point: u32) -> u32 {
    return point / LEAF * (LEAF * DIMS) + point % LEAF;
}
