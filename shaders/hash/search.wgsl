// Finds a key in a table that no one is inserting into. The importer defines `slot_word`.

// import hash/slots

// The slot of the key if it is live, else NOWHERE.
fn search(probe: Probe) -> u32 {
    for (var step = 0u; step < params.probes; step += 1u) {
        let slot = slot_at(probe, step);
        let first = slot_word(slot * STRIDE);
        if first == 0u {
            break;
        }
        if first == probe.words.x {
            var equal = true;
            for (var k = 1u; k < WIDTH; k += 1u) {
                equal = equal && slot_word(slot * STRIDE + k) == probe.words[k];
            }
            if equal {
                return slot;
            }
        }
    }
    return NOWHERE;
}
