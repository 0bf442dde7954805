//! The command, run as a user would.

pub mod boosting;
pub mod comfort;
pub mod formats;
pub mod forms;
pub mod outputs;
pub mod points;
#[cfg(target_os = "linux")]
pub mod processes;
pub mod remembering;
pub mod reports;
mod sales;
pub mod tables;
pub mod writers;

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [
        the_target_chooses_the_objective,
        every_setting_reaches_the_model,
        what_it_chose_can_be_typed,
        several_outputs_have_a_column_each,
        without_a_driver_auto_takes_the_cpu_and_gpu_fails,
        a_closed_pipe_ends_quietly,
    ];
    on &[Setup::Native, Setup::Tuned] => [
        penguins_are_trained_on_and_predicted,
        bad_input_gives_one_error_and_leaves_the_output,
    ];
    on &[Setup::Tuned] => [devices_lists_the_adapter];
}

const PENGUINS: &str = include_str!("../../examples/data/penguins.csv");

/// A scratch folder with `penguins.csv` in it.
struct Shell {
    folder: TempDir,
    device: String,
}

struct Outcome {
    status: i32,
    out: String,
    err: String,
}

impl Shell {
    fn new(setup: Setup) -> Self {
        let device = setup.device().adapter().map_or("cpu".into(), ToString::to_string);
        let shell = Self { folder: tempfile::tempdir().unwrap(), device };
        shell.write("penguins.csv", PENGUINS);
        shell
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilewise"));
        command.current_dir(&self.folder).args(line.split(' '));
        if !line.contains("--device") {
            command.args(["--device", &self.device]);
        }
        command
    }

    fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }

    /// Each line must end with its status and one error that has its parts, and leave the output.
    fn assert_refused(&self, cases: &[(&str, i32, &[&str])]) {
        self.write("out.csv", "kept");
        for &(line, status, parts) in cases {
            let outcome = self.run(&format!("{line} --output out.csv"));
            let errors = outcome.err.matches("error:").count();
            assert_eq!((outcome.status, errors), (status, 1), "{line}: {}", outcome.err);
            assert_says(outcome.err, parts);
            assert_eq!(self.read("out.csv"), "kept");
        }
    }

    #[track_caller]
    fn succeed(&self, line: &str) -> Outcome {
        let outcome = self.run(line);
        assert_eq!(outcome.status, 0, "{}", outcome.err);
        outcome
    }
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), out, err }
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

fn penguins_are_trained_on_and_predicted(setup: Setup) {
    let shell = Shell::new(setup);
    let train = "train penguins.csv --target species --rounds 20 --depth 3 --model";
    let trained = shell.succeed(&format!("{train} a.json"));
    assert_says(
        trained.err,
        &["device: ", "344 rows, 7 features", "island (3)", "wrote a.json", "logloss"],
    );
    assert_eq!(trained.out, "");

    let again = shell.succeed(&format!("{train} b.json --threads 1 --memory 1MiB --json --quiet"));
    assert!(shell.read("a.json") == shell.read("b.json") && again.err.is_empty());
    let report = again.json();
    assert!(report["device"].is_string() && report["seconds"].as_f64().unwrap() > 0.0);
    assert!((1..=1 << 20).contains(&report["peak_device_bytes"].as_u64().unwrap()));

    let predicted = shell.succeed("predict a.json penguins.csv").out;
    assert_eq!(predicted.lines().next(), Some("prediction,p_Adelie,p_Chinstrap,p_Gentoo"));
    let rows = predicted.lines().zip(PENGUINS.lines()).skip(1);
    assert!(
        rows.filter(|(ours, true_row)| ours.split(',').next() == true_row.split(',').next())
            .count()
            >= 338
    );
    assert_eq!(
        shell.succeed("predict a.json penguins.csv --output p.csv --json").json()["rows"],
        344
    );
    assert!(shell.read("p.csv") == predicted);
}

