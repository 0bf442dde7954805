// One workgroup completes one plane of one built node's histogram. In each column, the bin of the
// absent rows gets what the node has beyond that column's entries. An invocation sums every
// SEGMENTS-th bin of one column.

// import boost/cells
// import boost/frontier
// import boost/records
// import common/grid
// import common/wide

@group(0) @binding(0) var<uniform> params: AddAbsentParams;
@group(0) @binding(1) var<storage, read> columns: array<ColumnShape>;
@group(0) @binding(2) var<storage, read> nodes: array<Node>;
@group(0) @binding(3) var<storage, read> levels: array<Level>;
@group(0) @binding(4) var<storage, read> node_sums: array<u32>;
@group(0) @binding(5) var<storage, read_write> cells: array<u32>;

const SEGMENTS = THREADS / PLANE_COLUMNS;

struct Cell {
    steps: vec4u,
    rows: u32,
}

var<workgroup> segment_sums: array<Cell, THREADS>;

fn add_cells(a: Cell, b: Cell) -> Cell {
    return Cell(vec4u(add64(a.steps.xy, b.steps.xy), add64(a.steps.zw, b.steps.zw)), a.rows + b.rows);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let frontier = frontier_of_pass(id, grid);
    let group = group_number(id, grid);
    let index = group / params.range.planes;
    if index >= frontier.count || nodes[frontier.first + index].derived != 0u {
        return;
    }
    let column = (params.range.first_plane + group % params.range.planes) * PLANE_COLUMNS + thread % PLANE_COLUMNS;
    let bins = columns[column].value_bins + columns[column].has_missing;
    let absent_bin = columns[column].absent_bin;
    let first = column_cells(nodes[frontier.first + index].slot, column);
    var others = Cell();
    for (var bin = thread / PLANE_COLUMNS; bin < bins; bin += SEGMENTS) {
        let at = first + bin * WORDS_PER_BIN;
        var cell = Cell(vec4u(cells[at], cells[at + HIGH_WORD], cells[at + HESSIAN], cells[at + HESSIAN + HIGH_WORD]), 0u);
        if params.range.min_rows != 0u {
            cell.rows = cells[at + COUNT];
        }
        if bin != absent_bin {
            others = add_cells(others, cell);
        }
    }
    segment_sums[thread] = others;
    workgroupBarrier();

    // The invocation that has read the bin of the absent rows writes it.
    if bins == 0u || thread / PLANE_COLUMNS != absent_bin % SEGMENTS {
        return;
    }
    others = Cell();
    for (var segment = 0u; segment < SEGMENTS; segment += 1u) {
        others = add_cells(others, segment_sums[segment * PLANE_COLUMNS + thread % PLANE_COLUMNS]);
    }
    let total = index * NODE_SUM_WORDS;
    let gradient = subtract64(vec2u(node_sums[total], node_sums[total + 1u]), others.steps.xy);
    let hessian = subtract64(vec2u(node_sums[total + 2u], node_sums[total + 3u]), others.steps.zw);
    let at = first + absent_bin * WORDS_PER_BIN;
    cells[at] = gradient.x;
    cells[at + HIGH_WORD] = gradient.y;
    cells[at + HESSIAN] = hessian.x;
    cells[at + HESSIAN + HIGH_WORD] = hessian.y;
    if params.range.min_rows != 0u {
        cells[at + COUNT] = node_sums[total + ROWS_WORD] - others.rows;
    }
}
