//! The cases of training, prediction and SHAP values.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, RecordBatch, StringArray};
use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::cases::{Checksum, bits};
use crate::boost::job::Squeeze;
use crate::boost::{EvalMetric, Monotone};
use crate::data::Csr;
use crate::device::tiles::saturate;
use crate::{Booster, Dataset, Device, Model, Objective, Result};

const TRAINING: Range<u32> = 0..1200;
const VALIDATION: Range<u32> = 1200..1500;
const QUERY_ROWS: usize = 30;
/// With the other columns they fill more than one plane.
const NUMBERS: u32 = 20;
const WORDS: [&str; 7] = ["red", "green", "blue", "round", "flat", "heavy", "light"];

fn number(column: u32, row: u32) -> f32 {
    (bits(column, row) % 4096) as f32 / 4096.0
}

/// A code of few levels, one of so many that it gets a target statistic, and two words.
fn codes(row: u32) -> [u32; 4] {
    [(100, 6), (101, 280), (102, 7), (103, 7)].map(|(column, levels)| bits(column, row) % levels)
}

fn table(rows: Range<u32>) -> RecordBatch {
    let numbers = (0..NUMBERS).map(|column| {
        let is_there = |&row: &u32| column != 1 || !bits(50, row).is_multiple_of(5);
        let values =
            rows.clone().map(|row| Some(row).filter(is_there).map(|row| number(column, row)));
        (format!("x{column}"), Arc::new(Float32Array::from_iter(values)) as ArrayRef)
    });
    type Spelling = fn([u32; 4]) -> String;
    let spellings: [(_, Spelling); 3] = [
        ("kind", |it| format!("k{}", it[0])),
        ("place", |it| format!("p{}", it[1])),
        ("text", |it| format!("{} and {}", WORDS[it[2] as usize], WORDS[it[3] as usize])),
    ];
    let texts = spellings.map(|(name, spell)| {
        let values = StringArray::from_iter_values(rows.clone().map(codes).map(spell));
        (name.to_owned(), Arc::new(values) as ArrayRef)
    });
    RecordBatch::try_from_iter(numbers.chain(texts)).expect("the columns have one length")
}

/// Where it is no class and no censored time, it is positive.
fn label(objective: Objective, row: u32) -> f32 {
    let [kind, place, word, _] = codes(row);
    let of_codes = (kind % 3 + 2 * (place % 2) + 2 * u32::from(word == 2)) as f32 / 2.0;
    let score = 0.25 + 2.0 * number(0, row) + number(1, row) + number(60, row) + of_codes;
    match objective {
        Objective::Binary => f32::from(score > 3.4),
        Objective::Logistic => score / 8.0,
        _ if objective.metric() == EvalMetric::Survival && word < 2 => -score,
        _ if objective.has_classes() || objective.is_ranking() => {
            f32::from(score > 3.0) + f32::from(score > 4.0)
        }
        _ => score,
    }
}

fn dataset(objective: Objective, rows: Range<u32>, like: Option<&Dataset>) -> Result<Dataset> {
    let table = table(rows.clone());
    let labels = Array1::from_iter(rows.clone().map(|row| label(objective, row)));
    let weights = Array1::from_iter(rows.clone().map(|row| 0.5 + number(61, row)));
    let mut builder = Dataset::builder(&table).labels(labels.view()).weights(weights.view());
    if objective.is_ranking() {
        builder = builder.query_sizes(vec![QUERY_ROWS; rows.len() / QUERY_ROWS]);
    } else if objective == Objective::Logistic {
        let label = |(at, column): (usize, usize)| {
            if column == 0 { labels[at] } else { 1.0 - labels[at] / 2.0 - weights[at] / 4.0 }
        };
        builder = builder.label_matrix(Array2::from_shape_fn((rows.len(), 2), label).view());
    }
    match like {
        Some(training) => builder.like(training).build(),
        None => builder.text(["text"]).build(),
    }
}

/// The model, with a checksum of its file, of its curve in every metric, and of its predictions.
async fn train(device: &Device, booster: Booster) -> Result<(Model, u32)> {
    train_streamed_or_not(device, booster, None).await
}

