// One workgroup adds its rows' terms of a metric to the tally: each to the cell of its exponent, as
// a mantissa in units of 1 / LOSS_UNIT. MAX_ROWS_PER_GROUP of them fit a counter.
// A file of metrics/ defines `term`. src/boost/loss/metric.rs has the same formulas.
//
// Squared error is tallied by the exponent of its root, which cannot overflow.

// import boost/rows
// import boost/tally
// import common/arithmetic
// import common/float_bits

@group(0) @binding(0) var<uniform> params: LossParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<storage, read> margins: array<f32>;
// A softmax's normalisers, or the rankings of query.wgsl.
@group(0) @binding(4) var<storage, read> normalizers: array<f32>;
@group(0) @binding(5) var<storage, read> queries: array<u32>;
@group(0) @binding(6) var<storage, read_write> tally: array<atomic<u32>>;

fn predicted(margin: f32) -> f32 {
    if params.link == LINK_LOGISTIC {
        let odds = exp_of(-abs(margin));
        return divide(select(odds, 1.0, margin >= 0.0), add(odds, 1.0));
    }
    if params.link == LINK_EXP {
        return exp_of(margin);
    }
    return margin;
}

// The logarithm of the label over e^margin.
fn log_ratio(label: f32, margin: f32) -> f32 {
    return subtract(log_of(max(label, 3e-38)), margin);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    start_tally(thread);
    let span = rows_of_group(id, grid);
    let at = vec2u(params.output, params.label_column) * params.tile.rows;
    let is_root = params.is_root != 0u;
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        var loss = term(row, flushed(margins[at.x + row]), flushed(labels[at.y + row]));
        loss = select(loss, 0.0, is_negative(loss) && is_finite(loss));
        if params.weighted != 0u {
            let weight = flushed(weights[row]);
            loss = select(multiply(loss, select(weight, root(weight), is_root)), 0.0, weight == 0.0);
        }
        let mantissa = mantissa_of(loss);
        let share = select(mantissa, multiply_high(mantissa << 8u, mantissa << 1u), is_root);
        let per_unit = 0x800000u / LOSS_UNIT;
        atomicAdd(&counters[exponent_of(loss)], (share + per_unit / 2u) / per_unit);
    }
    flush_tally(thread);
}
