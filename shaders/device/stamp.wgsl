// Counts a pass that has come to its end.

@group(0) @binding(1) var<storage, read_write> status: Status;

@compute @workgroup_size(1)
fn main() {
    status.passes += 1u;
}
