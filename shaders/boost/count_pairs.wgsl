// One workgroup takes its rows of one class. For each it counts the other class's sorted keys below its
// margin's twice, and the equal ones once, by binary searches of at most 32 steps. The tally's first cell
// gets the sum. If the row's own class is sorted too, two cells get the halves of its precision instead.

// import boost/rows
// import common/float_bits
// import common/wide

@group(0) @binding(0) var<uniform> params: CountPairsParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> margins: array<f32>;
@group(0) @binding(3) var<storage, read> keys: array<u32>;
@group(0) @binding(4) var<storage, read> own_keys: array<u32>;
@group(0) @binding(5) var<storage, read_write> tally: array<atomic<u32>>;

var<workgroup> group_sums: array<atomic<u32>, 4>;

// The keys below `key`; and those that are not above it, or else the own keys below it.
fn ranks_of(key: u32) -> vec2u {
    let lens = vec2u(params.keys, select(params.keys, params.own_keys, params.own_keys > 0u));
    var ranks = vec2u();
    let bits = 32u - countLeadingZeros(max(lens.x, lens.y));
    for (var turn = 0u; turn < bits; turn += 1u) {
        let next = ranks + (1u << (bits - 1u - turn));
        let at = max(min(next, lens), vec2u(1u)) - 1u;
        var second = false;
        if params.own_keys > 0u {
            second = own_keys[at.y] < key;
        } else {
            second = keys[at.y] <= key;
        }
        ranks = select(ranks, select(ranks, next, vec2<bool>(keys[at.x] < key, second)), next <= lens);
    }
    return ranks;
}

// The low and the high half of the share, by long division. `whole` is below 2^31.
fn share_of(part: u32, whole: u32) -> vec2u {
    var halves = vec2u(part / whole, 0u);
    var rest = part % whole;
    let bits = params.half_bits;
    for (var turn = 0u; turn < 2u; turn += 1u) {
        var quotient = halves.x;
        if turn == 1u {
            halves.y = halves.x;
            quotient = 0u;
        }
        for (var bit = 0u; bit < bits; bit += 1u) {
            let goes = u32(2u * rest >= whole);
            rest = 2u * rest - goes * whole;
            quotient = 2u * quotient + goes;
        }
        halves.x = quotient;
    }
    return halves;
}

fn add_to_group(cell: u32, sum: vec2u) {
    atomicAdd(&group_sums[2u * cell + 1u], high_with_carry(sum, atomicAdd(&group_sums[2u * cell], sum.x)));
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    if thread < 4u {
        atomicStore(&group_sums[thread], 0u);
    }
    workgroupBarrier();
    let span = rows_of_group(id, grid);
    var low = vec2u();
    var high = vec2u();
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        if u32(labels[row] > 0.5) == params.row_class {
            let ranks = ranks_of(ordered_number(margins[row]));
            var terms = vec2u(ranks.x + ranks.y, 0u);
            if params.own_keys > 0u {
                let right = params.own_keys - ranks.y;
                terms = share_of(right, right + params.keys - ranks.x);
            }
            low = add64(low, vec2u(terms.x, 0u));
            high = add64(high, vec2u(terms.y, 0u));
        }
    }
    add_to_group(0u, low);
    add_to_group(1u, high);
    workgroupBarrier();
    if thread < 2u {
        let all = vec2u(atomicLoad(&group_sums[2u * thread]), atomicLoad(&group_sums[2u * thread + 1u]));
        atomicAdd(&tally[2u * thread + 1u], high_with_carry(all, atomicAdd(&tally[2u * thread], all.x)));
    }
}
