// One workgroup adds one work item, up to ROWS_PER_FLUSH rows of one node, into COLUMNS columns of
// that node's histogram. So many packed values fit an i32, so the table cannot wrap.
//
// A bin's line of the table is COLUMNS gradients and then COLUMNS hessians. At its k-th add, lane l
// is at index l ^ k of a line, so with 16 columns each of 32 lanes has a memory bank of its own,
// however the bins are spread.
//
// Two variants take one add a cell, and use the halves of a line as two copies. With FEW_BITS a
// counter holds a gradient and a hessian, and is emptied into registers before either can wrap.
// With COUNTS it counts rows.
//
// If the columns are joint, as gather_columns.wgsl makes them, the flush sums the table for each member.

// import boost/bins
// import boost/cells
// import boost/quantize
// import common/grid

@group(0) @binding(0) var<uniform> params: HistogramParams;
@group(0) @binding(1) var<storage, read> bins: array<vec4u>;
@group(0) @binding(2) var<storage, read> list: array<vec2u>;
@group(0) @binding(3) var<storage, read> items: array<WorkItem>;
@group(0) @binding(4) var<storage, read> totals: array<ListTotals>;
@group(0) @binding(5) var<storage, read> gradients: array<vec2f>;
@group(0) @binding(6) var<storage, read> steps: array<Steps>;
@group(0) @binding(7) var<storage, read_write> cells: array<atomic<u32>>;

const LANES = 2u * COLUMNS;
const TABLE_SIZE = BINS * LANES;
const FLUSHES = TABLE_SIZE / THREADS;
// Up to this many rows cost less added straight to the cells than a table costs to clear and flush.
const FEW_ROWS = 64u;

var<workgroup> table: array<atomic<i32>, TABLE_SIZE>;

// From a low word of the cells to its high word.
const CARRY = select(HIGH_WORD, HESSIAN, COUNTS != 0u);

fn add_to_cell(at: u32, term: vec2u) {
    let high = high_with_carry(term, atomicAdd(&cells[at], term.x));
    if high != 0u {
        atomicAdd(&cells[at + CARRY], high);
    }
}

// The tree's column that is a member of a joint one. Any other column is its own first member.
fn member_of(column: u32, member: u32) -> u32 {
    return (column / PLANE_COLUMNS * params.joint.members + member) * PLANE_COLUMNS + column % PLANE_COLUMNS;
}

fn is_in_range(column: u32) -> bool {
    return column / PLANE_COLUMNS < params.range.first_plane + params.range.planes;
}

// Adds one column of one row at full width, past the table.
fn add_directly(slot: u32, row: u32, column: u32) {
    var digits = bin_in(bins[row_in(plane_of(column), row)][(column / 4u) % 4u], column);
    for (var member = 0u; member < params.joint.members && is_in_range(member_of(column, member)); member += 1u) {
        let at = column_cells(slot, member_of(column, member)) + digits % params.joint.radix * WORDS_PER_BIN;
        digits /= params.joint.radix;
        if COUNTS != 0u {
            add_to_cell(at + COUNT, vec2u(1u, 0u));
        } else {
            let pair = quantize(row);
            add_to_cell(at, pair.xy);
            add_to_cell(at + HESSIAN, pair.zw);
        }
    }
}

// `index` is this lane's index in a line for the first of the word's four columns.
fn add_word(word: u32, index: u32, terms: vec2i) {
    for (var k = 0u; k < 4u; k += 1u) {
        let at = ((word >> (8u * ((index ^ k) & 3u))) & 0xffu) * LANES + (index ^ k);
        atomicAdd(&table[at], terms.x);
        if FEW_BITS + COUNTS == 0u {
            atomicAdd(&table[at ^ COLUMNS], terms.y);
        }
    }
}

// `lane` is this lane's index in a line, and `own_column` its first column.
fn add_row(packed: u32, plane_words: vec4u, lane: u32, own_column: u32) {
    var words = select(plane_words, plane_words.zwxy, (own_column & 8u) != 0u);
    words = select(words, words.yxwz, (own_column & 4u) != 0u);
    let pair = bitcast<i32>(select(packed, 0u, packed == ESCAPE));
    var terms = vec2i(pair >> 16u, (pair << 16u) >> 16u);
    terms = select(terms, terms.yx, lane >= COLUMNS);
    terms.x = select(select(terms.x, pair, FEW_BITS != 0u), 1, COUNTS != 0u);
    add_word(words.x, lane, terms);
    add_word(words.y, lane ^ 4u, terms);
    if COLUMNS == 16u {
        add_word(words.z, lane ^ 8u, terms);
        add_word(words.w, lane ^ 12u, terms);
    }
}

