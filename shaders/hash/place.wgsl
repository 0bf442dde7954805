// One invocation finds one key's slot, or takes an empty one.
//
// A slot is taken word by word. Whoever set or matched a word goes on to the next, so a slot always
// ends up as somebody's whole key and nobody waits. The row that sets the last word created the key.

// import common/grid
// import common/status
// import hash/slots

@group(0) @binding(0) var<uniform> params: TableParams;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read> values: array<u32>;
@group(0) @binding(3) var<storage, read_write> slots: array<atomic<u32>>;
@group(0) @binding(4) var<storage, read_write> places: array<u32>;
@group(0) @binding(5) var<storage, read_write> tallies: array<atomic<u32>>;
@group(0) @binding(6) var<storage, read_write> status: array<atomic<u32>>;

// The first tally says that some row found no slot. The host then undoes the batch, so a row that has
// come this far asks whether it can stop.
const STUCK = 0u;
const PATIENCE = 32u;
// Compare-exchange may fail without a cause.
const RETRIES = 256u;

// Keys that took an empty slot, and keys that were erased and are live again.
var<workgroup> counts: array<atomic<u32>, 2>;

// What the word held; if that is zero, it now holds `word`.
fn set_if_empty(at: u32, word: u32) -> u32 {
    for (var attempt = 0u; attempt < RETRIES; attempt += 1u) {
        let result = atomicCompareExchangeWeak(&slots[at], 0u, word);
        if result.exchanged || result.old_value != 0u {
            return result.old_value;
        }
    }
    raise(FAULT_BOUND);
    return word;
}

fn place(probe: Probe) -> u32 {
    for (var step = 0u; step < params.probes; step += 1u) {
        if step == PATIENCE && atomicLoad(&tallies[STUCK]) != 0u {
            return NOWHERE;
        }
        let slot = slot_at(probe, step);
        let at = slot * STRIDE;
        // Loading first keeps the repeats of a frequent key from queueing for one atomic.
        var first = atomicLoad(&slots[at]);
        let was_empty = first == 0u;
        if was_empty {
            first = set_if_empty(at, probe.words.x);
        }
        var last = first;
        var equal = first == 0u || (first & ~ERASED) == probe.words.x;
        for (var k = 1u; k < WIDTH; k += 1u) {
            if equal {
                last = 0u;
                if !was_empty {
                    last = atomicLoad(&slots[at + k]);
                }
                if last == 0u {
                    last = set_if_empty(at + k, probe.words[k]);
                }
                equal = last == 0u || last == probe.words[k];
            }
        }
        if equal {
            var created = last == 0u;
            if (first & ERASED) != 0u {
                created = (atomicAnd(&slots[at], ~ERASED) & ERASED) != 0u;
            }
            if !created {
                return slot;
            }
            atomicAdd(&counts[u32(last != 0u)], 1u);
            return slot | CREATED;
        }
    }
    atomicStore(&tallies[STUCK], 1u);
    return NOWHERE;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    if thread < 2u {
        atomicStore(&counts[thread], 0u);
    }
    workgroupBarrier();
    let row = params.first + group_number(id, grid) * THREADS + thread;
    let probe = probe_for(min(row, params.end - 1u));
    if row < params.end && probe.here {
        let found = place(probe);
        places[row] = found;
        if found >= CREATED {
            for (var k = 0u; k < VALUE_WIDTH; k += 1u) {
                let at = (found - CREATED) * STRIDE + WIDTH + k;
                atomicStore(&slots[at], values[row * VALUE_WIDTH + k]);
            }
        }
    }
    workgroupBarrier();
    if thread < 2u && atomicLoad(&counts[thread]) != 0u {
        atomicAdd(&tallies[params.tally + thread], atomicLoad(&counts[thread]));
    }
}
