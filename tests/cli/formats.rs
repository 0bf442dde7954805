//! Models and checkpoints of released formats open whole, and later formats are refused.

use super::Shell;
use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [a_later_version_is_refused];
    on &[Setup::Native, Setup::Tuned] => [
        a_model_of_version_1_gives_its_recorded_predictions,
        a_checkpoint_of_version_1_is_gone_on_from,
        a_model_and_a_checkpoint_of_version_2_open,
    ];
}

const MODEL: &str = include_str!("../formats/model-1.json");
const CHECKPOINT: &str = include_str!("../formats/checkpoint-1.json");
const PREDICTIONS: &str = include_str!("../formats/predictions-1.csv");
const TRAIN: &str = "train shop.csv --target dear --categorical seller --text title --depth 4 \
                     --model new.json --checkpoint state.json";

fn shop(setup: Setup) -> Shell {
    let shell = Shell::new(setup);
    shell.write("shop.csv", include_str!("../formats/shop.csv"));
    shell.write("model.json", MODEL);
    shell.write("state.json", CHECKPOINT);
    shell
}

#[track_caller]
fn assert_recorded(predictions: &str, recorded: &str) {
    let cells = |text| Vec::from_iter(str::split(text, [',', '\n']));
    let (found, recorded) = (cells(predictions), cells(recorded));
    assert_eq!(found.len(), recorded.len());
    for (found, recorded) in found.into_iter().zip(recorded) {
        // They were recorded with the system's exponential, whose last bit may differ from ours.
        match (found.parse::<f64>(), recorded.parse::<f64>()) {
            (Ok(found), Ok(recorded)) => assert!((found - recorded).abs() < 1e-6),
            _ => assert_eq!(found, recorded),
        }
    }
}

fn a_model_of_version_1_gives_its_recorded_predictions(setup: Setup) {
    assert_recorded(&shop(setup).succeed("predict model.json shop.csv").out, PREDICTIONS);
}

fn a_checkpoint_of_version_1_is_gone_on_from(setup: Setup) {
    let shell = shop(setup);
    // Training anew would not give this gain, which has no part in a prediction.
    let mut state: serde_json::Value = serde_json::from_str(CHECKPOINT).unwrap();
    state["model"]["trees"][0]["gain"][0] = 12345.5.into();
    shell.write("state.json", &state.to_string());
    shell.succeed(&format!("{TRAIN} --rounds 6"));
    assert_says(shell.read("new.json"), &["\"rounds\":6", "12345.5"]);
    assert_recorded(&shell.succeed("predict new.json shop.csv --rounds 4").out, PREDICTIONS);
}

fn a_model_and_a_checkpoint_of_version_2_open(setup: Setup) {
    let (shell, recorded) = (shop(setup), include_str!("../formats/predictions-2.csv"));
    shell.write("model.json", include_str!("../formats/model-2.json"));
    assert_recorded(&shell.succeed("predict model.json shop.csv").out, recorded);
    // All rounds are there, so the model comes from the file on any device.
    shell.write("state.json", include_str!("../formats/checkpoint-2.json"));
    shell.succeed(&format!("{TRAIN} --missing -999 --rounds 4"));
    assert!(shell.read("new.json") == shell.read("model.json"));
}

fn a_later_version_is_refused() {
    let shell = shop(Setup::Native);
    for (name, line) in [("model.json", "predict model.json shop.csv"), ("state.json", TRAIN)] {
        shell.write(name, &shell.read(name).replacen("\"version\":1", "\"version\":3", 1));
        let outcome = shell.run(line);
        assert_eq!(outcome.status, 1);
        assert_says(outcome.err, &[name, "format version 3", "this release reads versions 1 to 2"]);
    }
}
