// One invocation hands the up to 64 pairs that a sifting invocation has let through to their queries, unless
// a component or a core distance rules them out. `both_ways` says that the tiles' points are the queries.
// A file of pairs defines `pair_at`.

// import cluster/pairs/tiles

@group(0) @binding(0) var<uniform> params: PairParams;
@group(0) @binding(1) var<storage, read> query_marks: array<Mark>;
@group(0) @binding(2) var<storage, read> marks: array<Mark>;
@group(0) @binding(3) var<storage, read> heaps: array<vec4u>;
@group(0) @binding(4) var<storage, read_write> wanted: array<vec2u>;
@group(0) @binding(5) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(6) var<storage, read_write> candidates: array<u32>;
@group(0) @binding(7) var<storage, read> live: array<u32>;

fn hand_over(word: u32, first: u32, corner: vec2u, thread: u32) {
    var bits = word;
    for (var done = 0u; done < countOneBits(word); done += 1u) {
        let found = corner + pair_at(thread, first + countTrailingZeros(bits));
        let pair = select(found, found.yx, params.both_ways != 0u);
        bits &= bits - 1u;
        let mark = marks[pair.y];
        if mark.component != query_marks[pair.x].component && mark.core <= heaps[pair.x].x {
            let place = atomicAdd(&counts[pair.x], 1u);
            if place < params.room {
                candidates[pair.x * params.room + place] = pair.y;
            }
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let strip = strip_of(id, grid);
    let live_bits = live[strip.x / 32u];
    for (var tile = strip.x; tile < strip.y; tile += 1u) {
        if ((live_bits >> (tile % 32u)) & 1u) == 0u {
            continue;
        }
        let bits = wanted[tile * THREADS + thread];
        if (bits.x | bits.y) != 0u {
            wanted[tile * THREADS + thread] = vec2u();
            hand_over(bits.x, 0u, corner_of(tile), thread);
            hand_over(bits.y, 32u, corner_of(tile), thread);
        }
    }
}
