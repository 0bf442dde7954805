//! The five runs. The test suite has them too, scaled down.

mod big_table;
pub mod card;
mod components;
mod deep_mae;
mod low_bit;
mod wide_table;

use std::time::Instant;

use anyhow::ensure;
use bytesize::ByteSize;
use tilewise::Device;
use tilewise::device::DeviceBuilder;
use tilewise::internals::Limits;

type Run = fn(&Bench) -> anyhow::Result<()>;

pub const RUNS: [(&str, Run); 5] = [
    ("deep-mae", deep_mae::run),
    ("wide-table", wide_table::run),
    ("low-bit", low_bit::run),
    ("components", components::run),
    ("big-table", big_table::run),
];

/// Buffers of 1 MiB stand for those of 2 GiB.
const SMALL_LIMITS: Limits = Limits { buffer_bytes: 1 << 20, grid_width: 61, ..Limits::BASELINE };

pub struct Bench {
    pub settings: DeviceBuilder,
    pub is_small: bool,
}

impl Bench {
    fn size<T>(&self, full: T, small: T) -> T {
        if self.is_small { small } else { full }
    }

    /// Runs `job` on a fresh device, and checks what that took of its budget.
    fn within<T>(
        &self,
        budget: Option<u64>,
        job: impl FnOnce(&Device) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let settings = budget.into_iter().fold(self.settings.clone(), DeviceBuilder::memory);
        let device =
            if self.is_small { settings.force_limits(SMALL_LIMITS) } else { settings }.build()?;
        // At small sizes the driver's own needs would be all there is to see.
        let meter = budget.filter(|_| !self.is_small).and_then(|_| card::Meter::start(&device));
        let start = Instant::now();
        let (result, seconds) = (job(&device)?, start.elapsed().as_secs_f64());
        let (peak, by_driver) = (device.peak_bytes(), meter.map(card::Meter::growth));
        let [budget_text, driver_text] =
            [budget, by_driver].map(|it| it.map_or("none".into(), |it| ByteSize(it).to_string()));
        println!(
            "  budget {budget_text}: {seconds:.2} s; peak {}; the driver's figure: {driver_text}",
            ByteSize(peak)
        );
        let budget = budget.unwrap_or(u64::MAX);
        ensure!(peak <= budget, "the peak is over the budget");
        ensure!(
            by_driver.is_none_or(|bytes| bytes <= budget + budget / 10),
            "the driver saw over 110% of the budget"
        );
        Ok(result)
    }
}

/// A bijection that looks random: the finaliser of SplitMix64.
fn scramble(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// The random bits of a cell.
fn bits(row: usize, column: usize) -> u64 {
    scramble((row as u64) << 16 | column as u64)
}

/// A cell's number: bell-shaped, with mean 0 and variance 1.
fn number(row: usize, column: usize) -> f32 {
    let parts: [u16; 4] = bytemuck::cast(bits(row, column));
    (parts.into_iter().map(f32::from).sum::<f32>() - 131_070.0) / 37_837.0
}

/// A noisy, non-linear score of a row's first 21 numbers.
fn score(row: usize) -> f32 {
    let term = |j: u8| {
        let (x, next) = (number(row, j.into()), number(row, usize::from(j) + 1));
        ((2.0 * x).sin() + 0.5 * x * next) / f32::from(1 + j).sqrt()
    };
    0.5 * number(row, u16::MAX.into()) + (0..20).map(term).sum::<f32>()
}
