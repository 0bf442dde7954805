// One invocation works out the mark of one node on the level that starts at `first`, from its LEAF points or
// its two children. In stage 0 it also finds the node's box.

// import cluster/layout
// import common/grid

@group(0) @binding(0) var<uniform> params: RoundParams;
@group(0) @binding(1) var<storage, read> points: array<f32>;
@group(0) @binding(2) var<storage, read_write> marks: array<Mark>;
@group(0) @binding(3) var<storage, read_write> boxes: array<vec2f>;

fn merged(a: Mark, b: Mark) -> Mark {
    var component = select(MIXED, a.component, a.component == b.component || b.row == NONE);
    component = select(component, b.component, a.row == NONE);
    return Mark(min(a.row, b.row), min(a.core, b.core), component, 0.0);
}

fn fold_leaf(node: u32) {
    let first = min((node - params.leaves) * LEAF, params.len);
    let end = min(first + LEAF, params.len);
    var mark = Mark(NONE, PADDING_CORE, MIXED, 0.0);
    for (var point = first; point < end; point += 1u) {
        mark = merged(mark, marks[point]);
    }
    marks[params.end + node] = mark;
    for (var dim = 0u; dim < DIMS && params.stage == 0u; dim += 1u) {
        var box = vec2f(1.0, -1.0) * bitcast<f32>(OUTSIDE_BITS);
        for (var point = first; point < end; point += 1u) {
            let value = points[start_of(point) + dim * LEAF];
            box = vec2f(min(box.x, value), max(box.y, value));
        }
        boxes[node * DIMS + dim] = box;
    }
}

fn fold_children(node: u32) {
    marks[params.end + node] = merged(marks[params.end + 2u * node], marks[params.end + 2u * node + 1u]);
    for (var dim = 0u; dim < DIMS && params.stage == 0u; dim += 1u) {
        let left = boxes[2u * node * DIMS + dim];
        let right = boxes[(2u * node + 1u) * DIMS + dim];
        boxes[node * DIMS + dim] = vec2f(min(left.x, right.x), max(left.y, right.y));
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let at = group_number(id, grid) * THREADS + thread;
    if at >= params.first {
        return;
    }
    if params.first == params.leaves {
        fold_leaf(params.first + at);
    } else {
        fold_children(params.first + at);
    }
}
