// One workgroup takes the best of one node's candidates, and gives the node two children.
// Their numbers depend on a race; the host renumbers the finished tree.

// import boost/batch
// import boost/best
// import boost/routes
// import common/grid
// import common/random

@group(0) @binding(0) var<uniform> params: SplitParams;
@group(0) @binding(1) var<storage, read> candidates: array<Candidate>;
@group(0) @binding(2) var<storage, read> columns: array<ColumnShape>;
@group(0) @binding(3) var<storage, read_write> nodes: array<Node>;
@group(0) @binding(4) var<storage, read_write> levels: array<array<atomic<u32>, 4>>;
@group(0) @binding(5) var<storage, read_write> routes: array<vec4u>;

// The words of a Level.
const FIRST = 0u;
const COUNT = 1u;
const GAP = 2u;
const CHILD_SLOTS = 3u;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    let first = atomicLoad(&levels[own(params.pass_nodes.level)][FIRST]);
    let count = atomicLoad(&levels[own(params.pass_nodes.level)][COUNT]);
    let children = first + count + atomicLoad(&levels[own(params.pass_nodes.level)][GAP]);
    let index = group_number(id, grid);
    if index == 0u && thread == 0u {
        atomicStore(&levels[own(params.pass_nodes.level + 1u)][FIRST], children);
        let child_slots = atomicLoad(&levels[own(params.pass_nodes.level)][CHILD_SLOTS]) + count;
        atomicStore(&levels[own(params.pass_nodes.level + 1u)][CHILD_SLOTS], child_slots);
    }

    var best = vec2u();
    var best_at = 0u;
    if index < params.pass_nodes.count && params.pass_nodes.first + index < count {
        for (var i = thread; i < params.candidates; i += THREADS) {
            let at = own(index) * params.candidates + i;
            if candidates[at].gain_bits == 0u {
                continue;
            }
            // Ties go by the table's order of columns, which a sparse table's tree does not keep.
            let other = vec2u(candidates[at].gain_bits, columns[candidates[at].column].source);
            if other.x > best.x || (other.x == best.x && other.y < best.y) {
                best = other;
                best_at = at;
            }
        }
    }

    let winner = workgroup_best(thread, best.x, best.y);
    if all(best == winner) {
        let node = first + params.pass_nodes.first + index;
        let left = children + atomicAdd(&levels[own(params.pass_nodes.level + 1u)][COUNT], 2u);
        nodes[own(node)].left = left;
        let column = candidates[best_at].column;
        nodes[own(node)].column = column;
        nodes[own(node)].gain = bitcast<f32>(best.x);
        nodes[own(node)].left_bins = candidates[best_at].left_bins;
        routes[own_routes() + node] = vec4u(left, column, best.y, test_of(candidates[best_at].left_bins));
        for (var side = 0u; side < 2u; side += 1u) {
            let direction = select(1, -1, side == 1u) * columns[column].direction;
            var child = Node();
            child.parent = node;
            child.path = mix_bits(nodes[own(node)].path + 1u + side);
            child.lower = select(nodes[own(node)].lower, candidates[best_at].middle, direction < 0);
            child.upper = select(nodes[own(node)].upper, candidates[best_at].middle, direction > 0);
            nodes[own(left + side)] = child;
            routes[own_routes() + left + side] = vec4u();
        }
    }
}
