// One workgroup adds rows_per_group values, their squares or ones to their groups' accumulators.
//
// An accumulator is a two's-complement integer of `words` words, wide enough for any sum of the
// column. Each word is added atomically and passes on its own carry, so the sum is exact in any order.
// The first group to ask for a line of the workgroup's cache gets it, which serves all groups when
// they are few and the frequent ones when they are many.

// import common/grid
// import hash/group/values

@group(0) @binding(0) var<uniform> params: FoldParams;
@group(0) @binding(1) var<storage, read> ids: array<u32>;
@group(0) @binding(2) var<storage, read> values: array<u32>;
@group(0) @binding(3) var<storage, read> valid: array<u32>;
@group(0) @binding(4) var<storage, read_write> sums: array<atomic<u32>>;

// For each line 1 + its group, and then the lines' accumulators.
var<workgroup> cache: array<atomic<u32>, CACHE_WORDS>;

// Returns the carry, or for a negative amount the borrow.
fn add_word(cached: bool, at: u32, amount: u32, negative: bool) -> u32 {
    if amount == 0u {
        return 0u;
    }
    let term = select(amount, 0u - amount, negative);
    var old: u32;
    if cached {
        old = atomicAdd(&cache[at], term);
    } else {
        old = atomicAdd(&sums[at], term);
    }
    return u32(select(~old, old, negative) < amount);
}

fn add_term(cached: bool, base: u32, magnitude: vec4u, shift: u32, negative: bool) {
    var rest = magnitude;
    var spill = 0u;
    var carry = 0u;
    for (var k = shift / 32u; k < params.words; k += 1u) {
        let amount = ((rest.x << (shift % 32u)) | spill) + carry;
        let wrapped = u32(amount < carry);
        carry = add_word(cached, base + k, amount, negative) | wrapped;
        spill = (rest.x >> 1u) >> (31u - shift % 32u);
        rest = vec4u(rest.yzw, 0u);
        if (rest.x | rest.y | rest.z | spill | carry) == 0u {
            break;
        }
    }
}

fn product(a: u32, b: u32) -> vec2u {
    return vec2u(a * b, multiply_high(a, b));
}

fn square(a: vec2u) -> vec4u {
    let low = product(a.x, a.x);
    let cross = product(a.x, a.y);
    let second = add64(add64(vec2u(low.y, 0u), vec2u(cross.x, 0u)), vec2u(cross.x, 0u));
    let high = add64(add64(product(a.y, a.y), vec2u(cross.y, 0u)), vec2u(cross.y, 0u));
    return vec4u(low.x, second.x, add64(high, vec2u(second.y, 0u)));
}

fn add_row(row: u32) {
    let group = ids[row];
    let line = group & (params.lines - 1u);
    var owner = atomicLoad(&cache[line]);
    if owner == 0u {
        let result = atomicCompareExchangeWeak(&cache[line], 0u, 1u + group);
        owner = select(result.old_value, 1u + group, result.exchanged);
    }
    let cached = owner == 1u + group;
    let base = select(group * params.stride, params.lines + line * params.stride, cached);
    if POWER == 0u {
        add_term(cached, base, vec4u(1u, 0u, 0u, 0u), 0u, false);
        return;
    }
    let parts = parts_of(row);
    if parts.special != 0u {
        if cached {
            atomicOr(&cache[base + params.words], parts.special);
        } else {
            atomicOr(&sums[base + params.words], parts.special);
        }
    } else if POWER == 1u {
        add_term(cached, base, vec4u(parts.magnitude, 0u, 0u), parts.position - params.low, parts.negative);
    } else {
        add_term(cached, base, square(parts.magnitude), 2u * (parts.position - params.low), false);
    }
}

fn flush(line: u32, group: u32) {
    let cached = params.lines + line * params.stride;
    var carry = 0u;
    for (var k = 0u; k < params.stride; k += 1u) {
        let word = atomicLoad(&cache[cached + k]);
        if k < params.words {
            let wrapped = u32(word + carry < carry);
            carry = add_word(false, group * params.stride + k, word + carry, false) | wrapped;
        } else if word != 0u {
            atomicOr(&sums[group * params.stride + k], word);
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let first = group_number(id, grid) * params.rows_per_group;
    if first >= params.rows {
        return;
    }
    for (var at = thread; at < params.lines * (1u + params.stride); at += THREADS) {
        atomicStore(&cache[at], 0u);
    }
    workgroupBarrier();
    let end = min(first + params.rows_per_group, params.rows);
    for (var row = first + thread; row < end; row += THREADS) {
        if params.masked == 0u || valid[row] != 0u {
            add_row(row);
        }
    }
    workgroupBarrier();
    for (var line = thread; line < params.lines; line += THREADS) {
        let owner = atomicLoad(&cache[line]);
        if owner != 0u {
            flush(line, owner - 1u);
        }
    }
}
