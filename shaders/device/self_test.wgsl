// One workgroup hashes THREADS values and adds them to SUMS 64-bit sums, the way a histogram does.
// A term has 24 bits, so THREADS of them fit a workgroup's counter.

// import common/grid
// import common/random
// import common/wide

@group(0) @binding(0) var<uniform> params: SelfTestParams;
@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> sums: array<atomic<u32>>;

var<workgroup> counters: array<atomic<i32>, SUMS>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    if thread < SUMS {
        atomicStore(&counters[thread], 0);
    }
    workgroupBarrier();
    let index = group_number(id, grid) * THREADS + thread;
    if index < arrayLength(&values) {
        let value = values[index];
        atomicAdd(&counters[value % SUMS], bitcast<i32>(mix_bits(value ^ params.key)) >> 8u);
    }
    workgroupBarrier();
    if thread < SUMS {
        let term = widen(atomicLoad(&counters[thread]));
        let previous = atomicAdd(&sums[2u * thread], term.x);
        atomicAdd(&sums[2u * thread + 1u], high_with_carry(term, previous));
    }
}
