// One invocation walks one piece of a tree for one row, at four points of its rule, and adds what it finds to the
// row's Shapley values. A piece is up to DEPTH deep. src/boost/predict/paths.rs describes it, and gives the formula.
//
// The results are 64-bit integers, so the pieces can come in any order. Each column has its rows' low words,
// and then their high words.

// import boost/walk
// import common/grid
// import common/wide

@group(0) @binding(0) var<uniform> params: PredictParams;
@group(0) @binding(1) var<storage, read> codes: array<u32>;
@group(0) @binding(2) var<storage, read> page: array<vec4u>;
@group(0) @binding(3) var<storage, read> rules: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> results: array<atomic<u32>>;

// What the way back needs of an edge.
struct Frame {
    slope_change: vec4f,
    // The sum over its sibling's leaves, and what that gave their player, if the walk has been there.
    sibling_sum: vec4f,
    sibling_term: f32,
    column: u32,
}

fn add_result(row: u32, column: u32, value: f32) {
    const WORD = 4294967296.0;
    let scaled = abs(value) * f32(1u << (FRACTION_BITS - 32u));
    let magnitude = vec2u(u32(fract(scaled) * WORD), u32(scaled));
    let term = select(magnitude, negate64(magnitude), value < 0.0);
    let at = 2u * column * params.rows + row;
    atomicAdd(&results[at + params.rows], high_with_carry(term, atomicAdd(&results[at], term.x)));
}

// Where the result for a player, or for two, goes.
fn column_of(player: u32, partner: u32) -> u32 {
    if params.partners == 0u {
        return player;
    }
    return player * params.partners + partner % params.partners;
}

// One of 64 bits.
fn bit(place: u32) -> vec2u {
    return select(vec2u(1u, 0u), vec2u(0u, 1u), place >= 32u) << vec2u(place % 32u);
}

fn walk_piece(entry: vec4u, row: u32) {
    let points = rules[2u * entry.z];
    let rests = 1.0 - points;
    let strayed_slope = -1.0 / rests;
    var frames: array<Frame, DEPTH>;
    // Above the edge at each depth.
    var products: array<vec4f, DEPTH>;
    products[0] = rules[2u * entry.z + 1u];
    // For each depth, whether the row has left the path at an edge of that player so far.
    var strays = vec2u();
    var depth = 0u;
    var sum = vec4f();
    var term = 0.0;
    var at = entry.x;
    for (var leaf = 1u; leaf <= entry.y; leaf += 1u) {
        let head = page[at];
        var product = products[depth];
        for (var down = 1u; down <= head.x; down += 1u) {
            let edge = page[at + down];
            let split = page[edge.x];
            let had_strayed = edge.y > 1u && any((strays & bit(edge.y / 2u - 1u)) != vec2u());
            let has_strayed = had_strayed || goes_right(split, word_of(row, split.y / 2u)) != ((edge.y & 1u) != 0u);
            strays = select(strays & ~bit(depth), strays | bit(depth), has_strayed);

            let so_far = bitcast<f32>(edge.z);
            let share = so_far * bitcast<f32>(edge.w);
            let inverse = 1.0 / (so_far * rests + points);
            let factor = share * rests + select(points, vec4f(), has_strayed);
            let slope = select((1.0 - share) / (share * rests + points), strayed_slope, has_strayed);
            let slope_change = select(slope - (1.0 - so_far) * inverse, vec4f(), had_strayed);
            frames[depth] = Frame(slope_change, sum, term, split.x);
            if (edge.y & 1u) == 0u {
                products[depth] = product;
            }
            product *= select(factor * inverse, vec4f(bitcast<f32>(edge.w)), had_strayed);
            sum = vec4f();
            term = 0.0;
            depth += 1u;
        }
        at += 1u + head.x;
        sum = bitcast<f32>(head.z) * product;
        for (var up = 1u; up <= head.y; up += 1u) {
            depth -= 1u;
            let frame = frames[depth];
            let terms = frame.slope_change * sum;
            for (var above = 0u; above < depth && params.partners != 0u; above += 1u) {
                if frames[above].column != frame.column {
                    add_result(row, column_of(frame.column, frames[above].column), dot(terms, frames[above].slope_change));
                }
            }
            sum += frame.sibling_sum;
            term = frame.sibling_term + dot(terms, vec4f(1.0));
            // The last edge back is followed by its sibling, which takes the term along.
            if up < head.y || leaf == entry.y {
                add_result(row, column_of(frame.column, frame.column), term);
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
    let groups = (params.rows + THREADS - 1u) / THREADS;
    let entry = group_number(id, grid) / groups;
    let row = group_number(id, grid) % groups * THREADS + thread;
    if row >= params.rows || entry >= params.count {
        return;
    }
    stage_row(row);
    walk_piece(page[params.first_entry + entry], row);
}
