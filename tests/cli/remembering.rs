//! A model reads a later file as it read its training file, and notices when it is itself damaged.

use super::Shell;
use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [
        a_model_remembers_its_decimal_mark_and_date_order,
        a_header_in_another_letter_case_is_matched,
        a_number_can_be_missing_in_any_format,
        any_changed_digit_is_refused,
        a_model_that_an_editor_laid_out_anew_still_loads,
    ];
    on &[Setup::Native, Setup::Tuned] => [labels_far_from_zero_keep_their_digits];
}

const TRAIN: &str = "train train.csv --target y --objective squared --learning-rate 1 --l2 0 \
                     --rounds 1 --model m.json";

fn trained(header: &str, rows: &str, flags: &str) -> Shell {
    let shell = Shell::new(Setup::Native);
    shell.write("train.csv", &format!("{header}\n{}", rows.repeat(10)));
    shell.succeed(format!("{TRAIN} {flags}").trim_end());
    shell
}

fn predicted(shell: &Shell, table: &str) -> Vec<f64> {
    shell.write("new.csv", table);
    numbers(&shell.succeed("predict m.json new.csv").out)
}

fn numbers(output: &str) -> Vec<f64> {
    output.lines().skip(1).map(|line| line.parse().unwrap()).collect()
}

fn a_model_remembers_its_decimal_mark_and_date_order() {
    for flags in ["--decimal comma", ""] {
        let shell = trained("x;y", "2,5;1\n2.400,5;9\n", flags);
        assert_eq!(predicted(&shell, "x\n2.500\n"), [9.0]);
        assert_eq!(numbers(&shell.succeed("predict m.json new.csv --decimal point").out), [1.0]);
    }
    let shell = trained("day,y", "25/01/2024,1\n25/04/2024,9\n", "");
    assert_eq!(predicted(&shell, "day\n01/05/2024\n05/01/2024\n"), [9.0, 1.0]);
}

fn a_header_in_another_letter_case_is_matched() {
    let shell = trained("Size,y", "1,1\n2,9\n", "");
    assert_eq!(predicted(&shell, "SIZE\n1\n2\n"), [1.0, 9.0]);
    assert_eq!(predicted(&shell, "SIZE,Size\n1,2\n"), [9.0]);
    shell.write("two.csv", "SIZE,size\n1,2\n");
    shell.assert_refused(&[("predict m.json two.csv", 1, &["\"Size\""])]);

    shell.write("valid.csv", &format!("size,Y\n{}", "1,1\n2,9\n".repeat(5)));
    shell.succeed(&format!("{TRAIN} --valid valid.csv --report page.html"));
    assert_says(shell.read("page.html"), &["Residuals"]);
}

fn a_number_can_be_missing_in_any_format() {
    let shell = trained("x,y", "1,1\n2,5\n,9\n", "--depth 2");
    shell.write("new.csv", "x\n-999\n1\n");
    shell.succeed("distinct new.csv --output new.parquet");
    for name in ["new.csv", "new.parquet"] {
        let line = format!("predict m.json {name} --missing -999");
        assert_eq!(numbers(&shell.succeed(&line).out), [9.0, 1.0]);
    }
    shell.write("train.csv", &shell.read("train.csv").replace("\n,", "\n-999,"));
    shell.succeed("join train.csv train.csv --on y --how semi --output train.parquet");
    for name in ["train.csv", "train.parquet"] {
        shell.succeed(&format!("{TRAIN} --missing -999").replace("train.csv", name));
        assert_eq!(predicted(&shell, "x\n-999\n-1000\n"), [9.0, 1.0]);
    }
}

fn any_changed_digit_is_refused() {
    let shell = trained("x,y", "1,1\n2,9\n", "--checkpoint state.json");
    let changed = |text: &str| {
        let digits = text.match_indices(|it: char| it.is_ascii_digit());
        let other =
            |(at, digit)| [&text[..at], if digit == "3" { "4" } else { "3" }, &text[at + 1..]];
        digits.map(|it| other(it).concat()).collect::<Vec<_>>()
    };
    let models = changed(&shell.read("m.json"));
    assert!(models.len() > 50);
    for model in models {
        assert!(tilewise::Model::from_json(&model).is_err(), "{model}");
    }
    for state in changed(&shell.read("state.json")).iter().step_by(7) {
        shell.write("state.json", state);
        let outcome = shell.run(&format!("{TRAIN} --checkpoint state.json"));
        assert_eq!(outcome.status, 1, "{state}");
        assert_says(outcome.err, &["state.json"]);
    }
    shell.write("m.json", &shell.read("m.json").replace("4.0", "5.0"));
    shell.assert_refused(&[("predict m.json train.csv", 1, &["m.json", "checksum"])]);
}

fn a_model_that_an_editor_laid_out_anew_still_loads() {
    let shell = trained("x,y", "1,1\n2,9\n", "");
    let content: serde_json::Value = serde_json::from_str(&shell.read("m.json")).unwrap();
    shell.write("m.json", &format!("\u{feff}{content:#}\n").replace('\n', "\r\n"));
    assert_eq!(predicted(&shell, "x\n1\n2\n"), [1.0, 9.0]);
}

fn labels_far_from_zero_keep_their_digits(setup: Setup) {
    let shell = Shell::new(setup);
    let rows: String = (0..=10).map(|x| format!("{x},{}\n", 1_700_000_000 + x)).collect();
    shell.write("train.csv", &format!("x,y\n{}", rows.repeat(3)));
    shell.succeed(TRAIN);
    let found = predicted(&shell, "x\n0\n3\n10\n");
    for (found, x) in found.iter().zip([0.0, 3.0, 10.0]) {
        assert!((found - 1.7e9 - x).abs() < 0.01, "{found}");
    }
    let model = tilewise::Model::load(shell.folder.path().join("m.json")).unwrap();
    assert_eq!(model.predict_row_f64(&[3]).unwrap(), [found[1]]);
    assert_says(model.predict_row(&[3]).unwrap_err(), &["predict_row_f64"]);
}
