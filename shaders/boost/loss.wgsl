// One workgroup adds its rows' losses to the tally: each to the cell of its exponent, as a mantissa
// in units of 1 / LOSS_UNIT. MAX_ROWS_PER_GROUP of them fit a counter.
//
// Squared loss is tallied by the exponent of its root, which cannot overflow.

// import boost/rows
// import boost/tally
// import common/float_bits

@group(0) @binding(0) var<uniform> params: TrainParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<storage, read> margins: array<f32>;
@group(0) @binding(4) var<storage, read> normalizers: array<f32>;
@group(0) @binding(5) var<storage, read_write> tally: array<atomic<u32>>;

fn weighted_loss(row: u32, weight: f32) -> f32 {
    let label = labels[row];
    if params.objective == SQUARED {
        return abs(margins[row] - label) * sqrt(weight);
    }
    if params.objective == BINARY {
        let against = select(margins[row], -margins[row], label == 1.0);
        return weight * (max(against, 0.0) + log(1.0 + exp(-abs(against))));
    }
    return weight * max(normalizers[row] - margins[u32(label) * params.rows + row], 0.0);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    start_tally(thread);
    let span = rows_of_group(id, grid);
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        var weight = 1.0;
        if params.weighted != 0u {
            weight = weights[row];
        }
        let loss = weighted_loss(row, weight);
        let mantissa = f32(mantissa_of(loss)) / 8388608.0;
        let term = select(mantissa, mantissa * mantissa, params.objective == SQUARED);
        atomicAdd(&counters[exponent_of(loss)], u32(term * f32(LOSS_UNIT) + 0.5));
    }
    flush_tally(thread);
}
