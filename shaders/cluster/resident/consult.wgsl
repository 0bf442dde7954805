// One invocation replaces one point's edge from its list of at most eight, if that edge has come inside its component.

// import cluster/layout
// import cluster/measure
// import cluster/resident/edges
// import cluster/resident/lowering
// import common/grid

@group(0) @binding(0) var<uniform> params: RoundParams;
@group(0) @binding(1) var<storage, read> points: array<f32>;
@group(0) @binding(2) var<storage, read> marks: array<Mark>;
@group(0) @binding(3) var<storage, read> lists: array<u32>;
@group(0) @binding(4) var<storage, read_write> edges: array<vec4u>;
@group(0) @binding(5) var<storage, read_write> bests: array<atomic<u32>>;

fn measure(a: u32, b: u32) -> u32 {
    var sum = empty_sum();
    for (var dim = 0u; dim < DIMS; dim += 1u) {
        sum = add_term(sum, points[start_of(a) + dim * LEAF] - points[start_of(b) + dim * LEAF]);
    }
    return bitcast<u32>(sum);
}

// Equally near neighbours are listed by row, so the first of equals is the least.
fn least_listed(point: u32, own: Mark) -> vec4u {
    var least = vec4u(NONE, NONE, NONE, 0u);
    for (var at = 0u; at < params.listed; at += 1u) {
        let other = lists[at * params.len + point];
        let mark = marks[other];
        if mark.component != own.component {
            let distance = measure(point, other);
            let edge = vec4u(max(distance, max(own.core, mark.core)), distance, other, 1u);
            least = select(least, edge, is_shorter(edge.xy, least.xy));
        }
    }
    return least;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let point = group_number(id, grid) * THREADS + thread;
    if point >= params.len {
        return;
    }
    let own = marks[point];
    var edge = edges[point];
    if edge.z == NONE && edge.w == 0u {
        return;
    }
    if edge.z == NONE || marks[edge.z].component == own.component {
        if edge.w == 0u {
            edge = vec4u(NONE, NONE, NONE, 0u);
        } else {
            edge = least_listed(point, own);
        }
        edges[point] = edge;
    }
    lower(own.component, 0u, edge.x);
}
