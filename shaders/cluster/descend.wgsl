// In few dimensions: one invocation walks one tile's k-d tree for one query, nearer child first, and
// passes over nodes whose box is too far or whose points are all in the query's component.
//
// Node n has the children 2n and 2n + 1, so the walk needs no stack: `trail` has a bit for each level
// whose other child is still to do. It stops after `visits` leaves, and the next dispatch goes on.
// A file of norms/ defines `term`.

// import cluster/heap
// import cluster/layout
// import cluster/measure
// import common/grid

@group(0) @binding(0) var<uniform> params: SearchParams;
@group(0) @binding(1) var<storage, read> points: array<f32>;
// Those of the tile's points, and from `params.end` those of its nodes.
@group(0) @binding(2) var<storage, read> marks: array<Mark>;
@group(0) @binding(3) var<storage, read> boxes: array<vec2f>;
@group(0) @binding(4) var<storage, read> queries: array<f32>;
@group(0) @binding(5) var<storage, read> query_marks: array<Mark>;
@group(0) @binding(6) var<storage, read_write> heaps: array<vec4u>;
@group(0) @binding(7) var<storage, read_write> walks: array<vec2u>;
@group(0) @binding(8) var<storage, read_write> unfinished: atomic<u32>;

// A box's distance is shrunk by more than two roundings of a sum of DIMS terms can differ.
const SHRINK = 0.99999;

var<private> query: array<f32, DIMS>;
var<private> own: Mark;
var<private> worst: vec4u;
// Zero once the walk is over.
var<private> node: u32;
var<private> trail: u32;

fn entry_for(mark: Mark, distance: f32, point: u32) -> vec4u {
    let bits = bitcast<u32>(distance);
    let weight = max(bits, max(own.core, mark.core));
    return vec4u(select(weight, NONE, mark.component == own.component), bits, mark.row, point);
}

// No point under the node gives a better entry.
fn best_under(at: u32) -> vec4u {
    var sum = 0.0;
    for (var dim = 0u; dim < DIMS; dim += 1u) {
        let box = boxes[at * DIMS + dim];
        sum += term(max(max(box.x - query[dim], query[dim] - box.y), 0.0));
    }
    return entry_for(marks[params.end + at], sum * SHRINK, 0u);
}

fn backtrack() {
    let levels = countTrailingZeros(trail) % 32u;
    node = select((node >> levels) ^ 1u, 0u, trail == 0u);
    trail = (trail >> levels) ^ 1u;
}

// Returns whether the walk is at a leaf that is worth a look.
fn seek_leaf() -> bool {
    var promising = false;
    for (var step = 0u; step < SEEK_STEPS; step += 1u) {
        if node == 0u {
            break;
        }
        if !promising && !precedes(best_under(node), worst) {
            backtrack();
            continue;
        }
        if node >= params.leaves {
            return true;
        }
        let left = best_under(2u * node);
        let right = best_under(2u * node + 1u);
        let goes_right = precedes(right, left);
        promising = precedes(select(left, right, goes_right), worst);
        if promising {
            node = 2u * node + u32(goes_right);
            trail = 2u * trail + u32(precedes(select(right, left, goes_right), worst));
        } else {
            backtrack();
        }
    }
    return false;
}

fn visit_leaf(lane: u32) {
    let first = (node - params.leaves) * LEAF;
    let start = start_of(first);
    for (var index = 0u; index < LEAF; index += 1u) {
        var sum = empty_sum();
        for (var dim = 0u; dim < DIMS; dim += 1u) {
            sum = add_term(sum, query[dim] - points[start + dim * LEAF + index]);
        }
        if bitcast<u32>(sum) <= worst.x {
            let entry = entry_for(marks[first + index], sum, params.first_point + first + index);
            if precedes(entry, worst) {
                worst = replace_worst(lane, entry, params.k);
            }
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let lane = group_number(id, grid) * THREADS + thread;
    if lane >= params.lanes {
        return;
    }
    let walk = select(walks[lane], vec2u(1u, 0u), params.first == 0u);
    node = walk.x;
    trail = walk.y;
    own = query_marks[lane];
    worst = heaps[lane];
    for (var dim = 0u; dim < DIMS; dim += 1u) {
        query[dim] = queries[start_of(lane) + dim * LEAF];
    }
    for (var visit = 0u; visit < params.visits; visit += 1u) {
        if node == 0u {
            break;
        }
        if seek_leaf() {
            visit_leaf(lane);
            backtrack();
        }
    }
    walks[lane] = vec2u(node, trail);
    if node != 0u {
        atomicStore(&unfinished, 1u);
    }
}
