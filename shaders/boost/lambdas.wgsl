// One invocation adds up LambdaRank's gradient and hessian for the row of one rank, over the pairs
// that it forms in its query of up to MAX_QUERY_ROWS, in the order of the other rows' ranks.
// A second dispatch `scales` them by the query's sum. src/boost/loss/rank.rs has the same formulas, with the reasons.

// import boost/query
// import common/arithmetic

@group(0) @binding(0) var<uniform> params: LambdasParams;
@group(0) @binding(1) var<storage, read> margins: array<f32>;
@group(0) @binding(2) var<storage, read> queries: array<u32>;
@group(0) @binding(3) var<storage, read_write> rankings: array<f32>;
@group(0) @binding(4) var<storage, read_write> gradients: array<vec2f>;

var<workgroup> dealt: array<atomic<u32>, 2>;
var<workgroup> hands: array<u32, THREADS>;

// What a pair's stake takes from one of its ranks; and for MAP, two sums over the ranks so far.
struct Rank {
    gain: f32,
    discount: f32,
    inverse: f32,
    found: f32,
    precisions: f32,
}

fn next_rank(last: Rank, at: u32, query: Span) -> Rank {
    if params.stake != BY_MAP {
        return Rank(rankings[ranked(GAINS, at)], rankings[ranked(DISCOUNTS, at)], 0.0, 0.0, 0.0);
    }
    let gain = f32(rankings[ranked(GAINS, at)] > 0.0);
    let inverse = divide(1.0, f32(at - query.start + 1u));
    let found = add(last.found, gain);
    let precisions = add(last.precisions, multiply(gain, inverse));
    return Rank(gain, subtract(multiply(found, inverse), precisions), inverse, found, precisions);
}

fn row_at(at: u32, query: Span) -> u32 {
    return query.start + u32(rankings[ranked(INDICES, at)]);
}

// Taking the two in the other order changes only signs.
fn stake_of(own: Rank, theirs: Rank, is_first: bool) -> f32 {
    let more = subtract(own.gain, theirs.gain);
    let rise = select(subtract(own.inverse, theirs.inverse), 0.0, (more > 0.0) == is_first);
    let change = abs(multiply(more, add(subtract(own.discount, theirs.discount), rise)));
    return select(1.0, change, params.stake == BY_NDCG || params.stake == BY_MAP);
}

fn sum_pairs(at: u32, query: Span, top_end: u32) {
    var whole = 1.0;
    var own = next_rank(Rank(), at, query);
    if params.stake == BY_NDCG {
        var ideal = 0.0;
        for (var other = query.start; other < top_end; other += 1u) {
            ideal = add(ideal, rankings[ranked(IDEAL_TERMS, other)]);
        }
        whole = max(ideal, 1e-30);
    } else if params.stake == BY_MAP {
        var rank = Rank();
        for (var other = query.start; other < query.end; other += 1u) {
            rank = next_rank(rank, other, query);
            if other == at {
                own = rank;
            }
        }
        whole = max(rank.found, 1.0);
    }

    let margin = flushed(margins[row_at(at, query)]);
    let is_level = flushed(margins[row_at(query.start, query)]) == flushed(margins[row_at(query.end - 1u, query)]);
    let end = select(top_end, query.end, at < top_end);
    var pair = vec2f();
    var later_pulls = 0.0;
    var theirs = Rank();
    for (var other = query.start; other < end; other += 1u) {
        theirs = next_rank(theirs, other, query);
        let gains = subtract(own.gain, theirs.gain);
        if gains != 0.0 {
            let lead = subtract(margin, flushed(margins[row_at(other, query)]));
            let gap = select(add(abs(lead), 0.01), 1.0, is_level);
            let inverse = divide(1.0, multiply(gap, add(exp_of(min(select(-lead, lead, gains > 0.0), 60.0)), 1.0)));
            let wrong = multiply(inverse, gap);
            let pull = multiply(inverse, stake_of(own, theirs, at < other));
            pair.x = add(pair.x, select(pull, -pull, gains > 0.0));
            pair.y = add(pair.y, multiply(pull, subtract(1.0, wrong)));
            later_pulls = select(later_pulls, add(later_pulls, pull), at < other);
        }
    }
    rankings[ranked(PULLS, at)] = divide(later_pulls, whole);
    gradients[row_at(at, query)] = vec2f(divide(pair.x, whole), divide(add(pair.y, pair.y), whole));
}

fn scale_row(row: u32, query: Span, top_end: u32) {
    var total = 0.0;
    for (var other = query.start; other < top_end; other += 1u) {
        total = add(total, rankings[ranked(PULLS, other)]);
    }
    total = max(add(total, total), 1e-3);
    let factor = divide(log_of(add(total, 1.0)), multiply(total, 0.6931472));
    gradients[row] = vec2f(multiply(gradients[row].x, factor), multiply(gradients[row].y, factor));
}

// The top ranks have far more pairs than the others. The first invocations take them, so that few wait for their neighbours.
fn dealt_rank(at: u32, thread: u32) -> u32 {
    if thread < 2u {
        atomicStore(&dealt[thread], 0u);
    }
    workgroupBarrier();
    if at < params.tile.rows && at < query_of(at).start + TOP_ROWS {
        hands[atomicAdd(&dealt[0], 1u)] = at;
    } else {
        hands[THREADS - 1u - atomicAdd(&dealt[1], 1u)] = at;
    }
    workgroupBarrier();
    return hands[thread];
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    var at = group_number(id, grid) * THREADS + thread;
    if params.scales == 0u {
        at = dealt_rank(at, thread);
    }
    if at >= params.tile.rows {
        return;
    }
    let query = query_of(at);
    let top_end = min(query.start + TOP_ROWS, query.end);
    if params.scales == 0u {
        sum_pairs(at, query, top_end);
    } else {
        scale_row(at, query, top_end);
    }
}
