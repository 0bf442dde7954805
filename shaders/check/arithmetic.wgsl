// Every operation of the one arithmetic on each pair of operands, as src/check/arithmetic.rs has them.

// import common/arithmetic
// import common/grid

@group(0) @binding(0) var<uniform> params: ArithmeticParams;
@group(0) @binding(1) var<storage, read> pairs: array<vec2u>;
@group(0) @binding(2) var<storage, read_write> results: array<f32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = group_number(id, grid) * THREADS + thread;
    if index >= arrayLength(&pairs) {
        return;
    }
    let pair = pairs[index];
    let a = flushed(bitcast<f32>(pair.x));
    let b = flushed(bitcast<f32>(pair.y));
    let fraction = multiply(f32(pair.x & 0xffffffu), 1.0 / 16777216.0);
    let at = index * RESULTS;
    results[at] = add(a, b);
    results[at + 1u] = subtract(multiply(a, b), a);
    results[at + 2u] = divide(a, b);
    results[at + 3u] = root(abs(a));
    results[at + 4u] = exp_of(subtract(multiply(fraction, 180.0), 100.0));
    results[at + 5u] = exp_of(min(a, 80.0));
    results[at + 6u] = log_of(abs(b));
    results[at + 7u] = log_of_one_plus(fraction);
    results[at + 8u] = power_of_two(multiply(fraction, 31.0));
    results[at + 9u] = from_wide(vec2u(pair.x, bitcast<u32>(bitcast<i32>(pair.y) >> (index & 31u))));
}
