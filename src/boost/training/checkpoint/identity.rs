//! What shows that a run has the data and the functions that a checkpoint was made with.

use ndarray::{Array2, ArrayView1};
use serde::Serialize;

use crate::boost::dataset::{Dataset, Target};
use crate::boost::encoding::feature::Feature;
use crate::boost::encoding::matrix::Plane;
use crate::boost::encoding::nominal::Nominal;
use crate::boost::job::Job;
use crate::boost::job::table::Table;
use crate::boost::training::driver;
use crate::boost::training::scoreboard::Measure;
use crate::data::single;
use crate::device::tiles::host_index;
use crate::{Result, random};

/// How far the answers of one function may differ, since another machine rounds otherwise.
const TOLERANCE: f64 = 1e-5;

pub(super) fn checksum_of_json(value: &impl Serialize) -> u32 {
    crc32fast::hash(&serde_json::to_vec(value).unwrap_or_default())
}

/// A sum of hashes of the rows and their numbers, so that it is the same whoever has which.
fn sum_of_rows(data: &Dataset) -> Result<u64> {
    let sides = &data.sides;
    let nominals: Vec<_> =
        data.nominals.iter().filter(|it| !matches!(***it, Nominal::Absent)).collect();
    let hash_of_row = |row: usize, slabs: &mut dyn Iterator<Item = &[Plane]>| {
        let mut hash = 0_u64;
        // Each step is a bijection, so no change to one word is lost.
        let mut add = |word: u64| {
            hash = (hash ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            hash ^= hash >> 29;
        };
        add(data.share.number(row));
        add(data.weight(row).to_bits().into());
        match &sides.target {
            _ if data.weight(row) == 0.0 => {}
            Target::Numbers(numbers) => add(numbers[row].to_bits()),
            Target::Texts { codes, .. } => add(codes[row].into()),
        }
        let more = sides.more_targets.iter().filter(|_| data.weight(row) > 0.0);
        more.for_each(|labels| add(labels[row].to_bits()));
        let margins = sides.base_margins.iter().map(|all| all[row]);
        margins.for_each(|margin| add(single(margin).to_bits().into()));
        for planes in slabs {
            let words = planes.as_flattened().as_chunks().0;
            words.iter().for_each(|&word| add(u64::from_le_bytes(word)));
        }
        for nominal in &nominals {
            nominal.words(row).iter().for_each(|&word| add(word.into()));
            add(nominal.categories().get(row).map_or(u64::MAX, |&index| index.into()));
        }
        [hash]
    };
    let mut sum = data.bins.sum_over_rows(host_index(data.rows()), hash_of_row);
    data.team().sum(&mut sum)?;
    Ok(sum[0])
}

/// Joins a table's [`sum_of_rows`] to what its bins and labels stand for.
pub(super) fn checksum_of_table(data: &Dataset, features: &[Feature]) -> Result<u32> {
    let (sides, sum) = (&data.sides, sum_of_rows(data)?);
    let texts = if let Target::Texts { texts, .. } = &sides.target { &texts[..] } else { &[] };
    let names = (&sides.target_name, &sides.base_margin_names);
    Ok(checksum_of_json(&([sum], data.all_queries()?, features, texts, names)))
}

/// What the caller's gradient function and metrics answer to fixed, made-up margins. A function has
/// no other identity that outlasts its process.
pub(super) fn answers(job: &Job<'_>, measures: &[Measure<'_>]) -> Result<Vec<f64>> {
    let mut answers = Vec::new();
    if let Some(function) = &job.gradients {
        let (table, mut sums) = (job.training(), [0.0; 3]);
        for pairs in driver::call(function, made_up_margins(job, table), job)? {
            for (row, [gradient, hessian]) in pairs.into_iter().enumerate() {
                // No term is negative, so no sum loses digits to cancelling.
                let terms = [gradient.max(0.0), (-gradient).max(0.0), hessian];
                let factor = f64::from(uniform(table, row, 0));
                sums.iter_mut().zip(terms).for_each(|(sum, it)| *sum += f64::from(it) * factor);
            }
        }
        let all = job.team().gather(&[sums])?.concat();
        answers.extend((0..3).map(|at| all.iter().map(|sums| sums[at]).sum::<f64>()));
    }
    for (table, measure) in job.tables[1..].last().into_iter().cycle().zip(measures) {
        let Measure::Custom { function, .. } = measure else { continue };
        let mut predictions = made_up_margins(job, table);
        for mut row in predictions.rows_mut() {
            job.settings.objective.link().apply(row.as_slice_mut().expect("it is a new array"));
        }
        let (labels, weights) = (table.for_caller(&mut predictions), table.weights_for_caller());
        let weights = weights.as_deref().map(ArrayView1::from);
        answers.push(function(predictions.view(), ArrayView1::from(&*labels), weights));
    }
    Ok(answers)
}

pub(super) fn agree(a: &[f64], b: &[f64]) -> bool {
    let is_near =
        |(a, b): (&f64, &f64)| a.total_cmp(b).is_eq() || (a - b).abs() <= TOLERANCE * a.abs();
    a.len() == b.len() && a.iter().zip(b).all(is_near)
}

fn made_up_margins(job: &Job<'_>, table: &Table<'_>) -> Array2<f32> {
    Array2::from_shape_fn((table.labels.len(), job.base_margins.len()), |(row, output)| {
        job.base_margins[output] + 2.0 * uniform(table, row, output + 1) - 1.0
    })
}

/// From 0 to 1, and the same whichever worker has the row.
fn uniform(table: &Table<'_>, row: usize, draw: usize) -> f32 {
    let bits = random::for_row(random::key(0, draw as u64), table.data.share.number(row));
    (bits >> 8) as f32 / (1 << 24) as f32
}
