// One workgroup adds one piece of a common column to the histograms of the built nodes. Where those
// have few cells, and so would be fought over, it first sums in a table of its own. A piece has at
// most ROWS_PER_FLUSH entries, so the table cannot wrap.

// import boost/cells
// import boost/entries
// import boost/frontier
// import common/grid

@group(0) @binding(0) var<uniform> params: AddEntriesParams;
@group(0) @binding(1) var<storage, read> block: array<u32>;
@group(0) @binding(2) var<storage, read> records: array<vec4u>;
@group(0) @binding(3) var<storage, read> steps: array<Steps>;
@group(0) @binding(4) var<storage, read> columns: array<ColumnShape>;
@group(0) @binding(5) var<storage, read> nodes: array<Node>;
@group(0) @binding(6) var<storage, read> levels: array<Level>;
@group(0) @binding(7) var<storage, read_write> cells: array<atomic<u32>>;

// A cell of the table is a gradient, a hessian and a count. So many fit 16 KiB.
const TABLE_CELLS = 1344u;

var<workgroup> table: array<atomic<i32>, 3u * TABLE_CELLS>;

fn add_wide(at: u32, term: vec2u) {
    let high = high_with_carry(term, atomicAdd(&cells[at], term.x));
    if high != 0u {
        atomicAdd(&cells[at + HIGH_WORD], high);
    }
}

// A sparse table's rows fit the low word of a count.
fn add_to_cell(at: u32, pair: vec4u, rows: u32) {
    add_wide(at, pair.xy);
    add_wide(at + HESSIAN, pair.zw);
    if params.range.min_rows != 0u {
        atomicAdd(&cells[at + COUNT], rows);
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let piece = group_number(id, grid);
    if piece >= params.groups {
        return;
    }
    let column = column_of(piece);
    let bins = columns[column].value_bins + columns[column].has_missing;
    if bins == 0u || column / PLANE_COLUMNS - params.range.first_plane >= params.range.planes {
        return;
    }
    let frontier = frontier_of_pass(id, grid);
    let start = start_of(piece);
    let end = start_of(piece + 1u);
    // Siblings share a line of the table, since one of them is built.
    let wanted = (frontier.count >> params.pass_nodes.subtract) * bins;
    let held = select(0u, wanted, wanted <= min(TABLE_CELLS, end - start));
    for (var at = thread; at < 3u * held; at += THREADS) {
        atomicStore(&table[at], 0);
    }
    workgroupBarrier();

    for (var at = start + thread; at < end; at += THREADS) {
        let entry = block[at];
        let record = records[row_of(entry)];
        if slot_in(record) == NO_NODE {
            continue;
        }
        if held == 0u || record.y == ESCAPE {
            add_to_cell(column_cells(slot_in(record), column) + bin_of(entry) * WORDS_PER_BIN, pair_of(record), 1u);
            continue;
        }
        let cell = 3u * ((index_in(record) >> params.pass_nodes.subtract) * bins + bin_of(entry));
        let pair = unpacked(record.y);
        atomicAdd(&table[cell], pair.x);
        atomicAdd(&table[cell + 1u], pair.y);
        if params.range.min_rows != 0u {
            atomicAdd(&table[cell + 2u], 1);
        }
    }
    workgroupBarrier();

    for (var cell = thread; cell < held; cell += THREADS) {
        let sums = vec3i(atomicLoad(&table[3u * cell]), atomicLoad(&table[3u * cell + 1u]), atomicLoad(&table[3u * cell + 2u]));
        if any(sums != vec3i()) {
            let left = frontier.first + ((cell / bins) << params.pass_nodes.subtract);
            let slot = nodes[left + nodes[left].derived].slot;
            let at = column_cells(slot, column) + cell % bins * WORDS_PER_BIN;
            add_to_cell(at, vec4u(widen(sums.x), widen(sums.y)), u32(sums.z));
        }
    }
}
