//! Known answers that a driver must give before it is trusted.
//!
//! They cover what every result rests on: transfers, barriers, workgroup atomics, carries between
//! the words of a wide sum, and the random hash.

use super::shader::{Shader, shared_struct, wgsl};
use super::{Gpu, Work};
use crate::{Error, Result, random};

/// Enough for the smallest ring.
pub(super) const BUDGET: u64 = 1 << 20;
const THREADS: u32 = 256;
const GROUPS: u32 = 4;
const SUMS: u32 = 8;

shared_struct! {
    struct SelfTestParams {
        key: u32,
    }
}

pub(crate) fn shader() -> Shader {
    Shader::new(wgsl!("device/self_test"))
        .constant("THREADS", THREADS)
        .constant("SUMS", SUMS)
        .declare::<SelfTestParams>()
}

pub(super) async fn run(gpu: &Gpu) -> Result<()> {
    let params = SelfTestParams { key: 0x5eed };
    let input: Vec<u32> = (0..THREADS * GROUPS).map(random::mix).collect();
    let mut expected = [0_i64; SUMS as usize];
    for &value in &input {
        let term = random::mix(value ^ params.key).cast_signed() >> 8;
        expected[(value % SUMS) as usize] += i64::from(term);
    }

    let mut stream = gpu.stream("the self-test", 0).await?;
    let values = gpu.allocate::<u32>("test input", input.len() as u64).await?;
    let sums = gpu.allocate::<i64>("test output", SUMS.into()).await?;
    stream.upload(&values, 0, &input).await?;
    let work = Work { workgroups: GROUPS.into(), cost: 0 };
    stream.dispatch(&gpu.kernel(&shader()).await?, &params, &[&values, &sums], work).await?;
    let ticket = stream.download(&sums, sums.len()).await?;
    if stream.take(ticket).await? != expected {
        return Err(Error::Device("its driver gave a wrong answer to a known sum".into()));
    }
    stream.finish().await
}
