//! Training beyond the plain call: validation, other inputs, other outputs, and interruptions.

use std::process::Stdio;
use std::time::Duration;

use super::{PENGUINS, Shell};
use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [
        validation_folds_and_continuing_have_flags,
        predictions_come_in_every_kind_and_format,
        libsvm_files_are_ranked_by_their_queries,
        a_full_disk_or_a_kill_in_mid_write_damages_no_file,
        parts_and_spilled_bins_give_the_model_of_one_file,
    ];
    on &[Setup::Native, Setup::Tuned] => [
        a_dry_run_gives_the_peak_of_the_real_one,
        ctrl_c_keeps_the_rounds_so_far_and_a_kill_those_of_the_checkpoint,
    ];
}

const TRAIN: &str = "train penguins.csv --target species --depth 3";

fn validation_folds_and_continuing_have_flags() {
    let shell = Shell::new(Setup::Native);
    let penguins = shell.read("penguins.csv");
    shell.write("some.csv", &Vec::from_iter(penguins.lines().step_by(2)).join("\n"));
    let flags = "--valid some.csv --valid penguins.csv --metric accuracy --early-stopping 3 --class-weight Gentoo=2 --model m.json";
    let report = shell.succeed(&format!("{TRAIN} {flags} --json")).json();
    assert!(report["rounds"].as_u64() < Some(100) && report["scores"][1]["metric"] == "accuracy");
    assert_says(
        shell.succeed(&format!("{TRAIN} {flags}")).err,
        &["stopped early", "valid2 accuracy 0.9"],
    );
    assert_says(
        shell.succeed(&format!("{TRAIN} --folds 3 --rounds 9")).out,
        &["3 folds, best after 9 rounds: logloss", "±"],
    );
    let report = shell
        .succeed(&format!(
            "{TRAIN} --folds 3 --early-stopping 2 --learning-rate 1 --model m.json --json"
        ))
        .json();
    assert_eq!(report["rounds"], report["cross_validation"]["best_round"]);

    shell.succeed(&format!("{TRAIN} --rounds 8 --subsample 0.5 --seed 3 --model whole.json"));
    shell.succeed(&format!("{TRAIN} --rounds 5 --subsample 0.5 --seed 3 --model m.json"));
    shell.succeed("train penguins.csv --continue-from m.json --rounds 3 --model m.json");
    assert!(shell.read("m.json") == shell.read("whole.json"));
    for (flags, status, cause) in [
        ("--early-stopping 3", 2, "need --valid"),
        ("--valid penguins.csv --metric auc", 2, "suits the objective multiclass"),
        ("--objective l1", 2, "one of squared"),
        ("--increasing island", 1, "not numeric"),
        ("--increasing year --decreasing year", 2, "both increasing and decreasing"),
        ("--checkpoint no.json", 2, "different files"),
        ("--continue-from m.json --objective binary", 2, "the model's, multiclass"),
    ] {
        let outcome = shell.run(&format!("{TRAIN} --model no.json {flags}"));
        assert_eq!(outcome.status, status, "{}", outcome.err);
        assert_says(outcome.err, &[cause]);
    }
}

fn predictions_come_in_every_kind_and_format() {
    let shell = Shell::new(Setup::Native);
    shell.succeed(&format!("{TRAIN} --rounds 2 --model m.json"));
    for (flag, start, columns) in [
        ("--margins", "margin_Adelie,margin_Chinstrap", 3),
        ("--leaves", "leaf_0,leaf_1", 6),
        ("--shap", "shap_Adelie_island,", 24),
    ] {
        let out = shell.succeed(&format!("predict m.json penguins.csv {flag}")).out;
        assert!(
            out.starts_with(start)
                && out.lines().all(|line| line.split(',').count() == columns)
                && out.lines().count() == 345
        );
    }
    shell.succeed(&format!("{TRAIN} --rounds 1 --model first.json"));
    let first = shell.succeed("predict first.json penguins.csv").out;
    assert!(shell.succeed("predict m.json penguins.csv --rounds 1").out == first);
    shell.succeed("predict first.json penguins.csv --output p.parquet");
    assert_says(
        shell.succeed("group p.parquet --by prediction").out,
        &["prediction,count\nAdelie,"],
    );
    assert!(shell.succeed("importances m.json").out.starts_with("feature,gain,splits,cover\n"));
}

fn libsvm_files_are_ranked_by_their_queries() {
    let shell = Shell::new(Setup::Native);
    let line = |row: usize| {
        format!(
            "{} qid:{} {} 7:{} # a comment\n",
            row % 3,
            row / 10,
            ["", "1:0.5", "1:2e0"][row % 3],
            row % 2
        )
    };
    shell.write("ranks.txt", &(0..300).map(line).collect::<String>());
    assert_says(
        shell.succeed("train ranks.txt --model m.json").err,
        &["300 rows, 8 features", "objective: rank", "ndcg:10 1.0"],
    );
    shell.write("new.svm", "0\n0 1:2\n\n0 1:0.5\n");
    let scores: Vec<f64> = shell
        .succeed("predict m.json new.svm")
        .out
        .lines()
        .skip(1)
        .map(|it| it.parse().unwrap())
        .collect();
    assert!(scores[0] < scores[2] && scores[2] < scores[1]);
    // A model reads absent entries as its training did. Here they are the highest class.
    shell.write("gaps.svm", &"0 1:-1\n1 1:1\n2\n".repeat(20));
    shell.succeed("train gaps.svm --absent-is-missing --model gaps.json");
    assert!(
        shell.succeed("predict gaps.json gaps.svm").out.lines().nth(3).unwrap().starts_with("2,")
    );
    shell.write("bad.svm", "1 1:2\n0 3;4\n");
    shell.write("huge.svm", "1 4000000000:2\n");
    shell.assert_refused(&[
        ("predict m.json bad.svm", 1, &["bad.svm, line 2", "index:value"]),
        ("predict m.json huge.svm", 1, &["line 1", "limit"]),
    ]);
}

