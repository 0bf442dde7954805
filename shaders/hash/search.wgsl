// Finds a key in a table that no one is inserting into. The importer defines `slot_word`.

// import hash/slots

// The slot of the key if it is live, else NOWHERE.
fn search(probe: Probe) -> u32 {
    for (var step = 0u; step < params.probes; step += 1u) {
        let slot = slot_at(probe, step);
        // All words are asked for at once, so that they cost one wait.
        let first = slot_word(slot * STRIDE);
        var difference = first ^ probe.words.x;
        for (var k = 1u; k < WIDTH; k += 1u) {
            difference |= slot_word(slot * STRIDE + k) ^ probe.words[k];
        }
        if difference == 0u {
            return slot;
        }
        if first == 0u {
            break;
        }
    }
    return NOWHERE;
}
