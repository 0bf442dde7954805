//! Thousands of f16 and f64 columns, on a card with little room.

use std::sync::Arc;

use anyhow::ensure;
use rayon::prelude::*;
use tilewise::arrow_array::{ArrayRef, Float16Array, Float64Array, RecordBatch};
use tilewise::ndarray::Array1;
use tilewise::{Booster, Dataset, Device, Model, Objective, f16};

use super::{Bench, card, number, score};

const FREE_BYTES: u64 = 2_000_000_000;

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    let (rows, halves, doubles) = bench.size((483_903, 2683, 214), (9000, 134, 11));
    let column = |column: usize| {
        let values = (0..rows).map(|row| number(row, column));
        let array: ArrayRef = match column < halves {
            true => Arc::new(Float16Array::from_iter_values(values.map(f16::from_f32))),
            false => Arc::new(Float64Array::from_iter_values(values.map(|it| f64::from(it) / 3.0))),
        };
        (format!("x{column}"), array)
    };
    let table = RecordBatch::try_from_iter(
        (0..halves + doubles).into_par_iter().map(column).collect::<Vec<_>>(),
    )?;
    let labels = Array1::from_shape_fn(rows, |row| u8::from(score(row) > 0.0));
    let booster =
        Booster::new(Objective::Binary).depth(bench.size(6, 4)).rounds(bench.size(100, 3));
    let fit = |device: &Device| -> anyhow::Result<Model> {
        let fitted = booster.training(&Dataset::from_arrays(&table, labels.view())?).fit(device)?;
        ensure!(fitted.curves[0].values.last() < Some(&bench.size(0.4, 0.68)), "it did not learn");
        Ok(fitted.model)
    };

    // The first run warms the driver's cache of kernels.
    let has_neighbours =
        bench.within(None, |device| fit(device).map(|_| card::is_watched(device)))?;
    let model = bench.within(None, fit)?;
    let roomy = bench.within(Some(bench.size(1_900_000_000, 6_000_000)), fit)?;
    let tight = bench.within(Some(bench.size(512 << 20, 1_500_000)), fit)?;
    let crowded = if has_neighbours && !bench.is_small {
        let _neighbours = card::neighbours_leaving(FREE_BYTES)?;
        bench.within(None, fit)?
    } else {
        bench.within(None, |device| {
            tilewise::internals::leave_free(
                device,
                device.adapter().map_or(0, |_| bench.size(FREE_BYTES, 3_000_000)),
            );
            fit(device)
        })?
    };
    ensure!(
        [roomy, tight, crowded].iter().all(|other| other.to_json() == model.to_json()),
        "the models differ"
    );
    println!("  all models are the same bytes");
    Ok(())
}
