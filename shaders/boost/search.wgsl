// One workgroup finishes one plane of one node's histogram, and finds its best numeric split.
// An invocation has one of SEGMENTS runs of bins in one column. Plain floats bound each split's gain,
// and only those that might be the best are scored exactly.
//
// Finishing is the subtraction for a derived node, and clearing the slot that the node's built
// child will take. Ties go to the lowest column, then the lowest bin, then to missing on the left.

// import boost/allowed
// import boost/best
// import boost/candidate
// import boost/cell_sums
// import boost/frontier
// import common/grid

@group(0) @binding(0) var<uniform> params: SearchParams;
@group(0) @binding(1) var<storage, read> columns: array<ColumnShape>;
@group(0) @binding(2) var<storage, read> nodes: array<Node>;
@group(0) @binding(3) var<storage, read> levels: array<Level>;
@group(0) @binding(4) var<storage, read> steps: array<Steps>;
@group(0) @binding(5) var<storage, read_write> cells: array<u32>;
@group(0) @binding(6) var<storage, read_write> candidates: array<Candidate>;

const SEGMENTS = THREADS / PLANE_COLUMNS;
// The sums before a segment come in two steps, by way of blocks of so many segments.
const BLOCK = 8u;

// Apart, since a whole `Sums` would be padded to twice their size.
var<workgroup> segment_steps: array<vec4u, THREADS>;
var<workgroup> segment_rows: array<u32, THREADS * LIMITED + 1u>;
var<workgroup> block_sums: array<Sums, THREADS / BLOCK>;
var<workgroup> missing_sums: array<Sums, PLANE_COLUMNS>;
// The bits of a gain that some split is sure to reach.
var<workgroup> sure_gain: atomic<u32>;

fn store_steps(at: u32, sums: vec4u) {
    cells[at] = sums.x;
    cells[at + HIGH_WORD] = sums.y;
    cells[at + HESSIAN] = sums.z;
    cells[at + HIGH_WORD + HESSIAN] = sums.w;
}

fn store_count(at: u32, count: vec2u) {
    cells[at + COUNT] = count.x;
    cells[at + COUNT + HESSIAN] = count.y;
}

// Where one column of a node is, and what finishes it.
struct CellIndices {
    node: u32,
    sibling: u32,
    child: u32,
    derived: bool,
}

// One bin of a node, and what is to be subtracted from it.
struct Both {
    own: vec4u,
    sibling: vec4u,
}

fn load_both(indices: CellIndices, bin: u32) -> Both {
    var both = Both(load_steps(indices.node + bin * WORDS_PER_BIN), vec4u());
    if indices.derived {
        both.sibling = load_steps(indices.sibling + bin * WORDS_PER_BIN);
    }
    return both;
}

fn finish_cell(indices: CellIndices, bin: u32, both: Both) -> Sums {
    let offset = bin * WORDS_PER_BIN;
    let sums = subtract_steps(both.own, both.sibling);
    if indices.derived {
        store_steps(indices.node + offset, sums);
    }
    if params.keep != 0u {
        store_steps(indices.child + offset, vec4u());
    }
    if !counts_rows() {
        return Sums(sums, 0u);
    }
    var count = load_count(indices.node + offset);
    if indices.derived {
        count = subtract64(count, load_count(indices.sibling + offset));
        store_count(indices.node + offset, count);
    }
    if params.keep != 0u {
        store_count(indices.child + offset, vec2u());
    }
    return Sums(sums, cut_off(count));
}

// A load cannot pass a store to the same buffer, so each bin is loaded before the last one is stored.
fn finish_run(indices: CellIndices, first_bin: u32, end_bin: u32, value_bins: u32, lane: u32) -> Sums {
    var sum = Sums();
    if first_bin < end_bin {
        var next = load_both(indices, first_bin);
        for (var bin = first_bin; bin < end_bin; bin += 1u) {
            let both = next;
            next = load_both(indices, min(bin + 1u, end_bin - 1u));
            let cell = finish_cell(indices, bin, both);
            if bin == value_bins {
                missing_sums[lane] = cell;
            } else {
                sum = add_sums(sum, cell);
            }
        }
    }
    return sum;
}

// The part of a run that may hold the best split: its bins, and the sums before the first.
struct Stretch {
    first_bin: u32,
    end_bin: u32,
    left: Sums,
}

// The bin of a run whose gain may be the highest, the bound on that, and that on all others.
struct Favourite {
    stretch: Stretch,
    highest: vec2f,
}

