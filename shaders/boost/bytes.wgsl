// Four words as a square of bytes.

// Word i of the result has byte i of each word.
fn transposed(words: vec4u) -> vec4u {
    let shifts = vec4u(0u, 8u, 16u, 24u);
    let mask = vec4u(0xffu);
    let low = ((vec4u(words.x) >> shifts) & mask) | (((vec4u(words.y) >> shifts) & mask) << vec4u(8u));
    return low | (((vec4u(words.z) >> shifts) & mask) << vec4u(16u)) | ((vec4u(words.w) >> shifts) << vec4u(24u));
}
