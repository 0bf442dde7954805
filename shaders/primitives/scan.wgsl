// One workgroup replaces SCAN_BLOCK values by the sums of those before them in the block, and writes
// the block's total. A second dispatch, with `add` set, adds the scanned totals back.

// import common/grid

@group(0) @binding(0) var<uniform> params: ScanParams;
@group(0) @binding(1) var<storage, read_write> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> totals: array<u32>;

const EACH = SCAN_BLOCK / THREADS;

var<workgroup> sums: array<u32, THREADS>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let block = group_number(id, grid);
    if block * SCAN_BLOCK >= params.len {
        return;
    }
    if params.add != 0u {
        let end = min((block + 1u) * SCAN_BLOCK, params.len);
        for (var at = block * SCAN_BLOCK + thread; at < end; at += THREADS) {
            values[at] += totals[block];
        }
        return;
    }

    let first = block * SCAN_BLOCK + thread * EACH;
    let end = min(first + EACH, params.len);
    var own = 0u;
    for (var at = first; at < end; at += 1u) {
        own += values[at];
    }
    var sum = own;
    for (var power = 0u; power < countTrailingZeros(THREADS); power += 1u) {
        let reach = 1u << power;
        sums[thread] = sum;
        workgroupBarrier();
        if thread >= reach {
            sum += sums[thread - reach];
        }
        workgroupBarrier();
    }
    if thread == THREADS - 1u {
        totals[block] = sum;
    }
    var before = sum - own;
    for (var at = first; at < end; at += 1u) {
        let value = values[at];
        values[at] = before;
        before += value;
    }
}
