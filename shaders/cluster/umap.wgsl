// One invocation moves one point of a map by one epoch. It has at most MOST_EDGES edges, each with up to
// params.pushes random points. src/cluster/umap/native.rs has the same steps.

// import common/arithmetic
// import common/grid
// import common/random
// import common/wide

@group(0) @binding(0) var<uniform> params: Epoch;
// The index of each point's first edge and of the end, each in a pair of its own; and then the edges.
@group(0) @binding(1) var<storage, read> graph: array<vec2u>;
@group(0) @binding(2) var<storage, read> forces: array<vec2f>;
@group(0) @binding(3) var<storage, read> places: array<f32>;
@group(0) @binding(4) var<storage, read> others: array<f32>;
// The places before the last epoch, which become those after this one.
@group(0) @binding(5) var<storage, read_write> next: array<f32>;

var<private> own: array<f32, DIMS>;
var<private> sums: array<f32, DIMS>;

fn feel(other: u32, is_push: bool) {
    let clip = bitcast<f32>(CLIP_BITS);
    var ways: array<f32, DIMS>;
    var square = 0.0;
    for (var dim = 0u; dim < DIMS; dim += 1u) {
        ways[dim] = subtract(own[dim], others[other * DIMS + dim]);
        square = add(square, multiply(ways[dim], ways[dim]));
    }
    let both = forces[min(max(bitcast<u32>(square) >> SHIFT, FIRST) - FIRST, ENTRIES - 1u)];
    let factor = flushed(select(both.x, both.y, is_push));
    let strength = select(bitcast<f32>(PULL_BITS), 1.0, is_push);
    for (var dim = 0u; dim < DIMS; dim += 1u) {
        sums[dim] = add(sums[dim], multiply(clamp(multiply(ways[dim], factor), -clip, clip), strength));
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = group_number(id, grid) * THREADS + thread;
    if index >= params.points {
        return;
    }
    let point = params.first_point + index;
    // A new point draws by its neighbours alone, so that its place depends on no other row.
    let name = point * params.are_own;
    for (var dim = 0u; dim < DIMS; dim += 1u) {
        own[dim] = places[point * DIMS + dim];
    }
    var pulls = 0u;
    let end = graph[index + 1u].x;
    for (var at = graph[index].x; at < end; at += 1u) {
        let edge = graph[at];
        let weight = u32(bitcast<f32>(edge.y) * f32(WHOLE_WEIGHT));
        if (params.number * weight + mix_bits(name ^ edge.x)) % WHOLE_WEIGHT + weight < WHOLE_WEIGHT {
            continue;
        }
        pulls += 1u;
        feel(edge.x, false);
        let bits = mix_bits(mix_bits(name ^ params.key) + edge.x);
        for (var push = 0u; push < params.pushes; push += 1u) {
            feel(multiply_high(mix_bits(bits + push), params.others), true);
        }
    }
    let rate = divide(multiply(flushed(params.rate), f32(CALM_EDGES)), f32(max(pulls, CALM_EDGES)));
    for (var dim = 0u; dim < DIMS; dim += 1u) {
        let kept = multiply(subtract(own[dim], next[point * DIMS + dim]), bitcast<f32>(MOMENTUM_BITS));
        next[point * DIMS + dim] = add(add(own[dim], kept), multiply(sums[dim], rate));
    }
}
