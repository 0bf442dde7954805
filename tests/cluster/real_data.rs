//! Public point sets, against recorded tree weights and scikit-learn's labels.
//!
//! `TILEWISE_DATA` names the folder; `docs/testing.md` describes what it holds.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;

use serde::Deserialize;
use tilewise::cluster::Points;
use tilewise::ndarray::Array2;
use tilewise::{Device, Hdbscan, TableFile};

use crate::harness::{Setup, Suite};

#[derive(Deserialize)]
struct Reference {
    name: String,
    min_cluster_size: usize,
    min_samples: usize,
    mst_weight: f64,
    ari_floor: f64,
}

fn folder() -> Option<PathBuf> {
    std::env::var_os("TILEWISE_DATA").map(Into::into)
}

pub fn register(suite: &mut Suite) {
    let ignored = folder().is_none().then_some("TILEWISE_DATA is not set");
    suite.add_on(
        &[Setup::Native, Setup::Tuned, Setup::Baseline],
        "cluster::real_data",
        ignored,
        agrees_with_scikit_learn,
    );
}

/// One column, or all.
fn read(device: &Device, file: &str, column: Option<String>) -> Array2<f32> {
    let file =
        TableFile::open(folder().unwrap().join(format!("clustering/{file}.csv.gz"))).unwrap();
    let names = column.map_or_else(
        || file.schema().fields().iter().map(|it| it.name().clone()).collect(),
        |it| vec![it],
    );
    let points = Points::from_table(device, &file, names).unwrap();
    Array2::from_shape_fn((points.rows(), points.dims()), |(row, dim)| {
        num_traits::AsPrimitive::as_(points.get(row, dim))
    })
}

fn adjusted_rand_index(a: &[i64], b: &[u32]) -> f64 {
    fn pairs<T: Hash + Eq>(items: impl Iterator<Item = T>) -> f64 {
        let mut counts = HashMap::<_, f64>::new();
        items.for_each(|item| *counts.entry(item).or_default() += 1.0);
        counts.values().map(|count| count * (count - 1.0) / 2.0).sum()
    }
    let (both, first, second) = (pairs(a.iter().zip(b)), pairs(a.iter()), pairs(b.iter()));
    let chance = first * second / pairs(a.iter().map(|_| ()));
    (both - chance) / (first.midpoint(second) - chance)
}

fn agrees_with_scikit_learn(setup: Setup) {
    let references: Vec<Reference> =
        serde_json::from_slice(&std::fs::read(folder().unwrap().join("clustering.json")).unwrap())
            .unwrap();
    assert!(!references.is_empty());
    for Reference { name, min_cluster_size: size, min_samples: samples, mst_weight, ari_floor } in
        references
    {
        let found = Hdbscan::new(size)
            .min_samples(samples)
            .fit(setup.device(), read(setup.device(), &name, None))
            .unwrap();
        let theirs = read(
            setup.device(),
            &format!("{name}.labels"),
            Some(format!("size{size}_samples{samples}")),
        );
        let index = adjusted_rand_index(
            found.labels(),
            &Vec::from_iter(theirs.iter().map(|label| label.to_bits())),
        );
        let error = found.tree().total_weight() / mst_weight - 1.0;
        println!(
            "{name} ({size}, {samples}): weight off by {error:.1e}, index {index:.4} for a floor of {ari_floor:.4}"
        );
        assert!(error.abs() <= 1e-5 && index >= ari_floor - 0.02);
    }
}
