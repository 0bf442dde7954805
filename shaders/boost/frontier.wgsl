// The nodes of one pass. The importer binds `params`, and `levels` for reading.
//
// A level's nodes have consecutive numbers. The host knows only a bound on how many there are.

struct Frontier {
    first: u32,
    count: u32,
}

fn frontier_of_pass() -> Frontier {
    let level = levels[params.pass_nodes.level];
    let skipped = min(params.pass_nodes.first, level.count);
    return Frontier(level.first + skipped, min(level.count - skipped, params.pass_nodes.count));
}
