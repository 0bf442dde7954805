//! How time and host memory grow with ten times the rows, for boosting, group-by and join.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use anyhow::ensure;
use bytesize::ByteSize;
use clap::Parser;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use tilewise::device::DeviceChoice;
use tilewise::hash::JoinKind;
use tilewise::hash::arrays::{self, GroupBy, Sum};
use tilewise::ndarray::ArrayView2;
use tilewise::{Booster, Dataset, Device, Objective};

const MOST_GROWTH: f64 = 12.0;
/// With fewer rows, caches and the scheduler decide the times, so only memory is judged.
const TIMED_ROWS: usize = 1_000_000;
const COLUMNS: usize = 20;

/// Keeps the peak of the bytes in use.
struct Counting;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: usize) {
    PEAK.fetch_max(IN_USE.fetch_add(bytes, Relaxed) + bytes, Relaxed);
}

// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size());
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size());
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[derive(Parser)]
struct Options {
    /// The smaller number of rows
    #[arg(long, default_value_t = 10_000_000)]
    rows: usize,
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    #[arg(long)]
    memory: Option<ByteSize>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// The median seconds of three runs after a first, and the most host bytes beside the input.
fn measure(job: impl Fn() -> anyhow::Result<()>) -> anyhow::Result<[f64; 2]> {
    job()?;
    let (before, mut times) = (IN_USE.load(Relaxed), Vec::new());
    PEAK.store(before, Relaxed);
    for _ in 0..3 {
        let start = Instant::now();
        job()?;
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok([times[1], (PEAK.load(Relaxed) - before) as f64])
}

fn run(device: &Device, rows: usize) -> anyhow::Result<[[f64; 2]; 3]> {
    let random = |row: usize| SmallRng::seed_from_u64(row as u64);
    let values: Vec<f32> =
        (0..rows * COLUMNS).into_par_iter().map(|cell| random(cell).random()).collect();
    let x = ArrayView2::from_shape((rows, COLUMNS), &values)?;
    let y = &x.column(0) * &x.column(1);
    let booster = Booster::new(Objective::Squared).depth(8).rounds(20);
    let boosting =
        measure(|| Ok(booster.fit(device, &Dataset::from_arrays(x, y.view())?).map(drop)?))?;

    // The groups grow with the rows.
    let groups = rows as u64 / 10;
    let keys: Vec<_> =
        (0..rows).into_par_iter().map(|row| random(row).random_range(0..groups)).collect();
    let grouping =
        measure(|| Ok(GroupBy::new(&keys).run(device, Sum(&values[..rows])).map(drop)?))?;
    let distinct = Vec::from_iter(0..groups);
    let joining = measure(|| {
        let pairs = arrays::join(device, &keys, &distinct, JoinKind::Inner)?;
        ensure!(pairs.slice(0..pairs.len())?.0.len() == rows, "rows were lost");
        Ok(())
    })?;
    Ok([boosting, grouping, joining])
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let settings = Device::builder().choose(options.device);
    let device =
        options.memory.into_iter().fold(settings, |it, size| it.memory(size.as_u64())).build()?;
    println!("{device}: {} rows, and ten times as many", options.rows);
    let (few, many) = (run(&device, options.rows)?, run(&device, 10 * options.rows)?);
    let mut worst: f64 = 0.0;
    for ((name, few), many) in ["boosting", "group-by", "join"].into_iter().zip(few).zip(many) {
        let [time, memory] = [0, 1].map(|part| many[part] / few[part]);
        let [before, after] = [few[1], many[1]].map(|bytes| bytes / 1e6);
        println!(
            "{name:9} {:.3} s, {:.3} s: {time:.1}x; {before:.0} MB, {after:.0} MB: {memory:.1}x",
            few[0], many[0]
        );
        worst = worst.max(if options.rows < TIMED_ROWS { memory } else { time.max(memory) });
    }
    ensure!(worst <= MOST_GROWTH, "something grew {worst:.1} times");
    Ok(())
}
