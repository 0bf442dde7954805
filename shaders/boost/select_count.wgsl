// One workgroup adds its rows' weights to their leaves' counts of one digit of the residual's
// ordered bits, if the higher digits are those found so far. All weights together fit 62 bits.
//
// The counts are 64-bit cells, digit after digit. After them comes, for each node, the complement
// of the least residual that is beyond the last digit's range.

// import boost/quantize
// import boost/rows

@group(0) @binding(0) var<uniform> params: TrainParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> margins: array<f32>;
@group(0) @binding(3) var<storage, read> gradients: array<vec2f>;
@group(0) @binding(4) var<storage, read> row_nodes: array<u32>;
@group(0) @binding(5) var<storage, read> steps: Steps;
@group(0) @binding(6) var<storage, read> selections: array<Selection>;
@group(0) @binding(7) var<storage, read_write> counts: array<atomic<u32>>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let span = rows_of_group(id, grid);
    let digits = 1u << params.digit_bits;
    let is_first = params.digit_shift + params.digit_bits == 32u;
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        let leaf = row_nodes[row];
        let key = ordered_bits(labels[row] - margins[row]);
        let higher = (key >> params.digit_shift) >> params.digit_bits;
        let found = select(selections[leaf].digits, 0u, is_first);
        if higher < found || (higher > found && params.digit_shift != 0u) {
            continue;
        }
        let weight = in_steps(gradients[row].y, steps.hessian_unit + 32, 0u);
        if all(weight == vec2u()) {
            continue;
        }
        let digit = select(digits, (key >> params.digit_shift) & (digits - 1u), higher == found);
        let at = 2u * (digit * params.tree_nodes + leaf);
        if higher > found {
            if atomicLoad(&counts[at]) < ~key {
                atomicMax(&counts[at], ~key);
            }
            continue;
        }
        var high = weight.y;
        if weight.x != 0u {
            high = high_with_carry(weight, atomicAdd(&counts[at], weight.x));
        }
        if high != 0u {
            atomicAdd(&counts[at + 1u], high);
        }
    }
}