fn find_favourite(at: u32, run: Stretch, total: Sums, missing: Sums) -> Favourite {
    var favourite = Favourite(run, vec2f());
    var left = run.left;
    var sure = 0.0;
    // The next cell is on its way while this one is judged.
    var next = load_cell(at + run.first_bin * WORDS_PER_BIN);
    for (var bin = run.first_bin; bin < run.end_bin; bin += 1u) {
        let cell = next;
        next = load_cell(at + min(bin + 1u, run.end_bin - 1u) * WORDS_PER_BIN);
        if is_empty(cell) {
            continue;
        }
        let before = left;
        left = add_sums(left, cell);
        var bounds = gain_bounds(total, left);
        if !is_empty(missing) {
            bounds = max(bounds, gain_bounds(total, add_sums(left, missing)));
        }
        sure = max(sure, bounds.x);
        if bounds.y > favourite.highest.x {
            favourite = Favourite(Stretch(bin, bin + 1u, before), vec2f(bounds.y, favourite.highest.x));
        } else {
            favourite.highest.y = max(favourite.highest.y, bounds.y);
        }
    }
    atomicMax(&sure_gain, bitcast<u32>(sure));
    return favourite;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    let frontier = frontier_of_pass(id, grid);
    let group = group_number(id, grid);
    let index = group / params.range.planes;
    if index >= frontier.count {
        return;
    }
    let node = frontier.first + index;
    let plane = params.range.first_plane + group % params.range.planes;
    let lane = thread % PLANE_COLUMNS;
    let segment = thread / PLANE_COLUMNS;
    let column = plane * PLANE_COLUMNS + lane;
    let value_bins = columns[column].value_bins;
    let all_bins = value_bins + columns[column].has_missing;
    let indices = CellIndices(
        column_cells(nodes[own(node)].slot, column),
        column_cells(nodes[own(frontier.first + (index ^ params.pass_nodes.subtract))].slot, column),
        column_cells(levels[own(params.pass_nodes.level)].child_slots + index, column),
        nodes[own(node)].derived != 0u,
    );

    if segment == 0u && value_bins == all_bins {
        missing_sums[lane] = Sums();
    }
    if thread == 0u {
        atomicStore(&sure_gain, 0u);
    }
    let length = (all_bins + SEGMENTS - 1u) / SEGMENTS;
    var run = Stretch(segment * length, min(segment * length + length, value_bins), Sums());
    let sum = finish_run(indices, run.first_bin, min(run.first_bin + length, all_bins), value_bins, lane);
    segment_steps[thread] = sum.steps;
    if counts_rows() {
        segment_rows[thread] = sum.rows;
    }
    workgroupBarrier();

    for (var other = segment / BLOCK * BLOCK; other < segment; other += 1u) {
        let at = other * PLANE_COLUMNS + lane;
        run.left = add_sums(run.left, Sums(segment_steps[at], select(0u, segment_rows[at * LIMITED], counts_rows())));
    }
    if segment % BLOCK == BLOCK - 1u {
        block_sums[segment / BLOCK * PLANE_COLUMNS + lane] = add_sums(run.left, sum);
    }
    workgroupBarrier();

    var present = Sums();
    var favourite = Favourite();
    let missing = missing_sums[lane];
    if run.first_bin < run.end_bin && columns[column].categorical == 0u && is_allowed(node, column) {
        for (var block = 0u; block < SEGMENTS / BLOCK; block += 1u) {
            if block == segment / BLOCK {
                run.left = add_sums(run.left, present);
            }
            present = add_sums(present, block_sums[block * PLANE_COLUMNS + lane]);
        }
        favourite = find_favourite(indices.node, run, add_sums(present, missing), missing);
    }
    workgroupBarrier();

    var best = vec2u();
    var middle = 0.0;
    let is_open = bitcast<vec2u>(favourite.highest) >= vec2u(max(atomicLoad(&sure_gain), 1u));
    if is_open.x {
        if !is_open.y {
            run = favourite.stretch;
        }
        let scorer = scorer_of(node, add_sums(present, missing), columns[column].direction);
        var next = load_cell(indices.node + run.first_bin * WORDS_PER_BIN);
        let end_bin = run.end_bin;
        for (var bin = run.first_bin; bin < end_bin; bin += 1u) {
            let cell = next;
            next = load_cell(indices.node + min(bin + 1u, end_bin - 1u) * WORDS_PER_BIN);
            if is_empty(cell) {
                continue;
            }
            run.left = add_sums(run.left, cell);
            let found = score_threshold(scorer, run.left, missing);
            if found.gain_bits > best.x {
                let rank = threshold_rank(value_bins, bin, are_equal(run.left, present), found.missing_right);
                best = vec2u(found.gain_bits, lane * THRESHOLD_RANKS + rank);
                middle = found.middle;
            }
        }
    }

    let winner = workgroup_best(thread, best.x, best.y);
    let at = own(index) * params.candidates + plane;
    if thread == 0u {
        candidates[at].gain_bits = winner.x;
    }
    if all(best == winner) {
        write_candidate(at, best, column);
        candidates[at].middle = middle;
    }
}
