// One workgroup finishes one plane of one node's histogram, and finds its best numeric split.
// An invocation has one of SEGMENTS runs of bins in one column.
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
@group(0) @binding(4) var<storage, read> steps: Steps;
@group(0) @binding(5) var<storage, read_write> cells: array<u32>;
@group(0) @binding(6) var<storage, read_write> candidates: array<Candidate>;

const SEGMENTS = THREADS / PLANE_COLUMNS;

var<workgroup> segment_sums: array<Sums, THREADS>;
var<workgroup> missing_sums: array<Sums, PLANE_COLUMNS>;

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
    own: u32,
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
    var both = Both(load_steps(indices.own + bin * WORDS_PER_BIN), vec4u());
    if indices.derived {
        both.sibling = load_steps(indices.sibling + bin * WORDS_PER_BIN);
    }
    return both;
}

fn finish_cell(indices: CellIndices, bin: u32, both: Both) -> Sums {
    let offset = bin * WORDS_PER_BIN;
    let sums = subtract_steps(both.own, both.sibling);
    if indices.derived {
        store_steps(indices.own + offset, sums);
    }
    if params.keep != 0u {
        store_steps(indices.child + offset, vec4u());
    }
    if !counts_rows() {
        return Sums(sums, 0u);
    }
    var count = load_count(indices.own + offset);
    if indices.derived {
        count = subtract64(count, load_count(indices.sibling + offset));
        store_count(indices.own + offset, count);
    }
    if params.keep != 0u {
        store_count(indices.child + offset, vec2u());
    }
    return Sums(sums, cut_off(count));
}

// A load cannot pass a store to the same buffer, so each bin is loaded before the last one is stored.
fn finish_run(indices: CellIndices, first_bin: u32, end_bin: u32) -> Sums {
    var sum = Sums();
    if first_bin < end_bin {
        var next = load_both(indices, first_bin);
        for (var bin = first_bin; bin < end_bin; bin += 1u) {
            let both = next;
            next = load_both(indices, min(bin + 1u, end_bin - 1u));
            sum = add_sums(sum, finish_cell(indices, bin, both));
        }
    }
    return sum;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let frontier = frontier_of_pass();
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
    let shape = columns[column];
    let indices = CellIndices(
        column_cells(nodes[node].slot, column),
        column_cells(nodes[frontier.first + (index ^ params.pass_nodes.subtract)].slot, column),
        column_cells(levels[params.pass_nodes.level].child_slots + index, column),
        nodes[node].derived != 0u,
    );

    let run = (shape.value_bins + SEGMENTS - 1u) / SEGMENTS;
    let first_bin = segment * run;
    let end_bin = min(first_bin + run, shape.value_bins);
    segment_sums[thread] = finish_run(indices, first_bin, end_bin);
    if segment == SEGMENTS - 1u {
        missing_sums[lane] = Sums();
        if shape.has_missing != 0u {
            missing_sums[lane] = finish_cell(indices, shape.value_bins, load_both(indices, shape.value_bins));
        }
    }
    workgroupBarrier();

    var best = vec2u();
    var middle = 0.0;
    if shape.categorical == 0u && first_bin < end_bin && is_allowed(node, column) {
        var left = Sums();
        var present = Sums();
        for (var other = 0u; other < SEGMENTS; other += 1u) {
            if other == segment {
                left = present;
            }
            present = add_sums(present, segment_sums[other * PLANE_COLUMNS + lane]);
        }
        let missing = missing_sums[lane];
        let scorer = scorer_of(node, add_sums(present, missing), shape.direction);
        // The next cell is on its way while this one is scored.
        var next = load_cell(indices.own + first_bin * WORDS_PER_BIN);
        for (var bin = first_bin; bin < end_bin; bin += 1u) {
            let cell = next;
            next = load_cell(indices.own + min(bin + 1u, end_bin - 1u) * WORDS_PER_BIN);
            if is_empty(cell) {
                continue;
            }
            left = add_sums(left, cell);
            let found = score_threshold(scorer, left, missing);
            if found.gain_bits > best.x {
                let rank = threshold_rank(shape.value_bins, bin, are_equal(left, present), found.missing_right);
                best = vec2u(found.gain_bits, lane * THRESHOLD_RANKS + rank);
                middle = found.middle;
            }
        }
    }

    let winner = workgroup_best(thread, best.x, best.y);
    let at = index * params.candidates + plane;
    if thread == 0u {
        candidates[at].gain_bits = winner.x;
    }
    if all(best == winner) {
        write_candidate(at, best, column);
        candidates[at].middle = middle;
    }
}
