// Matrix units that multiply squares of 16 f16, and sum in f32.

const SIDE = 16u;

alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;

// Each has a name, since NVIDIA's driver keeps an array of matrices in memory, which is five times as slow.
var<private> upper_0: Sums;
var<private> upper_1: Sums;
var<private> upper_2: Sums;
var<private> upper_3: Sums;
var<private> lower_0: Sums;
var<private> lower_1: Sums;
var<private> lower_2: Sums;
var<private> lower_3: Sums;

fn clear() {
    upper_0 = Sums();
    upper_1 = Sums();
    upper_2 = Sums();
    upper_3 = Sums();
    lower_0 = Sums();
    lower_1 = Sums();
    lower_2 = Sums();
    lower_3 = Sums();
}

// Adds SIDE dimensions, from these places in the two chunks.
fn multiply(at: vec2u) {
    let upper = coopLoadT<Left>(&query_chunk[at.x], LINE);
    let lower = coopLoadT<Left>(&query_chunk[at.x + SIDE * LINE], LINE);
    let right_0 = coopLoad<Right>(&point_chunk[at.y], LINE);
    upper_0 = coopMultiplyAdd(upper, right_0, upper_0);
    lower_0 = coopMultiplyAdd(lower, right_0, lower_0);
    let right_1 = coopLoad<Right>(&point_chunk[at.y + SIDE * LINE], LINE);
    upper_1 = coopMultiplyAdd(upper, right_1, upper_1);
    lower_1 = coopMultiplyAdd(lower, right_1, lower_1);
    let right_2 = coopLoad<Right>(&point_chunk[at.y + 2u * SIDE * LINE], LINE);
    upper_2 = coopMultiplyAdd(upper, right_2, upper_2);
    lower_2 = coopMultiplyAdd(lower, right_2, lower_2);
    let right_3 = coopLoad<Right>(&point_chunk[at.y + 3u * SIDE * LINE], LINE);
    upper_3 = coopMultiplyAdd(upper, right_3, upper_3);
    lower_3 = coopMultiplyAdd(lower, right_3, lower_3);
}

fn judge_square(sums: Sums, down: u32, across: u32, corner: vec2u, thread: u32) {
    let square = open_square(down, across, corner, thread);
    coopStoreT(sums, &squares[64u * (thread / 32u)], 4u);
    judge_stored(square, thread);
}

fn judge_all(corner: vec2u, thread: u32) {
    judge_square(upper_0, 0u, 0u, corner, thread);
    judge_square(upper_1, 0u, 1u, corner, thread);
    judge_square(upper_2, 0u, 2u, corner, thread);
    judge_square(upper_3, 0u, 3u, corner, thread);
    judge_square(lower_0, 1u, 0u, corner, thread);
    judge_square(lower_1, 1u, 1u, corner, thread);
    judge_square(lower_2, 1u, 2u, corner, thread);
    judge_square(lower_3, 1u, 3u, corner, thread);
}