fn parts_and_spilled_bins_give_the_model_of_one_file() {
    let (shell, lines) = (Shell::new(Setup::Native), Vec::from_iter(PENGUINS.lines()));
    std::fs::create_dir(shell.folder.path().join("parts")).unwrap();
    for (number, rows) in lines[1..].chunks(100).enumerate() {
        shell.write(&format!("parts/{number}.csv"), &[&lines[..1], rows].concat().join("\n"));
    }
    shell.write("parts/_SUCCESS", "");
    shell.succeed("train penguins.csv --target species --rounds 3 --model whole.json");
    for data in [
        "parts",
        "parts/0.csv parts/1.csv parts/2.csv parts/3.csv",
        "penguins.csv --host-memory 1KB",
    ] {
        let notes =
            shell.succeed(&format!("train {data} --target species --rounds 3 --model m.json")).err;
        assert!(
            shell.read("m.json") == shell.read("whole.json")
                && notes.contains("temporary file") == data.contains("host")
        );
    }
    shell.write("parts/4.csv", "species,other\nGentoo,1\n");
    assert_says(
        shell.run("train parts --target species --model m.json").err,
        &["4.csv has the columns", "\"other\""],
    );
    let mut nowhere =
        shell.command("train penguins.csv --target species --host-memory 1KB --model m.json");
    assert!(
        !cfg!(unix)
            || super::Outcome::of(nowhere.env("TMPDIR", "absent")).err.contains("error: absent")
    );
}

fn a_dry_run_gives_the_peak_of_the_real_one(setup: Setup) {
    let shell = Shell::new(setup);
    assert_says(
        shell.succeed(&format!("{TRAIN} --dry-run")).out,
        &["tiles:", "resident:", "streamed:", "peak:"],
    );
    let call = format!("{TRAIN} --rounds 1 --model m.json --memory 500KB --json");
    let plan = shell.succeed(&format!("{call} --dry-run")).json();
    assert!(!shell.folder.path().join("m.json").exists());
    assert_eq!(plan["plan"]["peak_bytes"], shell.succeed(&call).json()["peak_device_bytes"]);
}

fn ctrl_c_keeps_the_rounds_so_far_and_a_kill_those_of_the_checkpoint(setup: Setup) {
    let shell = Shell::new(setup);
    let call = "train penguins.csv --target year --objective mae --depth 2 --subsample 0.5 --learning-rate 0.001";
    let rounds_in = |name: &str, place: &str| {
        let json: serde_json::Value = serde_json::from_str(&shell.read(name)).unwrap();
        json.pointer(place).unwrap().as_u64().unwrap()
    };
    for (signal, status) in
        [("-KILL", None), ("-INT", Some(130))].into_iter().filter(|_| cfg!(unix))
    {
        let state = shell.folder.path().join(signal);
        let saving = format!("{call} --model m.json --checkpoint ./{signal}");
        let mut child = shell
            .command(&format!("{saving} --rounds 100000000"))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while !state.exists() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(20));
        }
        std::process::Command::new("sh")
            .args(["-c", &format!("kill {signal} {}", child.id())])
            .status()
            .unwrap();
        assert_eq!(child.wait().unwrap().code(), status);
        let saved = rounds_in(signal, "/model/settings/rounds");
        assert!(status.is_none() || rounds_in("m.json", "/settings/rounds") == saved);

        shell.succeed(&format!("{saving} --rounds {}", saved + 5));
        if status.is_none() {
            shell.succeed(&format!("{call} --model whole.json --rounds {}", saved + 5));
            assert!(shell.read("m.json") == shell.read("whole.json"));
        }
    }
}

/// A limit on the size of files makes a write fail as on a full disk, or else kills the writer.
fn a_full_disk_or_a_kill_in_mid_write_damages_no_file() {
    let shell = Shell::new(Setup::Native);
    let saving = format!("{TRAIN} --model m.json --checkpoint state --rounds");
    shell.succeed(&format!("{saving} 2"));
    shell.write("out.csv", "kept");
    let files = || ["m.json", "state", "out.csv"].map(|name| shell.read(name));
    let (before, count) = (files(), shell.folder.path().read_dir().unwrap().count());
    let calls = [
        &format!("{saving} 9"),
        &format!("{TRAIN} --model m.json"),
        &format!("{TRAIN} --model m.json --host-memory 1"),
        "predict m.json penguins.csv --output out.csv",
        "join penguins.csv penguins.csv --on year --output out.csv",
    ];
    for (trap, status) in
        [("trap '' XFSZ;", Some(1)), ("", None)].into_iter().filter(|_| cfg!(unix))
    {
        for call in calls {
            let line = format!("{trap} ulimit -c 0; ulimit -f 4; exec \"$0\" {call} --device cpu");
            let mut command = std::process::Command::new("sh");
            let output = command
                .current_dir(&shell.folder)
                .args(["-c", &line, env!("CARGO_BIN_EXE_tilewise")])
                .output()
                .unwrap();
            assert!(output.status.code() == status && files() == before, "{call}: {output:?}");
            if status.is_some() {
                assert_says(String::from_utf8_lossy(&output.stderr), &["error: ", "too large"]);
                assert_eq!(shell.folder.path().read_dir().unwrap().count(), count);
            }
        }
    }
    shell.succeed(&format!("{saving} 9"));
    shell.succeed(&format!("{TRAIN} --model whole.json --rounds 9"));
    assert!(shell.read("m.json") == shell.read("whole.json"));
}
