// The trees of one round can grow in the same dispatches, where the grid's third dimension counts them.
// Their nodes, levels, slots and the like are interleaved, and their rows' state lies tree after tree.
// A kernel that does not join a batch serves one tree.

var<private> batch_tree: u32;
var<private> batch_trees: u32 = 1u;

fn join_batch(id: vec3u, grid: vec3u) {
    batch_tree = id.z;
    batch_trees = grid.z;
}

// Where this tree's item is, in a list that is interleaved.
fn own(index: u32) -> u32 {
    return index * batch_trees + batch_tree;
}

// Where this tree's items start, in a list that has so many `items` for one tree after another.
fn own_start(items: u32) -> u32 {
    return batch_tree * items;
}
