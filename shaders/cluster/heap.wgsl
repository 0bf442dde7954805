// The k best points of each lane so far, as a binary heap with the worst on top. The importer binds
// `heaps`, where one level of all lanes is contiguous.
//
// An entry is (weight, distance, row, point). Floats that are not negative order as their bits do.

fn precedes(a: vec4u, b: vec4u) -> bool {
    return a.x < b.x || (a.x == b.x && (a.y < b.y || (a.y == b.y && a.z < b.z)));
}

// Puts `entry` in place of the top of a heap of `len`, and returns the new top.
fn replace_worst(lane: u32, entry: vec4u, len: u32) -> vec4u {
    var at = 0u;
    var top = entry;
    for (var level = 0u; level < 32u; level += 1u) {
        let left = 2u * at + 1u;
        if left >= len {
            break;
        }
        let right = min(left + 1u, len - 1u);
        let a = heaps[left * params.lanes + lane];
        let b = heaps[right * params.lanes + lane];
        let worse = select(a, b, precedes(a, b));
        if !precedes(entry, worse) {
            break;
        }
        heaps[at * params.lanes + lane] = worse;
        top = select(top, worse, at == 0u);
        at = select(left, right, precedes(a, b));
    }
    heaps[at * params.lanes + lane] = entry;
    return top;
}
