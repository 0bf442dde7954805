// 1 if the row's class has the highest margin. The first of equals wins.

fn term(row: u32, margin: f32, label: f32) -> f32 {
    if params.outputs == 1u {
        return f32((margin > 0.0) == (label > 0.5));
    }
    let own = flushed(margins[u32(label) * params.tile.rows + row]);
    var ahead = 0u;
    for (var output = 0u; output < params.outputs; output += 1u) {
        let other = flushed(margins[output * params.tile.rows + row]);
        ahead += u32(!(own > other || (own == other && output >= u32(label))));
    }
    return f32(ahead == 0u);
}
