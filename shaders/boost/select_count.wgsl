// One workgroup adds its rows' weights to their leaves' counts of one digit of the residual's
// ordered bits, if the higher digits are those found so far. All weights together fit 62 bits.
//
// The counts are 64-bit cells, digit after digit. After them comes, for each node, the complement
// of the least residual that is beyond the last digit's range. Cells that get a line are summed in
// workgroup memory.

// import boost/lines
// import boost/rounding
// import boost/rows
// import common/arithmetic

@group(0) @binding(0) var<uniform> params: SelectCountParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> margins: array<f32>;
@group(0) @binding(3) var<storage, read> gradients: array<vec2f>;
@group(0) @binding(4) var<storage, read> row_nodes: array<u32>;
@group(0) @binding(5) var<storage, read> steps: Steps;
@group(0) @binding(6) var<storage, read> selections: array<Selection>;
@group(0) @binding(7) var<storage, read_write> counts: array<atomic<u32>>;

const LINE_BITS = 10u;
const LINES = 1u << LINE_BITS;

var<workgroup> group_counts: array<atomic<u32>, 2u * LINES>;

fn add_word(at: u32, term: u32, in_group: bool) -> u32 {
    if term == 0u {
        return 0u;
    }
    if in_group {
        return atomicAdd(&group_counts[at], term);
    }
    return atomicAdd(&counts[at], term);
}

fn add_weight(at: u32, weight: vec2u, in_group: bool) {
    _ = add_word(at + 1u, high_with_carry(weight, add_word(at, weight.x, in_group)), in_group);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    for (var line = thread; line < LINES; line += THREADS) {
        atomicStore(&line_keys[line], NO_LINE);
        atomicStore(&group_counts[2u * line], 0u);
        atomicStore(&group_counts[2u * line + 1u], 0u);
    }
    workgroupBarrier();

    let span = rows_of_group(id, grid);
    let digits = 1u << params.digit_bits;
    let is_first = params.digit_shift + params.digit_bits == 32u;
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        let leaf = row_nodes[row];
        let label = flushed(labels[params.label_column * params.tile.rows + row]);
        let key = ordered_bits(subtract(label, flushed(margins[params.output * params.tile.rows + row])));
        let higher = (key >> params.digit_shift) >> params.digit_bits;
        let found = select(selections[leaf].digits, 0u, is_first);
        if higher < found || (higher > found && params.digit_shift != 0u) {
            continue;
        }
        let weight = in_steps(gradients[row].y, steps.hessian_unit + 32, 0u);
        if all(weight == vec2u()) {
            continue;
        }
        let digit = select(digits, (key >> params.digit_shift) & (digits - 1u), higher == found);
        let at = 2u * (digit * params.tree_nodes + leaf);
        if higher > found {
            if atomicLoad(&counts[at]) < ~key {
                atomicMax(&counts[at], ~key);
            }
            continue;
        }
        let line = (at * 0x9e3779b1u) >> (32u - LINE_BITS);
        let in_group = claim_line(at, line);
        add_weight(select(at, 2u * line, in_group), weight, in_group);
    }
    workgroupBarrier();

    for (var line = thread; line < LINES; line += THREADS) {
        let sum = vec2u(atomicLoad(&group_counts[2u * line]), atomicLoad(&group_counts[2u * line + 1u]));
        // A line that no cell took is zero, and adds nothing.
        add_weight(atomicLoad(&line_keys[line]), sum, false);
    }
}
