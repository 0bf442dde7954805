// Gives the kept items of a workgroup consecutive positions in an output, with one global atomic and no
// second pass. Races decide the order. The importer binds `kept`, the output's length so far.

var<workgroup> kept_here: atomic<u32>;
var<workgroup> first_index: u32;

// All of the workgroup calls this first.
fn start_compaction(thread: u32) {
    if thread == 0u {
        atomicStore(&kept_here, 0u);
    }
    workgroupBarrier();
}

// The rank of one more kept item in the workgroup.
fn keep_item() -> u32 {
    return atomicAdd(&kept_here, 1u);
}

// The index of rank 0. All of the workgroup calls this last.
fn finish_compaction(thread: u32) -> u32 {
    workgroupBarrier();
    if thread == 0u {
        first_index = atomicAdd(&kept, atomicLoad(&kept_here));
    }
    workgroupBarrier();
    return first_index;
}
