// Which of a tile's pairs an invocation of `sift_matrices` has. A subgroup of 32 has 32 queries and 64
// points, of which a lane has every eighth query, with four runs of four points.

fn pair_at(thread: u32, bit: u32) -> vec2u {
    let query = 32u * (thread / 64u) + 8u * (bit / 16u) + thread % 32u / 4u;
    return vec2u(query, 64u * (thread / 32u % 2u) + 16u * (bit / 4u % 4u) + 4u * (thread % 4u) + bit % 4u);
}