fn bad_input_gives_one_error_and_leaves_the_output(setup: Setup) {
    let shell = Shell::new(setup);
    shell.succeed("train penguins.csv --target species --rounds 1 --model good.json");
    shell.write("cut.json", &shell.read("good.json")[..2000]);
    shell.write("empty.csv", "");
    shell.write("nan.csv", "x,y\n1,1.5\n2,NaN\n3,2.5\n4,3.5\n");
    shell.write("kept", "precious");
    let files = shell.folder.path().read_dir().unwrap().count();
    for (line, status, message) in [
        (
            "train penguins.csv --target price --model kept",
            1,
            "penguins.csv has no column \"price\"",
        ),
        ("train empty.csv --target y --model kept", 1, "empty.csv is empty"),
        ("train absent.csv --target y --model kept", 1, "absent.csv"),
        (
            "train nan.csv --target y --model kept",
            1,
            "nan.csv, line 3: the target \"y\" is empty or NaN",
        ),
        (
            "train penguins.csv --target species --depth 0 --model kept",
            2,
            "depth must be from 1 to 16",
        ),
        (
            "train penguins.csv --target species --memory 1KiB --model kept",
            1,
            "budget of 1.0 KiB is too small",
        ),
        ("train penguins.csv --target species --memory lots --model kept", 2, "--memory"),
        ("train penguins.csv --target species --model nowhere/model.json", 1, "no folder nowhere"),
        ("train kept --target species --model ./kept", 2, "would be overwritten"),
        (
            "predict cut.json penguins.csv --output kept",
            1,
            "cut.json cannot be loaded: it is cut off",
        ),
        ("predict good.json nan.csv --output kept", 1, "nan.csv has no column \"island\""),
        ("predict good.json penguins.csv --memory 10 --output kept", 1, "too small"),
        ("predict good.json penguins.csv --json", 2, "needs --output"),
    ] {
        let outcome = shell.run(line);
        let errors: Vec<_> = outcome.err.lines().filter(|line| line.starts_with("error")).collect();
        assert_eq!(
            (outcome.status, errors.len(), &*outcome.out),
            (status, 1, ""),
            "{line}: {}",
            outcome.err
        );
        assert_says(errors[0], &[message]);
        assert_eq!(
            (&*shell.read("kept"), shell.folder.path().read_dir().unwrap().count()),
            ("precious", files)
        );
    }
}

fn the_target_chooses_the_objective() {
    let shell = Shell::new(Setup::Native);
    for (labels, objective, header) in [
        (&["no", "yes"][..], "binary", "prediction,p_no,p_yes"),
        (&["0.0", "1.0"], "binary", "prediction,p_0.0,p_1.0"),
        (&["3", "4", "5"], "multiclass", "prediction,p_3,p_4,p_5"),
        (&["0.5", "1", "2"], "squared", "prediction"),
        (
            &[&["0"; 14][..], &["1"; 8], &["2"; 4], &["3", "3", "4", "6"]].concat(),
            "squared",
            "prediction",
        ),
    ] {
        let rows: String = (0..60)
            .map(|row| format!("{},{}\n", row % labels.len(), labels[row % labels.len()]))
            .collect();
        shell.write("data.csv", &format!("x,y\n{rows}"));
        assert_says(
            shell.succeed("train data.csv --target y --model m.json").err,
            &[&format!("objective: {objective}")],
        );
        let predicted = shell.succeed("predict m.json data.csv").out;
        assert_eq!(predicted.lines().next(), Some(header));
        assert!(
            objective == "squared"
                || predicted.lines().nth(2).unwrap().starts_with(&format!("{},", labels[1]))
        );
    }
}

