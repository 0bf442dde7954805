// One workgroup computes its rows' gradients and hessians, counts their exponents for the choice
// of the steps, and puts the rows in the root. src/boost/objective.rs has the same formulas.

// import boost/rows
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
    let margin = margins[params.output * params.rows + row];
    let label = labels[row];
    if params.objective == SQUARED {
        return vec2f(margin - label, 1.0);
    }
    if params.objective == BINARY {
        // The two probabilities are found apart, since 1 - p loses the smaller one.
        let odds = exp(-abs(margin));
        let larger = 1.0 / (1.0 + odds);
        let smaller = odds * larger;
        let wrong = select(larger, smaller, (margin >= 0.0) == (label == 1.0));
        return vec2f(select(wrong, -wrong, label == 1.0), max(larger * smaller, params.min_hessian));
    }
    let p = exp(min(margin - normalizers[row], 0.0));
    return vec2f(p - f32(u32(label) == params.output), max(2.0 * p * (1.0 - p), params.min_hessian));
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
        var pair = derivatives(row);
        if params.weighted != 0u {
            pair = select(pair * weights[row], vec2f(), weights[row] == 0.0);
        }
        if !is_finite(pair.x) || !is_finite(pair.y) {
            raise(FAULT_OVERFLOW);
            pair = vec2f();
        }
        gradients[row] = pair;
        row_nodes[row] = 0u;
        atomicAdd(&counters[exponent_of(pair.x)], 1u);
        atomicAdd(&counters[EXPONENTS + exponent_of(pair.y)], 1u);
    }
    flush_tally(thread);
}
