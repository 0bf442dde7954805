// One workgroup adds its rows' terms of a metric to the tally: each to the cell of its exponent, as
// a mantissa in units of 1 / LOSS_UNIT. MAX_ROWS_PER_GROUP of them fit a counter.
// src/boost/metric.rs has the same formulas.
//
// Squared error is tallied by the exponent of its root, which cannot overflow.

// import boost/query
// import boost/tally
// import common/float_bits

@group(0) @binding(0) var<uniform> params: TrainParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<storage, read> margins: array<f32>;
// The bits of a softmax's normaliser, or ranks.
@group(0) @binding(4) var<storage, read> normalizers: array<u32>;
@group(0) @binding(5) var<storage, read> queries: array<u32>;
@group(0) @binding(6) var<storage, read_write> tally: array<atomic<u32>>;

fn class_term(row: u32) -> f32 {
    let label = u32(labels[row]);
    let own = margins[label * params.rows + row];
    if params.metric == METRIC_LOGLOSS {
        return bitcast<f32>(normalizers[row]) - own;
    }
    var is_first = true;
    for (var output = 0u; output < params.outputs; output += 1u) {
        let other = margins[output * params.rows + row];
        is_first &= select(own >= other, own > other, output < label);
    }
    return f32(is_first);
}

// A query's first row has its whole term.
fn query_term(row: u32) -> f32 {
    let query = query_of(row);
    if row != query.start {
        return 0.0;
    }
    var sums = vec2f();
    for (var other = row; other < query.end; other += 1u) {
        let ranks = vec2u(normalizers[other] & 0xffffu, normalizers[other] >> 16u);
        let discounts = vec2f(discount(ranks.x), discount(ranks.y));
        sums += relevance_gain(labels[other]) * select(vec2f(), discounts, vec2f(ranks) < vec2f(params.parameter));
    }
    return select(1.0, sums.x / max(sums.y, 1e-30), sums.y > 0.0);
}

fn row_term(row: u32) -> f32 {
    let margin = margins[row];
    let label = labels[row];
    var prediction = margin;
    if params.link == LINK_LOGISTIC {
        prediction = 1.0 / (1.0 + exp(min(-margin, 80.0)));
    } else if params.link == LINK_EXP {
        prediction = exp(margin);
    }
    let error = prediction - label;
    let log_label = log(max(label, 1.2e-38));
    var term = abs(error);
    switch params.metric {
        case METRIC_PINBALL: {
            term = max(error * (1.0 - params.parameter), -error * params.parameter);
        }
        case METRIC_HUBER: {
            let scaled = min(term / params.parameter, 1e18);
            term *= params.parameter * (scaled / (1.0 + sqrt(1.0 + scaled * scaled)));
        }
        case METRIC_LOGLOSS: {
            // Near 1 a GPU's logarithm is far coarser than this series.
            let against = select(margin, -margin, label == 1.0);
            let odds = exp(-abs(against));
            term = max(against, 0.0) + select(log(1.0 + odds), odds * (1.0 - odds / 2.0), odds < 0.004);
        }
        case METRIC_POISSON: {
            term = 2.0 * (label * (log_label - margin) + error);
        }
        case METRIC_GAMMA: {
            term = 2.0 * (label / prediction - 1.0 - (log_label - margin));
        }
        case METRIC_TWEEDIE: {
            let low = 1.0 - params.parameter;
            let high = 2.0 - params.parameter;
            let best = select(0.0, exp(high * log_label) / (low * high), label > 0.0);
            term = 2.0 * (best - label * exp(low * margin) / low + exp(high * margin) / high);
        }
        case METRIC_ACCURACY: {
            term = f32((margin > 0.0) == (label == 1.0));
        }
        default: {}
    }
    return term;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    start_tally(thread);
    let span = rows_of_group(id, grid);
    let is_root = params.metric == METRIC_RMSE;
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        var loss: f32;
        if params.outputs > 1u {
            loss = class_term(row);
        } else if params.metric == METRIC_NDCG {
            loss = query_term(row);
        } else {
            loss = row_term(row);
        }
        loss = select(loss, 0.0, is_negative(loss) && is_finite(loss));
        if params.weighted != 0u {
            let weight = weights[row];
            loss = select(loss * select(weight, sqrt(weight), is_root), 0.0, weight == 0.0);
        }
        let mantissa = f32(mantissa_of(loss)) / 8388608.0;
        let term = select(mantissa, mantissa * mantissa, is_root);
        atomicAdd(&counters[exponent_of(loss)], u32(term * f32(LOSS_UNIT) + 0.5));
    }
    flush_tally(thread);
}
