//! The case of the one arithmetic, on operands that cancel, tie and underflow.

use super::cases::{Checksum, bits};
use crate::arithmetic::{exp, float, log, log_of_one_plus, power_of_two};
use crate::device::gpu::shader::{Shader, Zero, shared_struct, wgsl};
use crate::device::gpu::{Gpu, Work};
use crate::{Device, Result};

const THREADS: u32 = 256;
const PAIRS: u32 = 1 << 15;
const RESULTS: u32 = 10;

shared_struct! {
    struct ArithmeticParams {
        zero: Zero,
    }
}

pub(crate) fn shader() -> Shader {
    let constants = [("THREADS", THREADS), ("RESULTS", RESULTS)];
    Shader::new(wgsl!("check/arithmetic")).constants(constants).declare::<ArithmeticParams>()
}

/// The bits of two floats whose product and quotient are finite.
fn pair(index: u32) -> [u32; 2] {
    let number = |column, exponent: u32| bits(column, index) & 0x807f_ffff | exponent << 23;
    let (a, b) = (number(0, bits(2, index) % 190), number(1, 64 + bits(3, index) % 126));
    match index % 4 {
        0 => [b ^ 0x8000_0000 ^ (a & 0xff), b],
        // Short mantissas give exact quotients and roots, and products that tie.
        1 => [a & !0x7ff, b & !0x7ff],
        _ => [a, b],
    }
}

fn on_host(index: u32) -> [f32; RESULTS as usize] {
    let [x, y] = pair(index);
    let (a, b) = (float(f32::from_bits(x)), float(f32::from_bits(y)));
    let fraction = float((x & 0xff_ffff) as f32) * (1.0 / 16_777_216.0);
    let wide = i64::from(y.cast_signed() >> (index & 31)) << 32 | i64::from(x);
    let results = [
        a + b,
        a * b - a,
        a / b,
        a.abs().root(),
        exp(fraction * 180.0 - 100.0),
        exp(a.at_most(80.0)),
        log(b.abs()),
        log_of_one_plus(fraction),
        power_of_two(fraction * 31.0),
        float(wide as f32),
    ];
    results.map(|it| it.get())
}

async fn on_gpu(gpu: &Gpu) -> Result<Vec<f32>> {
    let mut stream = gpu.stream("the check", 0).await?;
    let pairs = stream.scratch("operands", PAIRS.into()).await?;
    let results = stream.scratch("results", (PAIRS * RESULTS).into()).await?;
    stream.upload(&pairs, 0, &Vec::from_iter((0..PAIRS).map(pair))).await?;
    let params = ArithmeticParams::default();
    stream.run(&shader(), &params, &[&pairs, &results], Work::over(PAIRS, THREADS)).await?;
    stream.fetch(&results).await
}

pub(super) async fn results(device: &Device) -> Result<u32> {
    let mut checksum = Checksum::default();
    checksum.add(match device.gpu() {
        Some(gpu) => on_gpu(gpu).await?,
        None => (0..PAIRS).flat_map(on_host).collect(),
    });
    Ok(checksum.finish())
}
