// The same as `sift`, on matrix units. Each of eight subgroups of 32 multiplies 32 queries with 64 points,
// CHUNK dimensions at a time, while the next chunk is on its way. A file of matrices defines their SIDE.

// import cluster/pairs/matrix_pairs
// import cluster/pairs/tiles
// import cluster/pairs/verdicts

@group(0) @binding(0) var<uniform> params: PairParams;
@group(0) @binding(1) var<storage, read> queries: array<vec4<f16>>;
@group(0) @binding(2) var<storage, read> points: array<vec4<f16>>;
@group(0) @binding(3) var<storage, read> query_limits: array<f32>;
@group(0) @binding(4) var<storage, read> point_limits: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> wanted_by_queries: array<vec2u>;
@group(0) @binding(6) var<storage, read_write> wanted_by_points: array<vec2u>;

const CHUNK_QUADS = CHUNK / 4u;
// The padding spreads a matrix's rows over the banks of workgroup memory.
const LINE = CHUNK_QUADS + 2u;
const LOADS = BLOCK * CHUNK_QUADS / THREADS;
const DOWN = 32u / SIDE;
const ACROSS = 64u / SIDE;

var<workgroup> query_chunk: array<vec4<f16>, BLOCK * LINE>;
var<workgroup> point_chunk: array<vec4<f16>, BLOCK * LINE>;
// A matrix is opaque, so each subgroup stores 16 x 16 products here to look at them.
var<workgroup> squares: array<vec4f, 2u * THREADS>;

var<private> sums: array<Sums, DOWN * ACROSS>;
var<private> query_quads: array<vec4<f16>, LOADS>;
var<private> point_quads: array<vec4<f16>, LOADS>;

fn fetch(corner: vec2u, first: u32, thread: u32) {
    let at = (corner + thread / CHUNK_QUADS) * QUADS + first + thread % CHUNK_QUADS;
    for (var load = 0u; load < LOADS; load += 1u) {
        query_quads[load] = queries[at.x + load * (THREADS / CHUNK_QUADS * QUADS)];
        point_quads[load] = points[at.y + load * (THREADS / CHUNK_QUADS * QUADS)];
    }
}

fn share(thread: u32) {
    let at = thread / CHUNK_QUADS * LINE + thread % CHUNK_QUADS;
    for (var load = 0u; load < LOADS; load += 1u) {
        query_chunk[at + load * (THREADS / CHUNK_QUADS * LINE)] = query_quads[load];
        point_chunk[at + load * (THREADS / CHUNK_QUADS * LINE)] = point_quads[load];
    }
}

// Adds SIDE dimensions, from these places in the two chunks.
fn multiply(at: vec2u) {
    var lefts: array<Left, DOWN>;
    for (var down = 0u; down < DOWN; down += 1u) {
        lefts[down] = coopLoadT<Left>(&query_chunk[at.x + down * SIDE * LINE], LINE);
    }
    for (var across = 0u; across < ACROSS; across += 1u) {
        let right = coopLoad<Right>(&point_chunk[at.y + across * SIDE * LINE], LINE);
        for (var down = 0u; down < DOWN; down += 1u) {
            sums[down * ACROSS + across] = coopMultiplyAdd(lefts[down], right, sums[down * ACROSS + across]);
        }
    }
}

fn judge_square(down: u32, across: u32, corner: vec2u, thread: u32) {
    const EACH = 16u / SIDE;
    let own = 64u * (thread / 32u);
    let first = 32u * down + 4u * across;
    let pair = corner + pair_at(thread, first);
    let costs = costs_of(pair.y);
    let bars = bars_of(pair.y);
    let upper = limits_of_query(pair.x);
    let lower = limits_of_query(pair.x + 8u);
    workgroupBarrier();
    for (var part = 0u; part < EACH * EACH; part += 1u) {
        let number = (EACH * down + part / EACH) * ACROSS + EACH * across + part % EACH;
        coopStoreT(sums[number], &squares[own + 32u * (part / EACH) + 2u * (part % EACH)], 4u);
    }
    workgroupBarrier();
    judge(first, squares[own + thread % 32u], upper, costs, bars);
    judge(first + 16u, squares[own + 32u + thread % 32u], lower, costs, bars);
}

// These are written out, since a variable index would take the sums out of their registers.
fn judge_row(down: u32, corner: vec2u, thread: u32) {
    judge_square(down, 0u, corner, thread);
    judge_square(down, 1u, corner, thread);
    judge_square(down, 2u, corner, thread);
    judge_square(down, 3u, corner, thread);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let strip = strip_of(id, grid);
    let own = vec2u(32u * (thread / 64u), 64u * (thread / 32u % 2u)) * LINE;
    for (var tile = strip.x; tile < strip.y; tile += 1u) {
        let corner = corner_of(tile);
        fetch(corner, 0u, thread);
        for (var number = 0u; number < DOWN * ACROSS; number += 1u) {
            sums[number] = Sums();
        }
        for (var first = 0u; first < QUADS; first += CHUNK_QUADS) {
            workgroupBarrier();
            share(thread);
            workgroupBarrier();
            if first + CHUNK_QUADS < QUADS {
                fetch(corner, first + CHUNK_QUADS, thread);
            }
            for (var quad = 0u; quad < CHUNK_QUADS; quad += SIDE / 4u) {
                multiply(own + quad);
            }
        }
        judge_row(0u, corner, thread);
        judge_row(1u, corner, thread);
        publish(tile * THREADS + thread);
    }
}
