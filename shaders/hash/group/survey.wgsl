// One workgroup finds, among rows_per_group floats, the lowest and the highest bit that is set, and
// whether any is not finite. That sizes an accumulator that loses nothing.

// import common/grid
// import hash/group/values

@group(0) @binding(0) var<uniform> params: FoldParams;
@group(0) @binding(1) var<storage, read> values: array<u32>;
// The complement of the lowest position, the end of the highest, and the highest mark of a special.
@group(0) @binding(2) var<storage, read_write> range: array<atomic<u32>>;

var<workgroup> range_here: array<atomic<u32>, 3>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    if thread < 3u {
        atomicStore(&range_here[thread], 0u);
    }
    workgroupBarrier();
    let first = group_number(id, grid) * params.rows_per_group;
    let end = min(first + params.rows_per_group, params.rows);
    var own = vec3u();
    for (var row = first + thread; row < end; row += THREADS) {
        let parts = parts_of(row);
        let bits = bit_length64(parts.magnitude);
        let found = select(vec2u(~parts.position, parts.position + bits), vec2u(), bits == 0u);
        own = max(own, vec3u(found, parts.special));
    }
    for (var k = 0u; k < 3u; k += 1u) {
        atomicMax(&range_here[k], own[k]);
    }
    workgroupBarrier();
    if thread < 3u {
        atomicMax(&range[thread], atomicLoad(&range_here[thread]));
    }
}
