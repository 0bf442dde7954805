// The index of groups: open addressing over one word a slot, for keys of any width.
//
// A slot is 0, or 1 + the number of a group, whose key is in `group_keys`. While a tile is added it
// can also be 1 + groups + a row of the tile. So one compare-exchange claims a slot for any key.

// import common/key_hash

fn home_of(row: u32) -> u32 {
    return multiply_high(hash_of_row(row).whole & params.hash_mask, params.slots);
}

fn slot_after(home: u32, step: u32) -> u32 {
    return min(home + step, home + step - params.slots);
}
