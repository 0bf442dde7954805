// One invocation adds some leaves' exact Shapley values to one row's, in order. The host bounds
// their steps. src/boost/predict/paths.rs describes a path, and gives the formula.

// import boost/walk
// import common/grid

@group(0) @binding(0) var<uniform> params: PredictParams;
@group(0) @binding(1) var<storage, read> codes: array<u32>;
@group(0) @binding(2) var<storage, read> page: array<vec4u>;
@group(0) @binding(3) var<storage, read> points: array<vec2f>;
@group(0) @binding(4) var<storage, read_write> results: array<f32>;

// One bit for each player of the path that the row does not follow.
fn strays_of(first_step: u32, count: u32, first_word: u32) -> vec2u {
    var strays = vec2u();
    for (var at = first_step; at < first_step + count; at += 1u) {
        let step = page[at];
        let split = page[step.x];
        let strayed = u32(goes_right(split, codes[first_word + split.y / 2u])) ^ step.y;
        strays |= select(vec2u(strayed, 0u), vec2u(0u, strayed), step.z >= 32u) << vec2u(step.z % 32u);
    }
    return strays;
}

fn follows(strays: vec2u, player: u32) -> f32 {
    return f32(1u - ((select(strays.x, strays.y, player >= 32u) >> (player % 32u)) & 1u));
}

// Where the result for a player, or for two, goes.
fn column_of(player: u32, partner: u32) -> u32 {
    return select(player * params.partners + partner % max(params.partners, 1u), player, params.partners == 0u);
}

fn add_path(at: u32, row: u32) {
    let head = page[at];
    let players = head.y;
    let first_player = at + 1u + head.x;
    let strays = strays_of(at + 1u, head.x, row * params.words_per_row);
    let count = (players + 1u) / 2u;
    let first_point = count * (count - 1u) / 2u;
    var products: array<f32, MAX_DEPTH / 2u>;
    for (var point = 0u; point < count; point += 1u) {
        let rule = points[first_point + point];
        var product = rule.y;
        for (var player = 0u; player < players; player += 1u) {
            product *= mix(bitcast<f32>(page[first_player + player].y), follows(strays, player), rule.x);
        }
        products[point] = product;
    }
    for (var player = 0u; player < players; player += 1u) {
        let entry = page[first_player + player];
        let share = bitcast<f32>(entry.y);
        let followed = follows(strays, player);
        var integral = 0.0;
        for (var point = 0u; point < count; point += 1u) {
            integral += products[point] / max(mix(share, followed, points[first_point + point].x), 1e-30);
        }
        let value = bitcast<f32>(head.z) * (followed - share);
        results[column_of(entry.x, entry.x) * params.rows + row] += value * integral;
        for (var other = 0u; other < player && params.partners != 0u; other += 1u) {
            let partner = page[first_player + other];
            let shares = vec2f(share, bitcast<f32>(partner.y));
            let both = vec2f(followed, follows(strays, other));
            var joint = 0.0;
            for (var point = 0u; point < count; point += 1u) {
                let factors = max(mix(shares, both, points[first_point + point].x), vec2f(1e-30));
                joint += products[point] / factors.x / factors.y;
            }
            results[column_of(entry.x, partner.x) * params.rows + row] += value * (both.y - shares.y) * joint;
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = group_number(id, grid) * THREADS + thread;
    if row >= params.rows {
        return;
    }
    var at = params.first_record;
    for (var path = 0u; path < params.count; path += 1u) {
        add_path(at, row);
        at = page[at].w;
    }
}
