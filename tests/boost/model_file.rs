//! Saving and loading models.

use proptest::prelude::*;
use serde_json::{Value, json};
use tilewise::data::write_atomically;
use tilewise::{Booster, Dataset, Model, Objective};

use crate::harness::{Setup, assert_says, check, tests};
use crate::tables::{Mixed, batch, exact, numbers, texts};

tests! {
    plain: [
        a_saved_model_loads_equal,
        a_cut_off_model_is_refused,
        a_damaged_model_is_refused_with_the_cause,
        no_changed_digit_makes_loading_or_predicting_panic,
        the_forms_of_other_xgboost_releases_are_read,
        a_failed_write_leaves_the_old_file_and_nothing_else,
    ];
}

fn model() -> (Model, Mixed) {
    let table = Mixed::new(300, Objective::Multiclass);
    let booster = Booster::new(Objective::Multiclass).rounds(2).depth(3).seed(u64::MAX);
    (booster.fit(Setup::Native.device(), &table.dataset()).unwrap(), table)
}

fn a_saved_model_loads_equal() {
    let (folder, (model, _)) = (tempfile::tempdir().unwrap(), model());
    let path = folder.path().join("model.json");
    model.save(&path).unwrap();
    assert!(Model::load(&path).unwrap() == model);
    assert!(std::fs::read_to_string(&path).unwrap() == model.to_json());
}

fn a_cut_off_model_is_refused() {
    let json = model().0.to_json();
    for end in (1..json.len()).step_by(397).chain([json.len() - 1]) {
        assert_says(Model::from_json(&json[..end]).unwrap_err(), &["cut off"]);
    }
}

fn a_damaged_model_is_refused_with_the_cause() {
    let sound: Value = serde_json::from_str(&model().0.to_json()).unwrap();
    for (place, value, cause) in [
        ("/format", json!("xgboost"), "not written by Tilewise"),
        ("/version", json!(3), "format version 3"),
        ("/classes", json!(["a"]), "classes"),
        ("/settings/rounds", json!(3), "6 trees"),
        ("/features/2/name", json!("x0"), "one name"),
        ("/features/0/cuts/0", json!(99.0), "do not ascend"),
        ("/trees/1/left/1", json!(1), "tree 1: node 1 is out of order"),
        ("/trees/1/left/0", json!(0), "out of order"),
        ("/derived/0/source/statistic/feature", json!(0), "derived signal"),
        ("/derived/0/source/statistic/values", json!([0.5]), "derived signal"),
        ("/trees/0/feature/0", json!(1), "does not exist"),
        ("/trees/0/feature/0", json!(39), "does not exist"),
        ("/trees/0/test/0", json!(999), "does not exist"),
        ("/trees/0/value", json!([]), "differ in length"),
    ] {
        let mut damaged = sound.clone();
        *damaged.pointer_mut(place).unwrap() = value;
        assert_says(Model::from_json(&damaged.to_string()).unwrap_err(), &[cause]);
    }
}

fn no_changed_digit_makes_loading_or_predicting_panic() {
    let (model, table) = model();
    let json = crate::tables::unsealed(&model).to_string();
    assert!(Model::from_json(&json).is_ok());
    let trees = json.find("\"trees\"").unwrap();
    let digits: Vec<_> =
        (trees..json.len()).filter(|&at| json.as_bytes()[at].is_ascii_digit()).collect();
    check(400, (prop::sample::select(digits), 0..400_u32), |(at, number)| {
        if let Ok(changed) =
            Model::from_json(&format!("{}{number}{}", &json[..at], &json[at + 1..]))
        {
            assert_eq!(
                changed.predict(Setup::Native.device(), table.x.view()).unwrap().dim(),
                (300, 3)
            );
        }
    });
}

fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    std::fs::write(&path, "old").unwrap();
    let failed = write_atomically(&path, |file| {
        file.write_all(&[b'x'; 100_000])?;
        Err(std::io::ErrorKind::StorageFull.into())
    });
    assert_says(failed.unwrap_err(), &["model.json", "storage"]);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

fn the_forms_of_other_xgboost_releases_are_read() {
    let table = batch([("NaN \"\\", texts(["NaN", "b"])), ("y", numbers([-1.0, 1.0]))]);
    let data = Dataset::builder(&table).target("y").build().unwrap();
    let json = exact(Objective::Squared, 1)
        .fit(Setup::Native.device(), &data)
        .unwrap()
        .to_xgboost_json()
        .unwrap();
    let predict = |from: &str, to: &str| {
        assert!(json.contains(from));
        let model = Model::from_json(&json.replace(from, to)).unwrap();
        model.predict(Setup::Native.device(), &table).unwrap().column(0).to_vec()
    };
    // Release 2 has NaN for the threshold of a set, and 3.4 has the factors of DART beside the trees.
    assert_eq!(predict("\"split_conditions\":[0.0", "\"split_conditions\":[NaN"), [-1.0, 1.0]);
    assert_eq!(predict("\"tree_info\"", "\"weight_drop\":[0.5],\"tree_info\""), [-0.5, 0.5]);
}
