// Picks one invocation of a workgroup: the highest gain, and among equals the lowest rank.

var<workgroup> best_gain: atomic<u32>;
var<workgroup> best_rank: atomic<u32>;

// The winning gain and rank. Every invocation must call it, once.
fn workgroup_best(thread: u32, gain: u32, rank: u32) -> vec2u {
    if thread == 0u {
        atomicStore(&best_gain, 0u);
        atomicStore(&best_rank, 0xffffffffu);
    }
    workgroupBarrier();
    if gain != 0u {
        atomicMax(&best_gain, gain);
    }
    workgroupBarrier();
    let winner = atomicLoad(&best_gain);
    if gain != 0u && gain == winner {
        atomicMin(&best_rank, rank);
    }
    workgroupBarrier();
    return vec2u(winner, atomicLoad(&best_rank));
}
