//! Gradients of few bits on so many rows that a cell's sums pass 32 bits.

use anyhow::ensure;
use tilewise::internals::trace_first_tree;
use tilewise::ndarray::{Array1, Array2};
use tilewise::{Booster, Dataset, Objective};

use super::{Bench, bits};

const COLUMNS: usize = 4;

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    let rows = bench.size(100_000_000, 300_000);
    // Nine rows in ten have a column's value 0.
    let bin = |(row, column)| bits(row, column).to_le_bytes()[0].saturating_sub(230);
    let x = Array2::from_shape_fn((rows, COLUMNS), bin);
    let y = Array1::from_shape_fn(rows, |row| if x[[row, 0]] > 12 { 1_i8 } else { -1 });
    // Each weight is a whole number of steps, so rounding leaves nothing to chance. Where the rows
    // are too few to pass 32 bits, a heavy one does. Training counts the weights in its unit.
    let unit = if bench.is_small { 2_f32.powi(30) } else { 1.0 };
    let weights = Array1::from_shape_fn(rows, |row| match row {
        7 => unit,
        8 => 1.0,
        _ => 1.875,
    });
    let zeros = Array2::<u8>::zeros((rows, 1));
    let data = Dataset::builder(x.view())
        .labels(y.view())
        .weights(weights.view())
        .base_margins(zeros.view())
        .build()?;
    let booster = Booster::new(Objective::Squared).gradient_bits(6).depth(1);

    bench.within(None, |device| {
        let trace = trace_first_tree(device, &booster, &data)?;
        let mut expected: Vec<_> =
            trace.nodes[0].histogram.iter().map(|bins| vec![[0_i64; 2]; bins.len()]).collect();
        #[expect(clippy::cast_possible_truncation, reason = "a weight is a whole number of steps")]
        let in_steps =
            |row: usize, part: usize| (f64::from(weights[row] / unit) / trace.steps[part]) as i64;
        for ((row, column), &value) in x.indexed_iter() {
            let cuts = data.features()[column].cuts().unwrap_or_default();
            let cell = &mut expected[column][cuts.partition_point(|&cut| cut <= value.into())];
            *cell = [cell[0] - i64::from(y[row]) * in_steps(row, 0), cell[1] + in_steps(row, 1)];
        }
        let largest = expected.iter().flatten().map(|cell| cell[1]).max().unwrap_or(0);
        ensure!(
            largest > 1 << 32 && trace.nodes[0].histogram == expected,
            "the root histogram is wrong"
        );
        println!(
            "  the root histogram of {rows} rows equals the host's; its largest sum is {largest}"
        );

        let model = booster
            .clone()
            .gradient_bits(4)
            .depth(3)
            .rounds(5)
            .learning_rate(1.0)
            .fit(device, &data)?;
        let found = [12, 13].map(|first| model.predict_row(&[first, 0, 0, 0]).map(|it| it[0]));
        ensure!(
            matches!(found, [Ok(-1.001..-0.999), Ok(0.999..1.001)]),
            "the model is wrong: {found:?}"
        );
        Ok(())
    })?;
    Ok(())
}
