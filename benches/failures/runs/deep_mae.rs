//! Absolute error at depth 12 on 100 columns of numbers, categories and text, which outgrow the card.

use std::fmt::Write;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::Instant;

use anyhow::ensure;
use bytesize::ByteSize;
use rayon::prelude::*;
use tilewise::arrow_array::builder::StringBuilder;
use tilewise::arrow_array::{
    ArrayRef, DictionaryArray, Float32Array, RecordBatch, StringArray, UInt32Array,
};
use tilewise::arrow_schema::SchemaRef;
use tilewise::boost::Importance;
use tilewise::data::{BatchSource, Batches, ColumnKind};
use tilewise::{Booster, Dataset, Device, Model, Objective};

use super::{Bench, bits, number, score};

const NUMBERS: usize = 89;
const CATEGORIES: [u32; 10] = [3, 12, 50, 200, 1000, 5000, 20_000, 50_000, 100_000, 100_000];
const TEXT: usize = NUMBERS + CATEGORIES.len();
/// Each text has so many words, out of so many.
const WORDS: [usize; 2] = [6, 5000];
const BATCH_ROWS: usize = 1 << 16;
const TEST_ROWS: Range<usize> = 1 << 30..(1 << 30) + 20_000;

/// Makes its batches as they are read, so the raw table is never whole.
struct Table {
    rows: Range<usize>,
    names: ArrayRef,
    words: Vec<String>,
}

/// One of `count`, the first more often.
fn skewed(row: usize, column: usize, count: u32) -> u32 {
    let [a, b]: [u32; 2] = bytemuck::cast(bits(row, column));
    (a % count).min(b % count)
}

fn words(row: usize) -> impl Iterator<Item = usize> {
    (0..WORDS[0]).map(move |place| {
        let [bits, _]: [u32; 2] = bytemuck::cast(bits(row, 1000 + place));
        (bits as usize % WORDS[1]) >> (2 * place)
    })
}

fn label(row: usize) -> f32 {
    let effect = |(column, count)| 0.4 * number(skewed(row, column, count) as usize, 2000 + column);
    let said: f32 = words(row).filter(|&word| word < 40).map(|word| (word % 3) as f32 - 1.0).sum();
    score(row) + (NUMBERS..).zip(CATEGORIES).map(effect).sum::<f32>() + 0.5 * said
}

impl Table {
    fn new(rows: Range<usize>) -> Self {
        Self {
            rows,
            words: (0..WORDS[1]).map(|word| format!("w{word} ")).collect(),
            names: Arc::new(StringArray::from_iter_values((0..100_000).map(|it| format!("c{it}")))),
        }
    }

    fn column(&self, column: usize, rows: Range<usize>) -> (String, ArrayRef) {
        let floats = |values: Vec<f32>| Arc::new(Float32Array::from(values));
        match column {
            0..NUMBERS => {
                (format!("x{column}"), floats(rows.map(|row| number(row, column)).collect()))
            }
            NUMBERS..TEXT => {
                let keys = UInt32Array::from_iter_values(
                    rows.map(|row| skewed(row, column, CATEGORIES[column - NUMBERS])),
                );
                (format!("c{column}"), Arc::new(DictionaryArray::new(keys, self.names.clone())))
            }
            TEXT => {
                let mut texts = StringBuilder::with_capacity(rows.len(), 32 * rows.len());
                for row in rows {
                    words(row).for_each(|word| _ = texts.write_str(&self.words[word]));
                    texts.append_value("");
                }
                ("text".into(), Arc::new(texts.finish()))
            }
            _ => ("y".into(), floats(rows.into_par_iter().map(label).collect())),
        }
    }

    fn batch(&self, rows: Range<usize>) -> RecordBatch {
        let columns: Vec<_> =
            (0..TEXT + 2).into_par_iter().map(|column| self.column(column, rows.clone())).collect();
        RecordBatch::try_from_iter(columns).expect("the columns have one length")
    }
}

impl BatchSource for Table {
    fn name(&self) -> String {
        "the generated table".into()
    }

    fn schema(&self) -> SchemaRef {
        self.batch(0..0).schema()
    }

    fn rows(&self) -> u64 {
        self.rows.len() as u64
    }

