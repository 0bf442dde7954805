// One workgroup computes its rows' gradients and hessians, samples the rows, counts the exponents
// for the choice of the steps, and puts the rows in the root. In a survey it only tallies the
// magnitudes of the gradients. src/boost/objective.rs has the same formulas, with the reasons.

// import boost/rows
// import boost/sample
// import boost/tally
// import common/float_bits
// import common/status

@group(0) @binding(0) var<uniform> params: TrainParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<storage, read> margins: array<f32>;
@group(0) @binding(4) var<storage, read> normalizers: array<f32>;
@group(0) @binding(5) var<storage, read_write> gradients: array<vec2f>;
@group(0) @binding(6) var<storage, read_write> row_nodes: array<u32>;
@group(0) @binding(7) var<storage, read_write> tally: array<atomic<u32>>;
@group(0) @binding(8) var<storage, read_write> status: array<atomic<u32>>;

fn derivatives(row: u32) -> vec2f {
    if params.given != 0u {
        return gradients[row];
    }
    let margin = margins[params.output * params.rows + row];
    let label = labels[row];
    let sides = vec2f(f32(margin > label), f32(margin < label));
    var pair = vec2f(margin - label, 1.0);
    switch params.objective {
        case OBJECTIVE_BINARY: {
            // The two probabilities are found apart, since 1 - p loses the smaller one.
            let odds = exp(-abs(margin));
            let larger = 1.0 / (1.0 + odds);
            let smaller = odds * larger;
            let wrong = select(larger, smaller, (margin >= 0.0) == (label == 1.0));
            pair = vec2f(select(wrong, -wrong, label == 1.0), max(larger * smaller, params.min_hessian));
        }
        case OBJECTIVE_MULTICLASS: {
            let p = exp(min(margin - normalizers[row], 0.0));
            let factor = f32(params.outputs) / f32(params.outputs - 1u);
            pair = vec2f(p - f32(u32(label) == params.output), max(factor * p * (1.0 - p), params.min_hessian));
        }
        case OBJECTIVE_MAE: {
            pair.x = sides.x - sides.y;
        }
        case OBJECTIVE_QUANTILE: {
            pair.x = sides.x * (1.0 - params.parameter) - sides.y * params.parameter;
        }
        case OBJECTIVE_HUBER: {
            let scaled = clamp(pair.x / params.parameter, -1e18, 1e18);
            pair = vec2f(scaled * params.parameter, 1.0) * inverseSqrt(1.0 + scaled * scaled);
        }
        case OBJECTIVE_POISSON: {
            pair = vec2f(exp(margin) - label, exp(margin) * params.parameter);
        }
        case OBJECTIVE_GAMMA: {
            let ratio = label * exp(-margin);
            pair = vec2f(1.0 - ratio, (1.0 + ratio) / 2.0);
        }
        case OBJECTIVE_TWEEDIE: {
            let powers = vec2f(1.0, 2.0) - params.parameter;
            let terms = vec2f(label, 1.0) * exp(powers * margin);
            pair = vec2f(terms.y - terms.x, powers.y * terms.y - powers.x * terms.x);
        }
        default: {}
    }
    return pair;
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
        var factor = 1.0;
        if params.weighted != 0u {
            factor = weights[row];
        }
        var pair = derivatives(row) * factor;
        if params.survey != 0u {
            if factor != 0.0 {
                atomicAdd(&counters[exponent_of(pair.x)], 1u);
                atomicAdd(&counters[EXPONENTS + exponent_of(pair.x)], mantissa_of(pair.x) >> 16u);
            }
            continue;
        }
        if factor != 0.0 && (params.chance < 1.0 || params.temperature > 0.0) {
            factor = sample_factor(row, pair.x);
            pair *= factor;
        }
        pair = select(pair, vec2f(), factor == 0.0);
        if !is_finite(pair.x) || !is_finite(pair.y) {
            raise(FAULT_OVERFLOW);
            pair = vec2f();
        }
        gradients[row] = pair;
        row_nodes[row] = select(0u, LEFT_OUT, factor == 0.0);
        atomicAdd(&counters[exponent_of(pair.x)], 1u);
        atomicAdd(&counters[EXPONENTS + exponent_of(pair.y)], 1u);
    }
    flush_tally(thread);
}
