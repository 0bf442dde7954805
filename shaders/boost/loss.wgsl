// One workgroup adds its rows' terms of a metric to the tally: each to the cell of its exponent, as
// a mantissa in units of 1 / LOSS_UNIT. MAX_ROWS_PER_GROUP of them fit a counter.
// A file of metrics/ defines `term`. src/boost/loss/metric.rs has the same formulas.
//
// Squared error is tallied by the exponent of its root, which cannot overflow.

// import boost/rows
// import boost/tally
// import common/float_bits

@group(0) @binding(0) var<uniform> params: LossParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<storage, read> margins: array<f32>;
// The bits of a softmax's normaliser, or ranks.
@group(0) @binding(4) var<storage, read> normalizers: array<u32>;
@group(0) @binding(5) var<storage, read> queries: array<u32>;
@group(0) @binding(6) var<storage, read_write> tally: array<atomic<u32>>;

fn predicted(margin: f32) -> f32 {
    if params.link == LINK_LOGISTIC {
        return 1.0 / (1.0 + exp(min(-margin, 80.0)));
    }
    if params.link == LINK_EXP {
        return exp(margin);
    }
    return margin;
}

fn log_of(label: f32) -> f32 {
    return log(max(label, 1.2e-38));
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    start_tally(thread);
    let span = rows_of_group(id, grid);
    let is_root = params.is_root != 0u;
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        var loss = term(row, margins[row], labels[row]);
        loss = select(loss, 0.0, is_negative(loss) && is_finite(loss));
        if params.weighted != 0u {
            let weight = weights[row];
            loss = select(loss * select(weight, sqrt(weight), is_root), 0.0, weight == 0.0);
        }
        let mantissa = f32(mantissa_of(loss)) / 8388608.0;
        let share = select(mantissa, mantissa * mantissa, is_root);
        atomicAdd(&counters[exponent_of(loss)], u32(share * f32(LOSS_UNIT) + 0.5));
    }
    flush_tally(thread);
}
