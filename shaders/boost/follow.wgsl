// One workgroup moves its rows down the last level's splits by the turns that the host has found:
// for each row, the lowest bit of its next node. A kernel that routes the rows afterwards finds
// them in nodes without children, and so reads no bin.

// import boost/rows

@group(0) @binding(0) var<uniform> params: FollowParams;
@group(0) @binding(1) var<storage, read> turns: array<u32>;
@group(0) @binding(2) var<storage, read> nodes: array<Node>;
@group(0) @binding(3) var<storage, read_write> row_nodes: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let span = rows_of_group(id, grid);
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        let flagged = row_nodes[row];
        let left = nodes[flagged & ~LEFT_OUT].left;
        if left != 0u {
            row_nodes[row] = (flagged & LEFT_OUT) + left + ((left ^ (turns[row / 32u] >> (row % 32u))) & 1u);
        }
    }
}
