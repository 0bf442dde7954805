//! Accuracy on public tables, against the recorded figures of XGBoost, LightGBM and CatBoost.
//!
//! `TILEWISE_DATA` names the folder; `docs/testing.md` describes what it holds.

use std::path::PathBuf;

use serde::Deserialize;
use tilewise::{Booster, Dataset, Objective, TableFile};

use crate::harness::{Setup, Suite};

/// The most that a metric may be of the best peer's: on one table, and in geometric mean.
const WORST: f64 = 1.06;
const MEAN: f64 = 1.02;

#[derive(Deserialize)]
struct Reference {
    name: String,
    target: String,
    objective: String,
    categorical: Vec<String>,
    text: Vec<String>,
    xgboost: f64,
    lightgbm: f64,
    catboost: f64,
}

fn folder() -> Option<PathBuf> {
    std::env::var_os("TILEWISE_DATA").map(Into::into)
}

pub fn register(suite: &mut Suite) {
    let ignored = folder().is_none().then_some("TILEWISE_DATA is not set");
    let name = "boost::real_data::it_is_as_accurate_as_the_best_peer";
    suite.add_slow_on(
        &[Setup::Native, Setup::Tuned],
        name,
        ignored,
        it_is_as_accurate_as_the_best_peer,
    );
    // In full, the lower limits would take a software adapter hours.
    let name = "boost::real_data::it_starts_with_the_same_trees_as_the_cpu";
    suite.add_slow_on(
        &[Setup::Baseline, Setup::Tiny],
        name,
        ignored,
        it_starts_with_the_same_trees_as_the_cpu,
    );
}

impl Reference {
    fn all() -> Vec<Self> {
        serde_json::from_slice(&std::fs::read(folder().unwrap().join("boosting.json")).unwrap())
            .unwrap()
    }

    fn path(&self, part: &str) -> PathBuf {
        folder().unwrap().join(format!("boosting/{}.{part}.csv.gz", self.name))
    }

    fn load(&self) -> (Objective, Dataset) {
        let file = TableFile::open(self.path("train")).unwrap();
        let data = Dataset::builder(&file).target(&self.target).categorical(&self.categorical);
        (self.objective.parse().unwrap(), data.text(&self.text).bins(256).build().unwrap())
    }

    fn ratio_to_the_best(&self, setup: Setup) -> f64 {
        let (objective, data) = self.load();
        let booster = Booster::new(objective).rounds(200).depth(6).learning_rate(0.1).l2(1.0);
        let model = booster.fit(setup.device(), &data).unwrap();
        if setup != Setup::Native {
            let on_cpu = booster.fit(Setup::Native.device(), &data).unwrap();
            assert!(model.to_json() == on_cpu.to_json(), "{} differs from the CPU's", self.name);
        }
        let predictions =
            model.predict(setup.device(), &TableFile::open(self.path("test")).unwrap()).unwrap();

        let unzipped =
            flate2::read::GzDecoder::new(std::fs::File::open(self.path("test")).unwrap());
        let mut test = csv::Reader::from_reader(unzipped);
        let target =
            test.headers().unwrap().iter().position(|column| column == self.target).unwrap();
        let losses = test.records().zip(predictions.rows()).map(|(record, row)| {
            let (label, row) = (&record.unwrap()[target], row.mapv(f64::from));
            let class = || model.classes().iter().position(|class| class == label).unwrap();
            let error = || (row[0] - label.parse::<f64>().unwrap()).abs();
            match objective {
                Objective::Squared => error().powi(2),
                Objective::Mae => error(),
                Objective::Binary => -[1.0 - row[0], row[0]][class()].ln(),
                _ => -row[class()].ln(),
            }
        });
        let mean = losses.sum::<f64>() / predictions.nrows() as f64;
        let metric = if objective == Objective::Squared { mean.sqrt() } else { mean };
        let (ratio, name) =
            (metric / self.xgboost.min(self.lightgbm).min(self.catboost), &self.name);
        eprintln!(
            "{name} on {}: {} {metric:.5}, {ratio:.4} of the best",
            setup.device(),
            objective.metric()
        );
        ratio
    }
}

fn it_is_as_accurate_as_the_best_peer(setup: Setup) {
    let ratios: Vec<_> = Reference::all().iter().map(|it| it.ratio_to_the_best(setup)).collect();
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    eprintln!("geometric mean on {}: {mean:.4}", setup.device());
    assert!(
        !ratios.is_empty() && mean <= MEAN && ratios.iter().all(|&ratio| ratio <= WORST),
        "{ratios:?}"
    );
}

fn it_starts_with_the_same_trees_as_the_cpu(setup: Setup) {
    for (objective, data) in Reference::all().iter().map(Reference::load) {
        let booster =
            Booster::new(objective).rounds(if objective == Objective::Multiclass { 1 } else { 2 });
        assert!(
            booster.fit(setup.device(), &data).unwrap()
                == booster.fit(Setup::Native.device(), &data).unwrap()
        );
    }
}