    fn batches(&self, _wanted: &[Option<ColumnKind>]) -> tilewise::Result<Batches<'_>> {
        let starts = self.rows.clone().step_by(BATCH_ROWS);
        Ok(Box::new(
            starts.map(|start| Ok(self.batch(start..self.rows.end.min(start + BATCH_ROWS)))),
        ))
    }
}

fn dataset(rows: usize) -> anyhow::Result<Dataset> {
    let start = Instant::now();
    let data = Dataset::builder(&Table::new(0..rows)).target("y").text(["text"]).build()?;
    println!("  {rows} rows made and binned in {:.1} s", start.elapsed().as_secs_f64());
    Ok(data)
}

/// The job must stream, and learn.
fn train(device: &Device, booster: &Booster, data: &Dataset) -> anyhow::Result<Model> {
    let (start, mut ends) = (Instant::now(), Vec::new());
    let training = booster.training(data).on_round(|round| {
        if round.number.is_power_of_two() {
            println!("  round {} after {:.1} s", round.number, start.elapsed().as_secs_f64());
        }
        ends.push(start.elapsed().as_secs_f64());
        ControlFlow::Continue(())
    });
    let fitted = training.fit(device)?;
    // A round is heard of when the next is well on its way, and the last at once.
    let ([first, last], rounds) =
        ([0, ends.len().max(3) - 2].map(|it| ends[it]), ends.len().max(3) as u64 - 2);
    let (seconds, streamed) =
        ((last - first) / rounds as f64, device.uploaded_bytes() / ends.len() as u64);
    println!(
        "  the first round after {first:.1} s; then {seconds:.3} s and {} streamed a round",
        ByteSize(streamed)
    );
    // Uploading the table once takes less than this.
    let once = data.rows() * 200;
    ensure!(
        device.adapter().is_none() || device.uploaded_bytes() > 2 * once,
        "nothing was streamed"
    );

    let error = |model: &Model| {
        let predictions = model.predict(device, &Table::new(TEST_ROWS))?;
        let errors = predictions
            .iter()
            .zip(TEST_ROWS)
            .map(|(found, row)| f64::from((found - label(row)).abs()));
        anyhow::Ok(errors.sum::<f64>() / TEST_ROWS.len() as f64)
    };
    let (before, after, losses) =
        (error(&fitted.model.first_rounds(1)?)?, error(&fitted.model)?, &fitted.curves[0].values);
    println!("  test MAE {before:.4} after one round, {after:.4} after {}", losses.len());
    ensure!(after < before && losses.last() < losses.first(), "the error does not fall");
    Ok(fitted.model)
}

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    let booster =
        Booster::new(Objective::Mae).depth(12).learning_rate(0.05).bagging_temperature(0.5);
    // Few rows would fill a deep tree with noise.
    let booster = booster.min_child_weight(bench.size(1.0, 400.0));
    let (data, long) =
        (dataset(bench.size(75_000_000, 24_000))?, booster.clone().rounds(bench.size(30, 2)));
    let model = bench
        .within(Some(bench.size(7_000_000_000, 5_000_000)), |device| train(device, &long, &data))?;
    if bench.is_small {
        ensure!(
            model == bench.within(None, |device| Ok(long.fit(device, &data)?))?,
            "streaming changed the model"
        );
        return Ok(());
    }
    drop(data);
    run_all_rounds(bench, booster)
}

/// On fewer rows, and under a budget that still makes them stream.
fn run_all_rounds(bench: &Bench, booster: Booster) -> anyhow::Result<()> {
    let data = dataset(2_000_000)?;
    let model =
        bench.within(Some(600_000_000), |device| train(device, &booster.rounds(750), &data))?;
    let file = tempfile::NamedTempFile::new()?;
    model.save(&file)?;
    let (start, bytes) = (Instant::now(), file.path().metadata()?.len());
    let (loaded, seconds) = (Model::load(&file)?, start.elapsed().as_secs_f64());
    let per_split = bytes as f64 / model.importances(Importance::Splits).iter().sum::<f64>();
    println!(
        "  the model has {}, {per_split:.0} bytes a split, and loads in {seconds:.2} s",
        ByteSize(bytes)
    );
    ensure!(loaded == model, "another model was loaded");
    ensure!(per_split <= 100.0, "a split takes over 100 bytes");
    Ok(())
}
