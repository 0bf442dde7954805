// After `place`, decides which row of a repeated key wins, or takes the batch's new keys out again.
// One invocation takes one step for one row.
//
// Every row knows its slot and its key, so the slot's first word is free to hold the election: rows
// VOTE with their rank, which is below TAKEN; the creator will MARK the key as new; and the row of the
// lowest rank will WIN, and put the word back.

// import common/grid
// import hash/slots

@group(0) @binding(0) var<uniform> params: TableParams;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read> values: array<u32>;
@group(0) @binding(3) var<storage, read> places: array<u32>;
@group(0) @binding(4) var<storage, read> row_numbers: array<u32>;
@group(0) @binding(5) var<storage, read_write> slots: array<atomic<u32>>;
@group(0) @binding(6) var<storage, read_write> flags: array<u32>;

// Above every rank, since a tile has at most 2^30 rows.
const NEW = 0x40000000u;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = params.first + group_number(id, grid) * THREADS + thread;
    if row >= params.end {
        return;
    }
    let probe = probe_for(row);
    if !probe.here {
        return;
    }
    let at = (places[row] & ~CREATED) * STRIDE;
    if params.step == UNDO || params.step == MARK {
        if places[row] >= CREATED {
            atomicOr(&slots[at], select(NEW, ERASED, params.step == UNDO));
        }
        return;
    }

    var rank = row;
    if params.partitioned != 0u {
        rank = row_numbers[row];
    }
    if params.assign != 0u {
        rank = NEW - 1u - rank;
    }
    let word = atomicLoad(&slots[at]);
    if params.step == VOTE {
        if rank < word {
            atomicMin(&slots[at], rank);
        }
        return;
    }
    let is_new = word == (rank | NEW);
    flags[row] = u32(is_new);
    if is_new || word == rank {
        atomicStore(&slots[at], probe.words.x);
        if is_new || params.assign != 0u {
            for (var k = 0u; k < VALUE_WIDTH; k += 1u) {
                atomicStore(&slots[at + WIDTH + k], values[row * VALUE_WIDTH + k]);
            }
        }
    }
}
