// One workgroup serves one node, or one pair of siblings where a histogram comes by subtraction.
// It reserves the node's part of the tile's row list, and cuts that part into work items of at most
// params.rows_per_item rows. The order of the parts is a race, and matters to no sum.

// import boost/batch
// import boost/frontier
// import common/grid
// import common/status

@group(0) @binding(0) var<uniform> params: WorkListParams;
@group(0) @binding(1) var<storage, read> levels: array<Level>;
@group(0) @binding(2) var<storage, read_write> nodes: array<Node>;
@group(0) @binding(3) var<storage, read_write> counts: array<u32>;
@group(0) @binding(4) var<storage, read_write> cursors: array<u32>;
@group(0) @binding(5) var<storage, read_write> totals: array<array<atomic<u32>, 2>>;
@group(0) @binding(6) var<storage, read_write> items: array<WorkItem>;
@group(0) @binding(7) var<storage, read_write> status: array<atomic<u32>>;

// The words of ListTotals.
const ROWS = 0u;
const ITEMS = 1u;

var<workgroup> whole: WorkItem;
var<workgroup> first_item: u32;

// Which of two siblings is built from its rows. The first tile decides for all: it takes the child
// that has fewer of its rows. The other is left to subtraction, in the parent's slot.
fn built_sibling(left: u32, index: u32) -> u32 {
    if params.first_tile == 0u {
        return nodes[own(left)].derived;
    }
    let built = u32(counts[own(index + 1u)] < counts[own(index)]);
    let parent = nodes[own(left)].parent;
    let above = levels[own(params.pass_nodes.level - 1u)];
    nodes[own(left + built)].slot = above.child_slots + parent - above.first;
    nodes[own(left + 1u - built)].slot = nodes[own(parent)].slot;
    nodes[own(left + 1u - built)].derived = 1u;
    return built;
}

fn reserve(first: u32, first_index: u32) {
    var index = first_index;
    if params.pass_nodes.subtract != 0u {
        index += built_sibling(first + index, index);
    } else {
        nodes[own(first + index)].slot = index;
    }
    var count = counts[own(index)];
    counts[own(first_index)] = 0u;
    counts[own(first_index + params.pass_nodes.subtract)] = 0u;
    // A root with all rows has no partition to count them and clear the totals.
    if params.has_all_rows != 0u {
        count = params.rows;
        atomicStore(&totals[batch_tree][ROWS], 0u);
        atomicStore(&totals[batch_tree][ITEMS], 0u);
    }
    let start = atomicAdd(&totals[batch_tree][ROWS], count);
    cursors[own(index)] = start;
    whole = WorkItem(nodes[own(first + index)].slot, start, count);
    first_item = atomicAdd(&totals[batch_tree][ITEMS], divide_up(count, params.rows_per_item));
}

fn divide_up(count: u32, size: u32) -> u32 {
    return (count + size - 1u) / size;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    let frontier = frontier_of_pass(id, grid);
    let index = group_number(id, grid) * (1u + params.pass_nodes.subtract);
    if index >= frontier.count {
        return;
    }
    if thread == 0u {
        reserve(frontier.first, index);
    }
    workgroupBarrier();

    let pieces = divide_up(whole.rows, params.rows_per_item);
    if first_item + pieces > params.max_items {
        raise(FAULT_BOUND);
        return;
    }
    let size = divide_up(whole.rows, max(pieces, 1u));
    for (var piece = thread; piece < pieces; piece += THREADS) {
        let skipped = min(piece * size, whole.rows);
        let rows = min(size, whole.rows - skipped);
        items[own(first_item + piece)] = WorkItem(whole.slot, whole.start + skipped, rows);
    }
}
