// What a pass over a sparse table knows of its rows and nodes.
//
// A row's record is one vec4u, so that an entry needs one read: its node's index in the pass and that
// node's slot, its packed pair, and the two floats that `rounded` gives.

// The index of a row that the pass does not serve, and the slot of a node that is not built.
const NO_NODE = MOST_SPARSE_NODES;

fn index_in(record: vec4u) -> u32 {
    return record.x >> 16u;
}

fn slot_in(record: vec4u) -> u32 {
    return record.x & 0xffffu;
}

// The words that each node of the pass has in `node_sums`: its gradient and hessian of two words each,
// its rows, and the bits of the best gain among the rare columns so far.
const ROWS_WORD = 4u;
const BEST_WORD = 5u;