// Returns whether a row had to be left out.
fn add_rows(item: WorkItem, first_column: u32, thread: u32) -> bool {
    let plane = plane_of(first_column);
    let lane = thread % LANES;
    let own_column = first_column + lane % COLUMNS;
    var escaped = 0u;
    // Each turn adds one row while the next one's bins, and the entry after that, are on their way.
    let last = item.start + item.rows - 1u;
    var next = list[min(item.start + thread, last)];
    var next_words = bins[row_in(plane, next.x)];
    var after_next = list[min(item.start + thread + THREADS, last)];
    var drained: array<vec2i, FLUSHES>;
    var turns = 0u;
    for (var start = 0u; start < item.rows; start += THREADS) {
        let entry = next;
        let words = next_words;
        next = after_next;
        next_words = bins[row_in(plane, next.x)];
        after_next = list[min(item.start + start + thread + 2u * THREADS, last)];
        if start + thread < item.rows {
            escaped |= u32(entry.y == ESCAPE && COUNTS == 0u);
            add_row(entry.y, words, lane, own_column);
        }
        turns += 1u;
        if FEW_BITS != 0u && (turns == params.turns_per_drain || start + THREADS >= item.rows) {
            turns = 0u;
            workgroupBarrier();
            for (var k = 0u; k < FLUSHES; k += 1u) {
                let both = atomicExchange(&table[thread + k * THREADS], 0);
                drained[k] += vec2i(both >> 16u, both & 0xffff);
            }
            workgroupBarrier();
        }
    }
    // The table ends as it does with two adds a cell.
    for (var k = 0u; k < FLUSHES * FEW_BITS; k += 1u) {
        atomicAdd(&table[(thread + k * THREADS) & ~COLUMNS], drained[k].x);
        atomicAdd(&table[(thread + k * THREADS) | COLUMNS], drained[k].y);
    }
    return escaped != 0u;
}

fn flush(first_cell: u32, thread: u32) {
    let lane = thread % LANES;
    let kind = select(lane / COLUMNS * HESSIAN, COUNT, COUNTS != 0u);
    let at = first_cell + thread / LANES * WORDS_PER_BIN + kind + lane % COLUMNS;
    let stride = THREADS / LANES * WORDS_PER_BIN;
    // All low words go out before any carry is waited for.
    var previous: array<u32, FLUSHES>;
    for (var k = 0u; k < FLUSHES; k += 1u) {
        let sum = atomicLoad(&table[thread + k * THREADS]);
        if sum != 0 {
            previous[k] = atomicAdd(&cells[at + k * stride], bitcast<u32>(sum));
        }
    }
    for (var k = 0u; k < FLUSHES; k += 1u) {
        let high = high_with_carry(widen(atomicLoad(&table[thread + k * THREADS])), previous[k]);
        if high != 0u {
            atomicAdd(&cells[at + k * stride + CARRY], high);
        }
    }
}

// An invocation sums the joint bins in which one member has one bin.
fn flush_members(slot: u32, first_column: u32, thread: u32) {
    let joint = params.joint;
    for (var cell = thread; cell < joint.members * joint.radix * LANES; cell += THREADS) {
        let lane = cell % LANES;
        let bin = cell / LANES % joint.radix;
        let member = cell / LANES / joint.radix;
        var stride = 1u;
        for (var earlier = 0u; earlier < member; earlier += 1u) {
            stride *= joint.radix;
        }
        var sum = 0;
        for (var first = bin * stride; first < joint.bins; first += max(stride * joint.radix, 1u)) {
            for (var lower = 0u; lower < stride; lower += 1u) {
                sum += atomicLoad(&table[(first + lower) * LANES + lane]);
            }
        }
        let column = member_of(first_column + lane % COLUMNS, member);
        if sum != 0 && is_in_range(column) {
            let kind = select(lane / COLUMNS * HESSIAN, COUNT, COUNTS != 0u);
            add_to_cell(column_cells(slot, column) + bin * WORDS_PER_BIN + kind, widen(sum));
        }
    }
    workgroupBarrier();
}

// A row that the table has no room for is added on the spot.
fn list_escaped_rows(item: WorkItem, first_column: u32, thread: u32) {
    for (var i = thread; i < item.rows; i += THREADS) {
        let entry = list[item.start + i];
        if entry.y != ESCAPE {
            continue;
        }
        let index = u32(atomicAdd(&table[0], 1)) + 1u;
        if index < TABLE_SIZE {
            atomicStore(&table[index], i32(entry.x));
            continue;
        }
        for (var column = 0u; column < COLUMNS; column += 1u) {
            add_directly(item.slot, entry.x, first_column + column);
        }
    }
}

// Returns the number of escaped rows that it leaves in the table.
fn add_by_table(item: WorkItem, first_column: u32, thread: u32) -> u32 {
    for (var at = thread; at < TABLE_SIZE; at += THREADS) {
        atomicStore(&table[at], 0);
    }
    workgroupBarrier();
    let escaped = add_rows(item, first_column, thread);
    workgroupBarrier();
    if params.joint.members > 1u {
        flush_members(item.slot, first_column, thread);
    } else {
        flush(column_cells(item.slot, first_column), thread);
    }

    // The table now lists the escaped rows, after their count, so that all lanes share the work.
    if thread == 0u {
        atomicStore(&table[0], 0);
    }
    workgroupBarrier();
    if escaped {
        list_escaped_rows(item, first_column, thread);
    }
    workgroupBarrier();
    return min(u32(atomicLoad(&table[0])), TABLE_SIZE - 1u);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    // Neighbouring workgroups take the same rows, and so share their reads in the cache.
    let group = group_number(id, grid);
    let strips = select(params.range.planes, params.planes, params.joint.members > 1u) * (PLANE_COLUMNS / COLUMNS);
    if group / strips >= totals[id.z].items {
        return;
    }
    var item = items[group / strips * grid.z + id.z];
    item.start += id.z * params.tile.rows;
    let first_column = params.range.first_plane * PLANE_COLUMNS + group % strips * COLUMNS;
    let is_few = item.rows <= FEW_ROWS;
    var listed = item.rows;
    if !is_few {
        listed = add_by_table(item, first_column, thread);
    }
    for (var cell = thread; cell < listed * COLUMNS; cell += THREADS) {
        var row = list[item.start + cell / COLUMNS].x;
        if !is_few {
            row = u32(atomicLoad(&table[1u + cell / COLUMNS]));
        }
        add_directly(item.slot, row, first_column + cell % COLUMNS);
    }
}
