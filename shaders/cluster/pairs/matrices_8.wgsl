// Matrix units that multiply squares of 8 f16, and sum in f32.

const SIDE = 8u;

alias Left = coop_mat8x8<f16, A>;
alias Right = coop_mat8x8<f16, B>;
alias Sums = coop_mat8x8<f32, C>;

// Four rows of eight.
var<private> sums: array<Sums, 32>;

fn clear() {
    for (var number = 0u; number < 32u; number += 1u) {
        sums[number] = Sums();
    }
}

// Adds SIDE dimensions, from these places in the two chunks.
fn multiply(at: vec2u) {
    var lefts: array<Left, 4>;
    for (var down = 0u; down < 4u; down += 1u) {
        lefts[down] = coopLoadT<Left>(&query_chunk[at.x + down * SIDE * LINE], LINE);
    }
    for (var across = 0u; across < 8u; across += 1u) {
        let right = coopLoad<Right>(&point_chunk[at.y + across * SIDE * LINE], LINE);
        for (var down = 0u; down < 4u; down += 1u) {
            sums[8u * down + across] = coopMultiplyAdd(lefts[down], right, sums[8u * down + across]);
        }
    }
}

fn judge_square(down: u32, across: u32, corner: vec2u, thread: u32) {
    let square = open_square(down, across, corner, thread);
    let own = 64u * (thread / 32u);
    let first = 16u * down + 2u * across;
    coopStoreT(sums[first], &squares[own], 4u);
    coopStoreT(sums[first + 1u], &squares[own + 2u], 4u);
    coopStoreT(sums[first + 8u], &squares[own + 32u], 4u);
    coopStoreT(sums[first + 9u], &squares[own + 34u], 4u);
    judge_stored(square, thread);
}

// These are written out, since a variable index would take the sums out of their registers.
fn judge_all(corner: vec2u, thread: u32) {
    judge_square(0u, 0u, corner, thread);
    judge_square(0u, 1u, corner, thread);
    judge_square(0u, 2u, corner, thread);
    judge_square(0u, 3u, corner, thread);
    judge_square(1u, 0u, corner, thread);
    judge_square(1u, 1u, corner, thread);
    judge_square(1u, 2u, corner, thread);
    judge_square(1u, 3u, corner, thread);
}
