// One workgroup takes the best of one node's candidates, and gives the node two children.
// Their numbers depend on a race; the host renumbers the finished tree.

// import boost/best
// import common/grid

@group(0) @binding(0) var<uniform> params: TrainParams;
@group(0) @binding(1) var<storage, read> candidates: array<Candidate>;
@group(0) @binding(2) var<storage, read_write> nodes: array<Node>;
@group(0) @binding(3) var<storage, read_write> levels: array<array<atomic<u32>, 2>>;

// The words of a Level.
const FIRST = 0u;
const COUNT = 1u;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let first = atomicLoad(&levels[params.level][FIRST]);
    let count = atomicLoad(&levels[params.level][COUNT]);
    let place = group_number(id, grid);
    if place == 0u && thread == 0u {
        atomicStore(&levels[params.level + 1u][FIRST], first + count);
    }

    var best = vec2u();
    var best_at = 0u;
    if place < params.nodes && params.first_node + place < count {
        for (var i = thread; i < params.candidates; i += THREADS) {
            let at = place * params.candidates + i;
            let other = vec2u(candidates[at].gain_bits, candidates[at].column);
            if other.x > best.x || (other.x == best.x && other.y < best.y) {
                best = other;
                best_at = at;
            }
        }
    }

    let winner = workgroup_best(thread, best.x, best.y);
    if all(best == winner) {
        let node = first + params.first_node + place;
        let left = first + count + atomicAdd(&levels[params.level + 1u][COUNT], 2u);
        nodes[node].left = left;
        nodes[node].column = best.y;
        nodes[node].gain = bitcast<f32>(best.x);
        nodes[node].left_bins = candidates[best_at].left_bins;
        var child = Node();
        child.parent = node;
        nodes[left] = child;
        nodes[left + 1u] = child;
    }
}
