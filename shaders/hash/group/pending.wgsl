// A row's entry in `ids` is the number of its group, or one of these.

// The key has no group.
const ABSENT = 0xffffffffu;
// The key is new in this tile, and the rest is its slot.
const PENDING = 0x80000000u;
// With PENDING: the rest is instead the key's first row.
const FOLLOWER = 0x40000000u;
