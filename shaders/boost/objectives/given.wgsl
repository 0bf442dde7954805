// The derivatives that the host, lambdas.wgsl or a sketch has left in the gradients' buffer.

fn derivatives(row: u32, margin: f32, label: f32) -> vec2f {
    return vec2f(flushed(gradients[row].x), flushed(gradients[row].y));
}
