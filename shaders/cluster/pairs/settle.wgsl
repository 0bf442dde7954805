// A team of TEAM invocations measures one query's candidates exactly. Its first puts them in the heap, and
// raises the query's bar. A query with more candidates than its room is marked SPOILED, and wants no more.
// An invocation measures at most 36 rows of at most 4,096 dimensions.

// import cluster/heap
// import cluster/measure
// import cluster/pairs/limits
// import common/grid

@group(0) @binding(0) var<uniform> params: PairParams;
@group(0) @binding(1) var<storage, read> queries: array<vec4f>;
@group(0) @binding(2) var<storage, read> points: array<vec4f>;
@group(0) @binding(3) var<storage, read> query_marks: array<Mark>;
@group(0) @binding(4) var<storage, read> marks: array<Mark>;
@group(0) @binding(5) var<storage, read> candidates: array<u32>;
@group(0) @binding(6) var<storage, read_write> counts: array<u32>;
@group(0) @binding(7) var<storage, read_write> heaps: array<vec4u>;
@group(0) @binding(8) var<storage, read_write> limits: array<f32>;

// Any two f16 rows are nearer than this, and its square fits f32.
const FARTHEST = 1e15;

var<workgroup> entries: array<vec4u, THREADS>;
var<workgroup> most_here: atomic<u32>;
var<workgroup> most: u32;
var<workgroup> farthest: atomic<u32>;

fn measure(query: u32, point: u32) -> u32 {
    var sum = empty_sum();
    for (var quad = 0u; quad < QUADS; quad += 4u) {
        let a = query * QUADS + quad;
        let b = point * QUADS + quad;
        let gaps = mat4x4f(
            queries[a] - points[b],
            queries[a + 1u] - points[b + 1u],
            queries[a + 2u] - points[b + 2u],
            queries[a + 3u] - points[b + 3u],
        );
        sum = add_terms(add_terms(add_terms(add_terms(sum, gaps[0]), gaps[1]), gaps[2]), gaps[3]);
    }
    return bitcast<u32>(sum);
}

// No point at a greater distance is wanted.
fn reach_of(core: u32, worst: vec4u) -> f32 {
    // Where the query's own core distance is the weight, only a nearer point can do better.
    return sqrt(bitcast<f32>(select(worst.x, min(worst.x, worst.y), worst.x == core))) + FLUSHED;
}

fn bar_of(query: u32, distance: f32) -> f32 {
    let reach = min(distance * params.scale + limits[ERRORS * params.lanes + query], FARTHEST);
    return limits[HALF_NORMS * params.lanes + query] - 0.5 * REACH_FACTOR * reach * reach;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let first = params.first_block * BLOCK + group_number(id, grid) * (THREADS / TEAM);
    if first >= (params.first_block + params.blocks) * BLOCK {
        return;
    }
    let query = first + thread / TEAM;
    let member = thread % TEAM;
    let is_spoiled = counts[query] > params.room;
    let count = select(counts[query], 0u, is_spoiled);
    if thread == 0u {
        atomicStore(&most_here, 0u);
        atomicStore(&farthest, 0u);
    }
    workgroupBarrier();
    if member == 0u {
        atomicMax(&most_here, count);
    }
    workgroupBarrier();
    if thread == 0u {
        most = atomicLoad(&most_here);
    }
    let end = workgroupUniformLoad(&most);
    let core = query_marks[query].core;
    var worst = heaps[query];
    for (var done = 0u; done < end; done += TEAM) {
        if done + member < count {
            let point = candidates[query * params.room + done + member];
            let mark = marks[point];
            let distance = measure(query, point);
            entries[thread] = vec4u(max(distance, max(core, mark.core)), distance, mark.row, params.first_point + point);
        }
        workgroupBarrier();
        let found = select(0u, min(max(count, done) - done, TEAM), member == 0u);
        for (var at = 0u; at < found; at += 1u) {
            if precedes(entries[thread + at], worst) {
                worst = replace_worst(query, entries[thread + at], params.k);
            }
        }
        workgroupBarrier();
    }
    if member == 0u {
        counts[query] = select(0u, SPOILED, is_spoiled);
        let wants = !is_spoiled && core <= worst.x;
        let reach = reach_of(core, worst);
        limits[BARS * params.lanes + query] = select(NEVER, bar_of(query, reach), wants);
        atomicMax(&farthest, select(0u, bitcast<u32>(reach), wants));
    }
    workgroupBarrier();
    if thread == 0u {
        limits[REACHES * params.lanes + first] = bitcast<f32>(atomicLoad(&farthest));
    }
}
