//! Accuracy on public tables, against XGBoost's recorded figures.
//!
//! `TILEWISE_DATA` names the folder; `docs/testing.md` describes what it holds.

use std::path::PathBuf;

use serde::Deserialize;
use tilewise::{Booster, CsvFile, Dataset, Objective};

use crate::harness::{Setup, Suite};

/// XGBoost's own metric moves by up to 2% with its cut points.
const TOLERANCE: f64 = 1.03;

#[derive(Deserialize)]
struct Reference {
    name: String,
    target: String,
    objective: String,
    categorical: Vec<String>,
    xgboost: f64,
}

fn folder() -> Option<PathBuf> {
    std::env::var_os("TILEWISE_DATA").map(Into::into)
}

pub fn register(suite: &mut Suite) {
    let ignored = folder().is_none().then_some("TILEWISE_DATA is not set");
    for (name, objective) in [
        ("adult", Objective::Binary),
        ("california", Objective::Squared),
        ("diamonds", Objective::Squared),
        ("letter", Objective::Multiclass),
    ] {
        let test = move |setup| is_as_accurate_as_xgboost(setup, name, objective);
        suite.add_on(
            &[Setup::Native, Setup::Tuned],
            &format!("boost::real_data::{name}"),
            ignored,
            test,
        );
        // In full, the lower limits would take a software adapter an hour.
        let test = move |setup| starts_with_the_same_trees_as_tuned(setup, name, objective);
        suite.add_on(
            &[Setup::Baseline, Setup::Tiny],
            &format!("boost::real_data::{name}"),
            ignored,
            test,
        );
    }
}

fn path(name: &str, part: &str) -> PathBuf {
    folder().unwrap().join(format!("boosting/{name}.{part}.csv.gz"))
}

fn load(name: &str, objective: Objective) -> (Reference, Dataset) {
    let all = std::fs::read(folder().unwrap().join("boosting.json")).unwrap();
    let mut all = serde_json::from_slice::<Vec<Reference>>(&all).unwrap().into_iter();
    let reference =
        all.find(|it| it.name == name && it.objective == objective.to_string()).unwrap();
    let file = CsvFile::open(path(name, "train")).unwrap();
    let data = Dataset::builder(&file)
        .target(&reference.target)
        .categorical(&reference.categorical)
        .bins(256);
    (reference, data.build().unwrap())
}

fn is_as_accurate_as_xgboost(setup: Setup, name: &str, objective: Objective) {
    let (reference, data) = load(name, objective);
    let booster = Booster::new(objective).rounds(200).depth(6).learning_rate(0.1).l2(1.0);
    let model = booster.fit(setup.device(), &data).unwrap();
    let predictions =
        model.predict(setup.device(), &CsvFile::open(path(name, "test")).unwrap()).unwrap();

    let mut test = csv::Reader::from_reader(flate2::read::GzDecoder::new(
        std::fs::File::open(path(name, "test")).unwrap(),
    ));
    let target =
        test.headers().unwrap().iter().position(|column| column == reference.target).unwrap();
    let losses = test.records().zip(predictions.rows()).map(|(record, row)| {
        let (label, row) = (&record.unwrap()[target], row.mapv(f64::from));
        let class = || model.classes().iter().position(|class| class == label).unwrap();
        match objective {
            Objective::Squared => (row[0] - label.parse::<f64>().unwrap()).powi(2),
            Objective::Binary => -[1.0 - row[0], row[0]][class()].ln(),
            _ => -row[class()].ln(),
        }
    });
    let mean = losses.sum::<f64>() / predictions.nrows() as f64;
    let metric = if objective == Objective::Squared { mean.sqrt() } else { mean };
    let ratio = metric / reference.xgboost;
    eprintln!(
        "{name} on {}: {} {metric:.5}, {ratio:.4} of XGBoost's",
        setup.device(),
        objective.loss_name()
    );
    assert!(ratio <= TOLERANCE);
}

fn starts_with_the_same_trees_as_tuned(setup: Setup, name: &str, objective: Objective) {
    let (_, data) = load(name, objective);
    let booster =
        Booster::new(objective).rounds(if objective == Objective::Multiclass { 1 } else { 3 });
    assert!(
        booster.fit(setup.device(), &data).unwrap()
            == booster.fit(Setup::Tuned.device(), &data).unwrap()
    );
}
