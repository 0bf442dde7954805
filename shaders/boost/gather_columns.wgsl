// One invocation makes four rows of one plane of a tree's bins, from the table's bins by columns.
//
// A joint column has several members, from the same lane of consecutive planes. Their bins are its
// digits, the first member's lowest, and together they fit a byte.

// import boost/bins
// import boost/bytes
// import common/grid

@group(0) @binding(0) var<uniform> params: GatherColumnsParams;
@group(0) @binding(1) var<storage, read> columns: array<ColumnShape>;
@group(0) @binding(2) var<storage, read> by_columns: array<u32>;
@group(0) @binding(3) var<storage, read_write> bins: array<vec4u>;

// A byte holds up to eight members.
const MOST_COLUMNS = 8u * PLANE_COLUMNS;

// For each member of the workgroup's plane, where its column starts and its factor, which is 0 for padding.
var<workgroup> sources: array<vec2u, MOST_COLUMNS>;

fn find_source(plane: u32, index: u32) {
    let column = plane * params.joint.members * PLANE_COLUMNS + index;
    var factor = 1u;
    for (var member = 0u; member < index / PLANE_COLUMNS; member += 1u) {
        factor *= params.joint.radix;
    }
    let has_bins = column < params.columns && columns[column].value_bins != 0u;
    sources[index] = select(vec2u(), vec2u(columns[column].source * params.column_words, factor), has_bins);
}

// One word of each of four columns, times their factors.
fn words_of(first: u32, word: u32) -> vec4u {
    let a = sources[first];
    let b = sources[first + 1u];
    let c = sources[first + 2u];
    let d = sources[first + 3u];
    let at = vec4u(a.x, b.x, c.x, d.x) + word;
    return vec4u(by_columns[at.x], by_columns[at.y], by_columns[at.z], by_columns[at.w]) * vec4u(a.y, b.y, c.y, d.y);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = group_number(id, grid);
    let word = group / params.planes * THREADS + thread;
    let plane = group % params.planes;
    if thread < params.joint.members * PLANE_COLUMNS {
        find_source(plane, thread);
    }
    workgroupBarrier();
    if word >= params.column_words {
        return;
    }
    var sums: array<vec4u, 4>;
    for (var first = 0u; first < params.joint.members * PLANE_COLUMNS; first += PLANE_COLUMNS) {
        for (var part = 0u; part < 4u; part += 1u) {
            sums[part] += words_of(first + 4u * part, word);
        }
    }
    let a = transposed(sums[0]);
    let b = transposed(sums[1]);
    let c = transposed(sums[2]);
    let d = transposed(sums[3]);
    for (var k = 0u; k < 4u; k += 1u) {
        if 4u * word + k < params.tile.rows {
            bins[row_in(plane_of(plane * PLANE_COLUMNS), 4u * word + k)] = vec4u(a[k], b[k], c[k], d[k]);
        }
    }
}
