// Gives the LINES lines of a table in workgroup memory to the first keys that ask. A key that many
// rows have is all but sure to get one, and so does not queue on a global atomic.

const NO_LINE = 0xffffffffu;

// For each line its key, or NO_LINE.
var<workgroup> line_keys: array<atomic<u32>, LINES>;

fn claim_line(key: u32, line: u32) -> bool {
    let holder = atomicLoad(&line_keys[line]);
    if holder != NO_LINE {
        return holder == key;
    }
    // A spurious failure only sends this row to global memory.
    let outcome = atomicCompareExchangeWeak(&line_keys[line], NO_LINE, key);
    return outcome.exchanged || outcome.old_value == key;
}
