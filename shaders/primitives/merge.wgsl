// One pass of a merge sort. One invocation finds one item's index among `ways` sorted runs, by a binary
// search of at most 32 steps in each. A file of items defines `Item` and `comes_before`. Equal items keep their order.

// import common/grid

@group(0) @binding(0) var<uniform> params: MergeParams;
@group(0) @binding(1) var<storage, read> items: array<Item>;
@group(0) @binding(2) var<storage, read_write> merged: array<Item>;
// Whatever else the order depends on.
@group(0) @binding(3) var<storage, read> context: array<Context>;

// How many items of the run from `first` come before `item`.
fn rank_in(first: u32, item: Item, is_earlier_run: bool) -> u32 {
    var low = first;
    var high = min(first + params.run, params.len);
    for (var step = 0u; step < 32u && low < high; step += 1u) {
        let middle = (low + high) / 2u;
        let other = items[middle];
        if comes_before(select(other, item, is_earlier_run), select(item, other, is_earlier_run)) != is_earlier_run {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return low - first;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let at = group_number(id, grid) * THREADS + thread;
    if at >= params.len {
        return;
    }
    let item = items[at];
    let own = at & ~(params.run - 1u);
    let start = at & ~(params.ways * params.run - 1u);
    var index = start + at - own;
    for (var way = 1u; way < params.ways; way += 1u) {
        let first = own ^ (way * params.run);
        index += rank_in(first, item, first < own);
    }
    merged[index] = item;
}