fn every_setting_reaches_the_model() {
    let shell = Shell::new(Setup::Native);
    shell.write(
        "data.csv",
        "\"a,b\",c,d,e,f,w,y\n1,1,1,1,1,1,1\n2,2,2,2,2,3,2\n3,3,3,3,3,0,3\n4,4,4,4,4,4,2\n",
    );
    shell.succeed(
        "train data.csv --target y --model m.json --objective squared --rounds 2 --depth 3 --learning-rate 0.5 \
         --bins 2 --l2 4 --min-child-weight 5 --min-gain 6 --seed 7 --categorical a,b --ignore c,d --ignore e --weight w \
         --leaves 8 --l1 9 --min-rows 10 --max-step 11 --increasing f --interaction f --subsample 0.5 \
         --sample-by-gradient --bagging-temperature 2 --columns-by-tree 0.75 --columns-by-node 0.25 \
         --gradient-bits 4 --combinations 12 --words 13 --columns-by-level 0.5 --drop-rate 0.25 --drop-skip 0.75",
    );
    let model: Value = serde_json::from_str(&shell.read("m.json")).unwrap();
    let settings = serde_json::json!({
        "objective": "squared", "rounds": 2, "depth": 3, "learning_rate": 0.5,
        "l2": 4.0, "min_child_weight": 5.0, "min_gain": 6.0, "seed": 7,
        "leaves": 8, "l1": 9.0, "min_rows": 10, "max_step": 11.0, "monotone": [["f", "increasing"]],
        "interactions": [["f"]], "subsample": 0.5, "sample_by_gradient": true, "bagging_temperature": 2.0,
        "columns_by_tree": 0.75, "columns_by_node": 0.25, "gradient_bits": 4, "combinations": 12,
        "words": 13, "class_weights": [], "balance_classes": false, "columns_by_level": 0.5,
        "drop_rate": 0.25, "drop_skip": 0.75,
    });
    assert_eq!((&model["settings"], model["base_margins"][0].as_f64()), (&settings, Some(1.875)));
    assert_eq!(
        model["features"][0],
        serde_json::json!({"name": "a,b", "categories": ["1", "2", "4"]})
    );
    assert_eq!(
        (&model["features"][1]["name"], model["features"][1]["cuts"].as_array().unwrap().len()),
        (&"f".into(), 1)
    );
}

fn what_it_chose_can_be_typed() {
    let (shell, train) = (Shell::new(Setup::Native), "train penguins.csv --target year --model");
    let told = shell.succeed(&format!("{train} a.json")).err;
    let flags = told.lines().find_map(|it| it.strip_prefix("chose ")).unwrap();
    assert!(!shell.succeed(&format!("{train} b.json {flags}")).err.contains("chose"));
    assert_eq!(shell.read("a.json"), shell.read("b.json"));
    assert_says(shell.succeed(&format!("{train} c.json --folds 2")).err, &[flags]);
    assert_eq!(shell.read("a.json"), shell.read("c.json"));
}

fn several_outputs_have_a_column_each() {
    let shell = Shell::new(Setup::Native);
    let rows: String =
        (0..60).map(|row| format!("{},{row},{row}.5,{}\n", row % 3, row % 2)).collect();
    shell.write("data.csv", &format!("a,b,y,z\n{rows}"));
    for (train, predict, header) in [
        ("y,z", "", "prediction_y,prediction_z"),
        ("y --objective quantile:0.1,0.9", "", "prediction_0.1,prediction_0.9"),
        ("y --ignore z", " --interactions", "shap_a,shap_a*b,shap_b,mean_margin"),
    ] {
        shell.succeed(&format!("train data.csv --model m.json --rounds 3 --target {train}"));
        let predicted = shell.succeed(&format!("predict m.json data.csv{predict}")).out;
        assert_eq!((predicted.lines().next(), predicted.lines().count()), (Some(header), 61));
    }
}

fn without_a_driver_auto_takes_the_cpu_and_gpu_fails() {
    let shell = Shell::new(Setup::Native);
    let run = |line: &str| {
        let mut command = shell.command(line);
        let hidden = [
            ("WGPU_BACKEND", "vulkan"),
            ("VK_DRIVER_FILES", "none.json"),
            ("VK_ICD_FILENAMES", "none.json"),
        ];
        Outcome::of(command.envs(hidden))
    };
    let train = "train penguins.csv --target species --model m.json --device";
    assert_says(run(&format!("{train} auto")).err, &["device: CPU", "wrote m.json"]);
    let refused = run(&format!("{train} gpu"));
    assert_eq!(refused.status, 1);
    assert_says(refused.err, &["error: no usable GPU", "help:"]);
    assert_says(run("devices --device auto").out, &["No GPU adapter", "Jobs run on: CPU"]);
}

fn a_closed_pipe_ends_quietly() {
    let shell = Shell::new(Setup::Native);
    shell.succeed("train penguins.csv --target species --rounds 1 --model m.json");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let outcome = Outcome::of(
        shell.command("predict m.json penguins.csv --quiet").stdout(Stdio::from(writer)),
    );
    assert_eq!((outcome.status, &*outcome.err), (0, ""));
}

fn devices_lists_the_adapter(setup: Setup) {
    let (shell, name) = (Shell::new(setup), setup.device().adapter().unwrap().name());
    assert_says(shell.succeed("devices").out, &[name, "Jobs run on"]);
    assert!(
        shell.succeed("devices --json").json()["adapters"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["name"] == name)
    );
}
