// An invocation's 64 pairs of a tile, as a bit for each whose query wants its point, and one for the reverse.
// The importer binds the limits and the two lists of bits, which `deal` leaves cleared.

// import cluster/pairs/limits

var<private> by_queries: vec2u;
var<private> by_points: vec2u;

// A cost and a bar.
fn limits_of_query(query: u32) -> vec2f {
    return vec2f(query_limits[COSTS * params.lanes + query], query_limits[BARS * params.lanes + query]);
}

fn greatest(values: vec4f) -> f32 {
    return max(max(values.x, values.y), max(values.z, values.w));
}

fn bits_from(first: u32, values: vec4f, least: f32) -> vec2u {
    let flags = select(vec4u(), vec4u(1u, 2u, 4u, 8u), values >= vec4f(least));
    let bits = (flags.x | flags.y | flags.z | flags.w) << (first % 32u);
    return select(vec2u(bits, 0u), vec2u(0u, bits), first >= 32u);
}

// Judges the products of a query with four points, which have the bits from `first`.
fn judge(first: u32, products: vec4f, query: vec2f, costs: vec4f, bars: vec4f) {
    let forward = products - costs;
    let back = products - bars;
    if max(greatest(forward) - query.y, greatest(back) - query.x) >= 0.0 {
        by_queries |= bits_from(first, forward, query.y);
        by_points |= bits_from(first, back, query.x);
    }
}

// Those of the four points from a multiple of four.
fn costs_of(point: u32) -> vec4f {
    return point_limits[(COSTS * params.points + point) / 4u];
}

fn bars_of(point: u32) -> vec4f {
    return select(vec4f(NEVER), point_limits[(BARS * params.points + point) / 4u], params.both_ways != 0u);
}

fn publish(at: u32) {
    if (by_queries.x | by_queries.y) != 0u {
        wanted_by_queries[at] = by_queries;
    }
    if (by_points.x | by_points.y) != 0u {
        wanted_by_points[at] = by_points;
    }
    by_queries = vec2u();
    by_points = vec2u();
}
