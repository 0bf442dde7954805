// One workgroup searches some whole rare columns for all nodes of the pass, with no histogram. An
// invocation has one entry. Each column's entries are sorted by node and bin, and summed in that
// order, so the sums of any node's bins are a difference of two running sums.
//
// An empty bin only ties with the one before it, so the splits are those of search.wgsl. An invocation
// lists its split if no better one is known for the node yet; choose_contender.wgsl takes the best.

// import boost/allowed
// import boost/entries
// import boost/frontier
// import boost/gain
// import common/grid

@group(0) @binding(0) var<uniform> params: SearchEntriesParams;
@group(0) @binding(1) var<storage, read> block: array<u32>;
@group(0) @binding(2) var<storage, read> records: array<vec4u>;
@group(0) @binding(3) var<storage, read> steps: array<Steps>;
@group(0) @binding(4) var<storage, read> columns: array<ColumnShape>;
@group(0) @binding(5) var<storage, read> nodes: array<Node>;
@group(0) @binding(6) var<storage, read> levels: array<Level>;
@group(0) @binding(7) var<storage, read_write> node_sums: array<atomic<u32>>;
// Their count, and from the fifth word a Contender for each.
@group(0) @binding(8) var<storage, read_write> contenders: array<atomic<u32>>;

// A key is the index of a node, a bin, and the invocation, which makes it unique.
const BIN_SHIFT = THREAD_BITS;
const NODE_SHIFT = BIN_SHIFT + 8u;

var<workgroup> keys: array<u32, THREADS>;
var<workgroup> sorted_keys: array<u32, THREADS>;
var<workgroup> running_sums: array<vec4u, THREADS>;

// The first place from `start` to `end` whose key is not below `key`.
fn place_of(key: u32, start: u32, end: u32) -> u32 {
    var place = start;
    let bits = 32u - countLeadingZeros(end - start);
    for (var bit = 0u; bit < bits; bit += 1u) {
        let next = place + (1u << (bits - 1u - bit));
        place = select(place, next, next <= end && sorted_keys[min(next, end) - 1u] < key);
    }
    return place;
}

fn sums_before(place: u32) -> vec4u {
    return select(running_sums[max(place, 1u) - 1u], vec4u(), place == 0u);
}

fn sums_between(start: u32, end: u32) -> Sums {
    return Sums(subtract_steps(sums_before(end), sums_before(start)), (end - start) * u32(counts_rows()));
}

fn subtract_sums(a: Sums, b: Sums) -> Sums {
    return Sums(subtract_steps(a.steps, b.steps), a.rows - b.rows);
}

// One node's entries in one column, and the rest of its rows.
struct Run {
    key: u32,
    start: u32,
    end: u32,
    absent_bin: u32,
    absent: Sums,
}

fn sums_below(run: Run, bin: u32) -> Sums {
    let listed = sums_between(run.start, place_of(run.key + (bin << BIN_SHIFT), run.start, run.end));
    if run.absent_bin < bin {
        return add_sums(listed, run.absent);
    }
    return listed;
}

fn total_of(index: u32) -> Sums {
    let at = index * NODE_SUM_WORDS;
    let gradient = vec2u(atomicLoad(&node_sums[at]), atomicLoad(&node_sums[at + 1u]));
    let hessian = vec2u(atomicLoad(&node_sums[at + 2u]), atomicLoad(&node_sums[at + 3u]));
    return Sums(vec4u(gradient, hessian), atomicLoad(&node_sums[at + ROWS_WORD]) * u32(counts_rows()));
}

