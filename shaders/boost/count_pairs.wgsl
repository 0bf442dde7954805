// One workgroup takes its rows of the class that is not sorted. For each it counts the sorted keys below
// its margin's twice, and the equal ones once, by binary searches of at most 32 steps. The tally's
// first cell gets the sum.

// import boost/rows
// import common/float_bits
// import common/wide

@group(0) @binding(0) var<uniform> params: CountPairsParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> margins: array<f32>;
@group(0) @binding(3) var<storage, read> keys: array<u32>;
@group(0) @binding(4) var<storage, read_write> tally: array<atomic<u32>>;

var<workgroup> group_sum: array<atomic<u32>, 2>;

// The keys below `key`, and those that are not above it.
fn ranks_of(key: u32) -> vec2u {
    var ranks = vec2u();
    let bits = 32u - countLeadingZeros(params.keys);
    for (var turn = 0u; turn < bits; turn += 1u) {
        let next = ranks + (1u << (bits - 1u - turn));
        let at = min(next, vec2u(params.keys)) - 1u;
        let passes = vec2<bool>(keys[at.x] < key, keys[at.y] <= key);
        ranks = select(ranks, select(ranks, next, passes), next <= vec2u(params.keys));
    }
    return ranks;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    if thread < 2u {
        atomicStore(&group_sum[thread], 0u);
    }
    workgroupBarrier();
    let span = rows_of_group(id, grid);
    var sum = vec2u();
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        if u32(labels[row] > 0.5) != params.sorted_class {
            let ranks = ranks_of(ordered_number(margins[row]));
            sum = add64(sum, vec2u(ranks.x + ranks.y, 0u));
        }
    }
    atomicAdd(&group_sum[1], high_with_carry(sum, atomicAdd(&group_sum[0], sum.x)));
    workgroupBarrier();
    if thread == 0u {
        let all = vec2u(atomicLoad(&group_sum[0]), atomicLoad(&group_sum[1]));
        atomicAdd(&tally[1], high_with_carry(all, atomicAdd(&tally[0], all.x)));
    }
}
