// One workgroup finds the best subset of one categorical column for one node; an invocation has one
// bin. Sorted by gradient over hessian, the best subset is a prefix (Fisher, 1958).
//
// The missing bin is sorted like any other. Bins that the node has no rows in go with it.

// import boost/allowed
// import boost/best
// import boost/cell_sums
// import boost/frontier
// import common/arithmetic
// import common/float_bits
// import common/grid

@group(0) @binding(0) var<uniform> params: SearchCategoriesParams;
@group(0) @binding(1) var<storage, read> columns: array<ColumnShape>;
@group(0) @binding(2) var<storage, read> categorical_columns: array<u32>;
@group(0) @binding(3) var<storage, read> nodes: array<Node>;
@group(0) @binding(4) var<storage, read> levels: array<Level>;
@group(0) @binding(5) var<storage, read> steps: array<Steps>;
@group(0) @binding(6) var<storage, read> cells: array<u32>;
@group(0) @binding(7) var<storage, read_write> candidates: array<Candidate>;

const ABSENT = 0xffffffffu;

var<workgroup> keys: array<u32, BINS>;
var<workgroup> ranks: array<u32, BINS>;
var<workgroup> sorted: array<Sums, BINS>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    let frontier = frontier_of_pass(id, grid);
    let group = group_number(id, grid);
    let index = group / params.categoricals;
    if index >= frontier.count {
        return;
    }
    let categorical = params.first_categorical + group % params.categoricals;
    let column = categorical_columns[categorical];
    let missing_bin = columns[column].value_bins;
    let bins = missing_bin + 1u;

    let node = frontier.first + index;
    var cell = Sums();
    var key = ABSENT;
    if thread < bins {
        cell = load_cell(column_cells(nodes[own(node)].slot, column) + thread * WORDS_PER_BIN);
        let mean = divide(from_wide(cell.steps.xy), max(add(from_wide(cell.steps.zw), steps[batch_tree].l2), 1.0));
        key = select(ordered_bits(mean), ABSENT, is_empty(cell));
    }
    keys[thread] = key;
    workgroupBarrier();

    if thread < bins {
        var rank = 0u;
        for (var other = 0u; other < bins; other += 1u) {
            rank += u32(keys[other] < key || (keys[other] == key && other < thread));
        }
        sorted[rank] = cell;
        ranks[thread] = rank;
    }
    workgroupBarrier();

    var gain = 0u;
    var left = Sums();
    var total = Sums();
    if thread < bins && is_allowed(node, column) {
        for (var rank = 0u; rank < bins; rank += 1u) {
            total = add_sums(total, sorted[rank]);
            if rank == thread {
                left = total;
            }
        }
        gain = score(scorer_of(node, total, 0), left).gain_bits;
    }

    let winner = workgroup_best(thread, gain, thread);
    let at = own(index) * params.candidates + params.first_candidate + categorical;
    if thread == 0u {
        candidates[at].gain_bits = winner.x;
    }
    if thread == winner.y {
        let has_missing = keys[missing_bin] != ABSENT;
        let absent_left = select(left_is_heavier(left, total), ranks[missing_bin] <= thread, has_missing);
        var left_bins: array<u32, BINS / 32u>;
        for (var bin = 0u; bin < bins; bin += 1u) {
            let goes_left = select(ranks[bin] <= thread, absent_left, keys[bin] == ABSENT);
            left_bins[bin / 32u] |= u32(goes_left) << (bin % 32u);
        }
        candidates[at].column = column;
        candidates[at].left_bins = left_bins;
    }
}
