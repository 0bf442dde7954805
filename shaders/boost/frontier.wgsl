// The nodes of one pass. The importer binds `params`, and `levels` for reading.
//
// A level's nodes have consecutive numbers. The host knows only a bound on how many there are.

struct Frontier {
    first: u32,
    count: u32,
}

// It does not go through `own`, which a compiler could not tell to be the same for a whole workgroup.
fn frontier_of_pass(id: vec3u, grid: vec3u) -> Frontier {
    let level = levels[params.pass_nodes.level * grid.z + id.z];
    let skipped = min(params.pass_nodes.first, level.count);
    return Frontier(level.first + skipped, min(level.count - skipped, params.pass_nodes.count));
}