async fn train_streamed_or_not(
    device: &Device,
    booster: Booster,
    squeeze: Option<Squeeze>,
) -> Result<(Model, u32)> {
    let objective = booster.settings.objective;
    let data = dataset(objective, TRAINING, None)?;
    let validation = dataset(objective, VALIDATION, Some(&data))?;
    // The other metrics are the host's on any device.
    let has_its_input =
        |it: &EvalMetric| it.is_a_sum() && (objective.is_ranking() || !it.needs_queries());
    let metrics =
        EvalMetric::all().filter(has_its_input).filter(|it| it.validate(objective).is_ok());
    let training = metrics.fold(booster.training(&data), |training, it| training.metric(it));
    let training = training.squeezed(squeeze);
    let fitted = training.validate_on("validation", &validation).fit_async(device).await?;
    let mut checksum = Checksum::default();
    checksum.add(fitted.model.to_json().bytes());
    checksum.add(fitted.curves.into_iter().flat_map(|it| it.values));
    checksum.add(fitted.model.predict_async(device, &table(VALIDATION)).await?);
    Ok((fitted.model, checksum.finish()))
}

pub(super) async fn with_everything(device: &Device, objective: Objective) -> Result<u32> {
    let booster = match objective {
        Objective::Quantiles => Booster::quantiles([0.2, 0.7]),
        _ => Booster::new(objective),
    };
    let booster = booster.rounds(3).learning_rate(0.5).seed(1);
    let booster =
        booster.subsample(0.8).sample_by_gradient(true).columns_by_tree(0.6).columns_by_node(0.9);
    let booster = booster.leaves(7).depth(4).min_rows(5).l1(0.1);
    let booster =
        booster.interaction(["x0", "x1", "kind", "place"]).interaction(["x0", "x2", "text"]);
    let booster = match objective {
        Objective::Multiclass => booster.balance_classes(true),
        Objective::Logistic | Objective::Quantiles => booster.columns_by_level(0.8),
        _ => booster.monotone("x0", Monotone::Increasing),
    };
    Ok(train(device, booster).await?.1)
}

/// It has enough trees for prediction to copy its rows to workgroup memory.
pub(super) async fn with_defaults(device: &Device) -> Result<u32> {
    Ok(train(device, Booster::new(Objective::Squared).rounds(10)).await?.1)
}

/// Also with rounds that are dropped.
pub(super) async fn with_symmetric_trees(device: &Device) -> Result<u32> {
    let booster = Booster::new(Objective::Binary).rounds(3).depth(3).min_rows(30);
    Ok(train(device, booster.symmetric(true).drop_rate(0.7)).await?.1)
}

/// Also with few bits, and the other ways to sample.
pub(super) async fn with_own_gradients(device: &Device, streams: bool) -> Result<u32> {
    let booster = Booster::new(Objective::Squared).rounds(1).depth(4).gradient_bits(4);
    let booster = booster.subsample(0.7).bagging_temperature(0.5).gradients(|mut it| {
        it.gradients.column_mut(0).assign(&(&it.margins.column(0) - &it.labels));
        it.hessians.fill(0.75);
    });
    Ok(train_streamed_or_not(device, booster, streams.then_some(Squeeze::Least)).await?.1)
}

pub(super) async fn by_subtrees(device: &Device) -> Result<u32> {
    let booster = Booster::new(Objective::Squared).rounds(2).depth(6).min_rows(40);
    Ok(train_streamed_or_not(device, booster, Some(Squeeze::Subtrees)).await?.1)
}

