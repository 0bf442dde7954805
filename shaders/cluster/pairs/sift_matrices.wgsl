// The same as `sift`, on matrix units. Each of eight subgroups of 32 multiplies 32 queries with 64 points,
// CHUNK dimensions at a time, while the next chunk is on its way. A file of matrices holds the sums, and
// defines SIDE, `clear`, `multiply` and `judge_all`.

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
@group(0) @binding(7) var<storage, read> live: array<u32>;

const CHUNK_QUADS = CHUNK / 4u;
// The padding spreads a matrix's rows over the banks of workgroup memory.
const LINE = CHUNK_QUADS + 2u;
const LOADS = BLOCK * CHUNK_QUADS / THREADS;

var<workgroup> query_chunk: array<vec4<f16>, BLOCK * LINE>;
var<workgroup> point_chunk: array<vec4<f16>, BLOCK * LINE>;
// A matrix is opaque, so each subgroup stores 16 x 16 products here to look at them.
var<workgroup> squares: array<vec4f, 2u * THREADS>;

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

// What a lane needs to judge its eight products of a square.
struct Square {
    first: u32,
    costs: vec4f,
    bars: vec4f,
    upper: vec2f,
    lower: vec2f,
}

// Gets ready for a subgroup's square to be stored.
fn open_square(down: u32, across: u32, corner: vec2u, thread: u32) -> Square {
    let first = 32u * down + 4u * across;
    let pair = corner + pair_at(thread, first);
    let square = Square(first, costs_of(pair.y), bars_of(pair.y), limits_of_query(pair.x), limits_of_query(pair.x + 8u));
    workgroupBarrier();
    return square;
}

fn judge_stored(square: Square, thread: u32) {
    let at = 64u * (thread / 32u) + thread % 32u;
    workgroupBarrier();
    judge(square.first, squares[at], square.upper, square.costs, square.bars);
    judge(square.first + 16u, squares[at + 32u], square.lower, square.costs, square.bars);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let strip = strip_of(id, grid);
    let own = vec2u(32u * (thread / 64u), 64u * (thread / 32u % 2u)) * LINE;
    let live_bits = live[strip.x / 32u];
    for (var tile = strip.x; tile < strip.y; tile += 1u) {
        if ((live_bits >> (tile % 32u)) & 1u) == 0u {
            continue;
        }
        let corner = corner_of(tile);
        fetch(corner, 0u, thread);
        clear();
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
        judge_all(corner, thread);
        publish(tile * THREADS + thread);
    }
}
