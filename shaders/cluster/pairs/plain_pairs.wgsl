// Which of a tile's pairs an invocation of `sift` has: every sixteenth query, with two runs of four points.

fn pair_at(thread: u32, bit: u32) -> vec2u {
    return vec2u(thread / 16u + 16u * (bit / 8u), 4u * (thread % 16u) + 64u * (bit / 4u % 2u) + bit % 4u);
}
