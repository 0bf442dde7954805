// One workgroup takes the best of the splits that search_entries.wgsl has listed for one node, in one
// block. Blocks come in the order of their columns, so a later one must be better to count.

// import boost/best
// import boost/candidate
// import common/grid

@group(0) @binding(0) var<uniform> params: ChooseContenderParams;
@group(0) @binding(1) var<storage, read> columns: array<ColumnShape>;
// The first one's index is the count of the others.
@group(0) @binding(2) var<storage, read> contenders: array<Contender>;
@group(0) @binding(3) var<storage, read_write> candidates: array<Candidate>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = group_number(id, grid);
    if index >= params.nodes {
        return;
    }
    let at = (index + 1u) * params.candidates - 1u;
    let earlier = select(candidates[at].gain_bits, 0u, params.is_first != 0u);
    storageBarrier();
    var best = Contender();
    let count = contenders[0].index;
    for (var other = thread; other < count; other += THREADS) {
        let found = contenders[other + 1u];
        let is_better = found.gain_bits > best.gain_bits || (found.gain_bits == best.gain_bits && found.rank < best.rank);
        if found.index == index && is_better {
            best = found;
        }
    }

    let winner = workgroup_best(thread, best.gain_bits, best.rank);
    if thread == 0u {
        candidates[at].gain_bits = max(earlier, winner.x);
    }
    if winner.x > earlier && all(vec2u(best.gain_bits, best.rank) == winner) {
        write_candidate(at, winner, params.first_column + best.rank / THRESHOLD_RANKS);
        candidates[at].middle = best.middle;
    }
}
