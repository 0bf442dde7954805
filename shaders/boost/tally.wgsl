// Sums by float exponent: TALLY_CELLS counters for the workgroup, added to 64-bit cells at the
// end. The importer binds `tally`.

// import boost/batch
// import common/wide

var<workgroup> counters: array<atomic<u32>, TALLY_CELLS>;

fn start_tally(thread: u32) {
    for (var cell = thread; cell < TALLY_CELLS; cell += THREADS) {
        atomicStore(&counters[cell], 0u);
    }
    workgroupBarrier();
}

fn flush_tally(thread: u32) {
    workgroupBarrier();
    for (var cell = thread; cell < TALLY_CELLS; cell += THREADS) {
        let term = vec2u(atomicLoad(&counters[cell]), 0u);
        if term.x != 0u {
            let at = 2u * (own_start(TALLY_CELLS) + cell);
            let carry = high_with_carry(term, atomicAdd(&tally[at], term.x));
            if carry != 0u {
                atomicAdd(&tally[at + 1u], carry);
            }
        }
    }
}