// The last entry in a bin tries the threshold after it. The first of a run also tries that after the
// absent rows.
fn search(column: u32, place: u32, start: u32, end: u32) {
    let key = sorted_keys[place];
    let index = key >> NODE_SHIFT;
    let node = levels[params.pass_nodes.level].first + params.pass_nodes.first + index;
    let value_bins = columns[column].value_bins;
    if index == NO_NODE || value_bins == 0u || !is_allowed(node, column) {
        return;
    }
    let total = total_of(index);
    var run = Run(index << NODE_SHIFT, 0u, 0u, columns[column].absent_bin, Sums());
    run.start = place_of(run.key, start, place);
    run.end = place_of((index + 1u) << NODE_SHIFT, place, end);
    run.absent = subtract_sums(total, sums_between(run.start, run.end));
    let is_last = place + 1u == run.end || sorted_keys[place + 1u] >> BIN_SHIFT != key >> BIN_SHIFT;
    let bins = vec2u(select(BINS, (key >> BIN_SHIFT) % BINS, is_last), select(BINS, run.absent_bin, place == run.start));
    let present = sums_below(run, value_bins);
    let scorer = scorer_of(node, total, columns[column].direction);

    var best = Contender(index, 0u, 0u, 0.0);
    for (var which = 0u; which < 2u; which += 1u) {
        let bin = select(min(bins.x, bins.y), max(bins.x, bins.y), which == 1u);
        if bin >= value_bins {
            break;
        }
        let left = sums_below(run, bin + 1u);
        if are_equal(left, sums_below(run, bin)) {
            continue;
        }
        let found = score_threshold(scorer, left, subtract_sums(total, present));
        if found.gain_bits > best.gain_bits {
            let rank = threshold_rank(value_bins, bin, are_equal(left, present), found.missing_right);
            best = Contender(index, found.gain_bits, (column - params.first_column) * THRESHOLD_RANKS + rank, found.middle);
        }
    }

    let known = index * NODE_SUM_WORDS + BEST_WORD;
    if best.gain_bits == 0u || best.gain_bits < atomicLoad(&node_sums[known]) {
        return;
    }
    if best.gain_bits >= atomicMax(&node_sums[known], best.gain_bits) {
        let at = 4u * (atomicAdd(&contenders[0], 1u) + 1u);
        atomicStore(&contenders[at], best.index);
        atomicStore(&contenders[at + 1u], best.gain_bits);
        atomicStore(&contenders[at + 2u], best.rank);
        atomicStore(&contenders[at + 3u], bitcast<u32>(best.middle));
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = group_number(id, grid);
    if group >= params.groups || frontier_of_pass(id, grid).count == 0u {
        return;
    }
    var piece = first_piece_of(group);
    let end_piece = first_piece_of(group + 1u);
    let base = start_of(piece);
    for (var bit = 1u; bit < THREAD_BITS + 1u; bit += 1u) {
        let next = min(piece + (THREADS >> bit), end_piece - 1u);
        piece = select(piece, next, start_of(next) <= base + thread);
    }
    let start = start_of(piece) - base;
    let end = start_of(piece + 1u) - base;

    var key = 0xffffffffu;
    var pair = vec4u();
    if thread < end {
        let entry = block[base + thread];
        let record = records[row_of(entry)];
        key = (index_in(record) << NODE_SHIFT) | (bin_of(entry) << BIN_SHIFT) | thread;
        pair = pair_of(record);
    }
    keys[thread] = key;
    workgroupBarrier();

    var place = start;
    for (var other = start; other < end; other += 1u) {
        place += u32(keys[other] < key);
    }
    place = select(thread, place, thread < end);
    sorted_keys[place] = key;
    running_sums[place] = pair;
    workgroupBarrier();

    // The sums may wrap, since only their differences count.
    var sums = running_sums[thread];
    for (var bit = 0u; bit < THREAD_BITS; bit += 1u) {
        if thread >= (1u << bit) {
            let earlier = running_sums[thread - (1u << bit)];
            sums = vec4u(add64(sums.xy, earlier.xy), add64(sums.zw, earlier.zw));
        }
        workgroupBarrier();
        running_sums[thread] = sums;
        workgroupBarrier();
    }
    if thread < end {
        search(column_of(piece), thread, start, end);
    }
}
