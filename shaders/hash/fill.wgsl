// One workgroup stores the rows whose homes lie in one window of at most WINDOW slots. Rows claim slots in
// workgroup memory, and then the window is written in one sweep, with no atomics on the table.
//
// A row that finds no slot in the window is left over for `place`. All rows of a key take one path and
// meet the same slots, so they are all stored or all left over. The host sends at most ROW rows.

// import common/grid
// import common/status
// import hash/slots

@group(0) @binding(0) var<uniform> params: TableParams;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read> values: array<u32>;
@group(0) @binding(3) var<storage, read> row_numbers: array<u32>;
@group(0) @binding(4) var<storage, read> starts: array<u32>;
@group(0) @binding(5) var<storage, read_write> slots: array<u32>;
@group(0) @binding(6) var<storage, read_write> left_over: array<u32>;
@group(0) @binding(7) var<storage, read_write> tallies: array<atomic<u32>>;
@group(0) @binding(8) var<storage, read_write> status: array<atomic<u32>>;

// A claim has the TAKEN and ERASED of the key that the slot held before, some bits of the claimant's hash,
// and in ROW 1 more than the claimant's place among the window's rows.
const TAG = (ERASED - 1u) & ~ROW;
const STEPS = 128u;
// The first tally counts the rows that are left over.
const LEFT_OVER = 0u;

var<workgroup> claims: array<atomic<u32>, WINDOW>;
// The rows that found their home taken. They search on together, so that the others need not wait for them.
var<workgroup> queue: array<u32, QUEUE>;
// Keys that took an empty slot, keys that were erased and are live again, and the length of the queue.
var<workgroup> counts: array<atomic<u32>, 3>;

fn holds(slot: u32, probe: Probe) -> bool {
    var difference = (slots[slot * STRIDE] & ~ERASED) ^ probe.words.x;
    for (var k = 1u; k < WIDTH; k += 1u) {
        difference |= slots[slot * STRIDE + k] ^ probe.words[k];
    }
    return difference == 0u;
}

fn have_one_key(a: u32, b: u32) -> bool {
    var difference = 0u;
    for (var k = 0u; k < WIDTH; k += 1u) {
        difference |= keys[a * WIDTH + k] ^ keys[b * WIDTH + k];
    }
    return difference == 0u;
}

fn beats(row: u32, other: u32) -> bool {
    return params.with_values != 0u && (row_numbers[row] > row_numbers[other]) == (params.assign != 0u);
}

fn claim_of(probe: Probe, place: u32) -> u32 {
    return (((probe.words.x ^ probe.words.y) * 0x9e3779b1u) & TAG) | (1u + place);
}

// Whether the row has found its slot. The window has `len` slots from `base`, and its rows start at `first`.
fn claim(row: u32, first: u32, base: u32, len: u32) -> bool {
    let probe = probe_for(row);
    let own = claim_of(probe, row - first);
    let home = probe.zone + probe.home - base;
    var at = home;
    // An exchange fails because another row has won, or seldom without a cause.
    for (var attempt = 0u; attempt < 2u * ROW; attempt += 1u) {
        if at >= len || at - home == STEPS {
            return false;
        }
        let seen = atomicLoad(&claims[at]);
        let rival = first + (seen & ROW) - 1u;
        var equal = seen == 0u;
        if (seen & ROW) != 0u {
            equal = ((seen ^ own) & TAG) == 0u && have_one_key(row, rival);
            if equal && !beats(row, rival) {
                return true;
            }
        } else if seen != 0u {
            equal = holds(base + at, probe);
        }
        if !equal {
            at += 1u;
        } else if atomicCompareExchangeWeak(&claims[at], seen, (seen & (TAKEN | ERASED)) | own).exchanged {
            return true;
        }
    }
    raise(FAULT_BOUND);
    return true;
}

fn settle(row: u32, first: u32, base: u32, len: u32) {
    if !claim(row, first, base, len) {
        left_over[atomicAdd(&tallies[LEFT_OVER], 1u)] = row;
    }
}

fn window_start(number: u32) -> u32 {
    let fraction = number << (32u - params.window_bits);
    return (number >> params.window_bits) * params.zone_slots + multiply_high(fraction, params.zone_slots);
}

@compute @workgroup_size(FILL_THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let window = group_number(id, grid);
    if window >= params.zones << params.window_bits {
        return;
    }
    let base = window_start(window);
    let len = window_start(window + 1u) - base;
    let bucket = (params.first_zone << params.window_bits) + window;
    let first = starts[bucket];
    let end = starts[bucket + 1u];
    if thread < 3u {
        atomicStore(&counts[thread], 0u);
    }
    for (var at = thread; at < len; at += FILL_THREADS) {
        var word = 0u;
        if params.blank == 0u {
            word = slots[(base + at) * STRIDE];
        }
        atomicStore(&claims[at], word & (TAKEN | ERASED));
    }
    workgroupBarrier();
    for (var row = first + thread; row < end; row += FILL_THREADS) {
        let probe = probe_for(row);
        let home = probe.zone + probe.home - base;
        if home < len && atomicCompareExchangeWeak(&claims[home], 0u, claim_of(probe, row - first)).exchanged {
            continue;
        }
        let place = atomicAdd(&counts[2], 1u);
        if place < QUEUE {
            queue[place] = row;
        } else {
            settle(row, first, base, len);
        }
    }
    workgroupBarrier();
    let queued = min(atomicLoad(&counts[2]), QUEUE);
    for (var place = thread; place < queued; place += FILL_THREADS) {
        settle(queue[place], first, base, len);
    }
    // Every read of the window has been used by now, so none can see what follows.
    workgroupBarrier();
    var gains = vec2u();
    for (var at = thread; at < len; at += FILL_THREADS) {
        let seen = atomicLoad(&claims[at]);
        let was_live = (seen & (TAKEN | ERASED)) == TAKEN;
        let changes = (seen & ROW) != 0u && (!was_live || params.assign != 0u);
        var words = array<u32, STRIDE>();
        if changes {
            let row = first + (seen & ROW) - 1u;
            let probe = probe_for(row);
            for (var k = 0u; k < WIDTH; k += 1u) {
                words[k] = probe.words[k];
            }
            for (var k = 0u; k < VALUE_WIDTH; k += 1u) {
                words[WIDTH + k] = values[row * VALUE_WIDTH + k];
            }
            gains += vec2u(u32(seen < TAKEN), u32((seen & ERASED) != 0u));
        }
        // Whole sectors of memory are written without being read first.
        if changes || params.blank != 0u {
            for (var k = 0u; k < STRIDE; k += 1u) {
                slots[(base + at) * STRIDE + k] = words[k];
            }
        }
    }
    atomicAdd(&counts[0], gains.x);
    if gains.y != 0u {
        atomicAdd(&counts[1], gains.y);
    }
    workgroupBarrier();
    if thread < 2u && atomicLoad(&counts[thread]) != 0u {
        atomicAdd(&tallies[params.tally + thread], atomicLoad(&counts[thread]));
    }
}