/// A row has one of three common columns, and one of many rare ones. Both variants of the search run.
pub(super) async fn with_a_sparse_table(device: &Device) -> Result<u32> {
    let starts = Vec::from_iter((0..=TRAINING.end).map(|row| 2 * u64::from(row)));
    let indices =
        Vec::from_iter(TRAINING.flat_map(|row| [row % 3, 3 + bits(0, row) % (1 + row / 8)]));
    let values = Vec::from_iter(TRAINING.flat_map(|row| [1, 2].map(|it| number(it, row) - 0.25)));
    let effect = |(&column, value): (&u32, &f32)| value * (column % 5) as f32;
    let of_row = |at: usize| indices[at..at + 2].iter().zip(&values[at..]).map(effect).sum::<f32>();
    let labels = Array1::from_iter((0..values.len()).step_by(2).map(of_row));
    let data =
        Dataset::from_arrays(&Csr::from_f32(200, &starts, &indices, &values)?, labels.view())?;
    let (booster, mut checksum) =
        (Booster::new(Objective::Squared).rounds(2).depth(5), Checksum::default());
    for booster in [booster.clone(), booster.l1(0.1).min_rows(3).bagging_temperature(0.5)] {
        let fitted =
            booster.training(&data).validate_on("validation", &data).fit_async(device).await?;
        checksum.add(fitted.model.to_json().bytes());
        checksum.add(fitted.curves.into_iter().flat_map(|it| it.values));
    }
    Ok(checksum.finish())
}

/// A few gradients are so large that they escape the packing.
pub(super) async fn with_outliers(device: &Device) -> Result<u32> {
    let table = table(0..8000);
    let labels = (0..8000).map(|row| if row % 4000 == 7 { 1e5 } else { number(0, row) });
    let data = Dataset::builder(&table).labels(Array1::from_iter(labels).view()).build()?;
    let model =
        Booster::new(Objective::Squared).rounds(1).depth(8).fit_async(device, &data).await?;
    Ok(crc32fast::hash(model.to_json().as_bytes()))
}

/// Columns of few values share their bytes, classes share their dispatches, and the device counts an AUC's pairs.
pub(super) async fn with_extras(device: &Device) -> Result<u32> {
    let value = |(row, column)| (bits(saturate(column as u64), saturate(row as u64)) % 4) as f32;
    let (x, mut checksum) =
        (Array2::from_shape_fn((TRAINING.len(), 40), value), Checksum::default());
    for (objective, classes, metric) in [
        (Objective::Multiclass, 3.0, EvalMetric::Accuracy),
        (Objective::Binary, 2.0, EvalMetric::Auc),
    ] {
        let label =
            |row: ArrayView1<'_, f32>| ((row[0] + row[17] + row[39]) * classes / 10.0).floor();
        let data = Dataset::from_arrays(x.view(), x.map_axis(Axis(1), label).view())?;
        let training = Booster::new(objective).rounds(2).depth(3).training(&data).metric(metric);
        let training = training.squeezed(Some(Squeeze::Extras)).validate_on("validation", &data);
        let fitted = training.fit_async(device).await?;
        checksum.add(fitted.model.to_json().bytes());
        checksum.add(fitted.curves.into_iter().flat_map(|it| it.values));
    }
    Ok(checksum.finish())
}

/// Each feature's sum of magnitudes, in units far coarser than the last bits, which may differ.
async fn shap_sums(device: &Device) -> Result<Array1<f64>> {
    let (model, _) = train(device, Booster::new(Objective::Squared).rounds(2).depth(4)).await?;
    let values = model.shap_values_async(device, &table(0..40)).await?;
    Ok(values.index_axis(Axis(1), 0).mapv(|it| 64.0 * f64::from(it.abs())).sum_axis(Axis(0)))
}

pub(super) async fn shap_values(device: &Device) -> Result<u32> {
    let mut checksum = Checksum::default();
    checksum.add(shap_sums(device).await?.round());
    Ok(checksum.finish())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::DeviceChoice;

    #[test]
    fn no_sum_of_shap_values_is_near_a_point_where_it_rounds_the_other_way() {
        let device = Device::builder().choose(DeviceChoice::Cpu).build().unwrap();
        let sums = pollster::block_on(shap_sums(&device)).unwrap();
        assert!(sums.iter().all(|it| (it.fract() - 0.5).abs() > 0.02), "{sums}");
        assert!(sums.iter().filter(|&&it| it > 10.0).count() > 3, "{sums}");
    }
}
