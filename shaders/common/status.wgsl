// Reports a fault to the host, which fails the job. The importer binds `status`.

fn raise(fault: u32) {
    atomicOr(&status[0], fault);
}
