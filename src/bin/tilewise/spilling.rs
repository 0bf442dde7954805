//! The flag that limits the host memory of a job on tables.

use bytesize::ByteSize;
use clap::Args;

#[derive(Args)]
pub struct Spilling {
    /// Host memory to work in, such as 4GB; the rest goes to temporary files [default: half of what is free]
    #[arg(long, value_name = "SIZE")]
    host_memory: Option<ByteSize>,
}

impl Spilling {
    /// `job` with the limit, if one is given.
    pub fn apply<T>(&self, job: T, set: fn(T, u64) -> T) -> T {
        crate::given(job, self.host_memory.map(|size| size.as_u64()), set)
    }
}
