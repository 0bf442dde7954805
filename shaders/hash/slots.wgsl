// Where a key lives in a table, and how it is stored there. src/hash/table/geometry.rs has the reasons.

// import common/key_hash

const STRIDE = WIDTH + VALUE_WIDTH;
// A row's entry in `places`: its slot, whether the row made the key live, or that it found no slot.
const CREATED = 0x80000000u;
const NOWHERE = 0x7fffffffu;

struct Probe {
    // The key as a slot holds it.
    words: vec4u,
    // Whether it belongs to the shard that is bound.
    here: bool,
    // The first slot of its zone in that shard, and its own first slot in the zone.
    zone: u32,
    home: u32,
}

fn probe_for(row: u32) -> Probe {
    let hash = hash_of_row(row);
    var words = vec4u((hash.whole & HASH_BITS) | TAKEN, 0u, 0u, 0u);
    for (var k = 1u; k < WIDTH; k += 1u) {
        let word = keys[row * WIDTH + k];
        words = select(words, vec4u(word | TAKEN), vec4u(0u, 1u, 2u, 3u) == vec4u(k));
        words.x |= (word >> 31u) << (TOP_BITS_AT + k - 1u);
    }
    let zone = (hash.whole >> (32u - params.zone_bits)) - params.first_zone;
    let fraction = (hash.whole << params.zone_bits) | (hash.rest >> (32u - params.zone_bits));
    let home = multiply_high(fraction & params.hash_mask, params.zone_slots);
    return Probe(words, zone < params.zones, zone * params.zone_slots, home);
}

// The slot that a probe looks at after `step` others. It wraps inside the zone.
fn slot_at(probe: Probe, step: u32) -> u32 {
    let place = probe.home + step;
    return probe.zone + min(place, place - params.zone_slots);
}
