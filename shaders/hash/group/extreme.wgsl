// One invocation offers one word of one row to its group's greatest record.
//
// A record is a value in bits that order as the aggregate wants; for first and last it is the value
// as it is, under two words that order the rows. There are no wide atomics, so a dispatch settles one
// word, from the highest down, among the rows that match the record above it.

// import common/grid
// import hash/group/values

@group(0) @binding(0) var<uniform> params: FoldParams;
@group(0) @binding(1) var<storage, read> ids: array<u32>;
@group(0) @binding(2) var<storage, read> values: array<u32>;
@group(0) @binding(3) var<storage, read> valid: array<u32>;
@group(0) @binding(4) var<storage, read> row_numbers: array<u32>;
@group(0) @binding(5) var<storage, read_write> records: array<atomic<u32>>;

// All NaNs are one, and greater than any number.
fn ordered(row: u32) -> vec2u {
    var bits = value_of(row);
    if ENCODING == FLOAT {
        if parts_of(row).special == NOT_A_NUMBER {
            bits = vec2u(0u, select(0x7fc00000u, 0x7ff80000u, IS_DOUBLE));
        }
        bits = select(vec2u(bits.x, bits.y | 0x80000000u), ~bits, bits.y >= 0x80000000u);
    } else if ENCODING == SIGNED {
        bits.y ^= 0x80000000u;
    }
    return select(bits, ~bits, params.reversed != 0u);
}

fn record_of(row: u32) -> vec4u {
    var value = vec2u();
    var rank = vec2u();
    if params.by_row == 0u {
        value = ordered(row);
    } else {
        var number = row;
        if params.partitioned != 0u {
            number = row_numbers[row];
        }
        let origin = vec2u(params.origin_low, params.origin_high);
        let offset = vec2u(number, 0u);
        rank = select(add64(origin, offset), subtract64(origin, offset), params.reversed != 0u);
        if params.words == 2u {
            return vec4u(rank, 0u, 0u);
        }
        value = value_of(row);
    }
    return select(vec4u(value.y, rank, 0u), vec4u(value, rank), IS_DOUBLE);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = group_number(id, grid) * THREADS + thread;
    if row >= params.rows || (params.masked != 0u && valid[row] == 0u) {
        return;
    }
    let base = ids[row] * params.words;
    let record = record_of(row);
    for (var k = params.word + 1u; k < params.words; k += 1u) {
        if atomicLoad(&records[base + k]) != record[k] {
            return;
        }
    }
    let own = record[params.word];
    if own > atomicLoad(&records[base + params.word]) {
        atomicMax(&records[base + params.word], own);
        // The words below were those of a lesser record.
        for (var k = 0u; k < params.word; k += 1u) {
            atomicStore(&records[base + k], 0u);
        }
    }
}
