// What Borůvka's rounds know. All lengths are bits, which order as the floats do.
//
// A point's edge is the least that it knows out of its component: a weight, a distance, the other point, and
// whether its list still leads outside. No unknown edge is shorter than its floor, which is a weight and a
// distance, and one as long as the floor leads to a later row. A component's best is a weight, a distance and two rows.

fn is_shorter(a: vec2u, b: vec2u) -> bool {
    return a.x < b.x || (a.x == b.x && a.y < b.y);
}

// What orders the edges of all points.
fn key_of(point: u32, edge: vec4u) -> vec4u {
    let rows = vec2u(marks[point].row, marks[edge.z].row);
    return vec4u(edge.xy, min(rows.x, rows.y), max(rows.x, rows.y));
}
