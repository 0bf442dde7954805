// One workgroup computes its rows' gradients and hessians, samples the rows, counts the exponents
// for the choice of the steps, and puts the rows in the root. In a survey it only tallies the
// magnitudes of the gradients, and for a sketch it only adds them to those of the earlier outputs.
//
// A file of objectives/ defines `derivatives`. src/boost/loss/objective.rs has the same formulas,
// with the reasons.

// import boost/batch
// import boost/rows
// import boost/sample
// import boost/tally
// import common/arithmetic
// import common/float_bits
// import common/status

@group(0) @binding(0) var<uniform> params: GradientsParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<storage, read> margins: array<f32>;
@group(0) @binding(4) var<storage, read> normalizers: array<f32>;
@group(0) @binding(5) var<storage, read_write> gradients: array<vec2f>;
@group(0) @binding(6) var<storage, read_write> row_nodes: array<u32>;
@group(0) @binding(7) var<storage, read_write> tally: array<atomic<u32>>;
@group(0) @binding(8) var<storage, read_write> status: array<atomic<u32>>;

// What the gradients are for.
const TREE = 0u;
const SURVEY = 2u;
const SKETCH = 3u;

fn weigh(pair: vec2f, factor: f32) -> vec2f {
    return vec2f(multiply(pair.x, factor), multiply(pair.y, factor));
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    start_tally(thread);
    let span = rows_of_group(id, grid);
    let output = params.output + batch_tree;
    let label_column = params.label_column + batch_tree * params.label_step;
    let own_rows = own_start(params.tile.rows);
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        var factor = 1.0;
        if params.weighted != 0u {
            factor = flushed(weights[row]);
        }
        let margin = flushed(margins[output * params.tile.rows + row]);
        var pair = derivatives(row, margin, flushed(labels[label_column * params.tile.rows + row]));
        if params.purpose == SKETCH {
            let sums = select(gradients[row], vec2f(), params.output == 0u);
            let gradient = add(multiply(pair.x, params.gradient_factor), sums.x);
            gradients[row] = vec2f(gradient, add(multiply(pair.y, params.hessian_factor), sums.y));
            continue;
        }
        pair = weigh(pair, factor);
        if params.purpose == SURVEY {
            if factor != 0.0 {
                atomicAdd(&counters[exponent_of(pair.x)], 1u);
                atomicAdd(&counters[EXPONENTS + exponent_of(pair.x)], mantissa_of(pair.x) >> 16u);
            }
            continue;
        }
        if factor != 0.0 && (params.sampling.chance < 1.0 || params.sampling.temperature > 0.0) {
            factor = sample_factor(row, pair.x);
            pair = weigh(pair, factor);
        }
        pair = select(pair, vec2f(), factor == 0.0);
        if !is_finite(pair.x) || !is_finite(pair.y) {
            raise(FAULT_OVERFLOW);
            pair = vec2f();
        }
        gradients[own_rows + row] = pair;
        if params.purpose == TREE {
            row_nodes[own_rows + row] = select(0u, LEFT_OUT, factor == 0.0);
        }
        atomicAdd(&counters[exponent_of(pair.x)], 1u);
        atomicAdd(&counters[EXPONENTS + exponent_of(pair.y)], 1u);
    }
    flush_tally(thread);
}
