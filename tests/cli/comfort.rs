//! What makes the command easy to use: names, help, progress, pipes and safe output.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use super::sales::Table;
use super::{Outcome, Shell};
use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [
        names_match_in_any_letter_case,
        a_mistyped_name_gets_a_guess,
        formulas_are_guarded_by_default,
        keys_of_text_files_meet_across_types,
        a_model_remembers_what_is_missing,
        the_examples_in_the_help_run,
        shells_get_completions,
        the_check_prints_a_report_under_any_budget,
        a_long_pipe_is_read_whole,
        a_slow_step_prints_a_plain_line,
        a_model_past_the_limit_is_refused_unread,
    ];
}

fn with_sales() -> Shell {
    let shell = Shell::new(Setup::Native);
    shell.write("sales.csv", &Table::sales().text(","));
    shell
}

fn names_match_in_any_letter_case() {
    let shell = with_sales();
    for line in [
        "train sales.csv --target PRICE --ignore ID,DAY --weight UNITS --increasing WEIGHT --folds 2",
        "group sales.csv --by SHOP,OPEN --agg sum:UNITS,max:DAY",
        "join sales.csv sales.csv --on ID",
        "distinct sales.csv --by SHOP",
        "cluster sales.csv --ignore ID,SHOP,DAY --weight UNITS",
    ] {
        assert_eq!(shell.succeed(line).out, shell.succeed(&line.to_lowercase()).out);
    }
    shell.write("upper.csv", "SHOP,Rent,RENT\nLima,1,2\n");
    assert_eq!(
        shell.succeed("join upper.csv sales.csv --on shop --how semi").out,
        "SHOP,Rent,RENT\nLima,1,2\n"
    );
    assert_eq!(shell.succeed("group upper.csv --by RENT").out, "RENT,count\n2,1\n");
    shell.assert_refused(&[(
        "group upper.csv --by rent",
        1,
        &["no column \"rent\"", "\"Rent\", \"RENT\""],
    )]);
}

fn a_mistyped_name_gets_a_guess() {
    let shell = with_sales();
    shell.assert_refused(&[
        ("group sales.csv --by shpo", 1, &["did you mean \"shop\"?"]),
        ("group sales.csv --by shop --agg sum:unit", 1, &["did you mean \"units\"?"]),
        ("cluster sales.csv --ignore wieght", 1, &["did you mean \"weight\"?"]),
        ("join - - --on id", 1, &["standard input is empty"]),
    ]);
    assert_says(
        shell.run("train sales.csv --target prize --model m.json").err,
        &["did you mean \"price\"?"],
    );
    assert!(!shell.run("group sales.csv --by colour").err.contains("did you mean"));
}

fn formulas_are_guarded_by_default() {
    let shell = Shell::new(Setup::Native);
    let text = "=name,n\n=1+1,-1\n@SUM(A1),-2\n-3,-3\nplain,-4\n-2+3,-5\n+A1,-6\n";
    shell.write("risky.csv", text);
    let guarded = shell.succeed("distinct risky.csv");
    assert_eq!(
        guarded.out,
        "'=name,n\n'=1+1,-1\n'@SUM(A1),-2\n-3,-3\nplain,-4\n'-2+3,-5\n'+A1,-6\n"
    );
    assert_says(guarded.err, &["5 cell(s)", "--guard-formulas=false"]);
    assert_eq!(shell.succeed("distinct --guard-formulas risky.csv").out, guarded.out);
    let bare = shell.succeed("distinct risky.csv --guard-formulas=false");
    assert!(bare.out == text && !bare.err.contains("formula"));
    assert!(!shell.succeed("distinct risky.csv --output safe.parquet").err.contains("formula"));
}

fn keys_of_text_files_meet_across_types() {
    let shell = Shell::new(Setup::Native);
    for (left, right, joined) in [
        ("7\n8", "007\n7\nA1", "7"),
        ("7\n8", "7.0\n8.5", "7"),
        ("True\nTrue", "t\nf", "True\nTrue"),
        ("2025-03-04\n2025-03-05", "2025-03-04 00:00\n2025-03-05 10:00", "2025-03-04"),
    ] {
        shell.write("left.csv", &format!("key\n{left}\n"));
        shell.write("right.csv", &format!("key\n{right}\n"));
        assert_eq!(
            shell.succeed("join left.csv right.csv --on key").out,
            format!("key\n{joined}\n")
        );
    }
    shell.write("left.csv", "key\n9007199254740993\n");
    shell.write("right.csv", "key\n9007199254740992.0\n");
    shell.assert_refused(&[("join left.csv right.csv --on key", 1, &["keys differ in type"])]);
}

fn a_model_remembers_what_is_missing() {
    let shell = Shell::new(Setup::Native);
    shell.write("train.csv", "x,y\n1,10\n2,10\n8,50\n-999,50\n");
    shell.succeed("train train.csv --target y --objective squared --missing -999 --model m.json");
    shell.write("new.csv", "x\n-999\n");
    let predict = |flags: &str| shell.succeed(&format!("predict m.json new.csv{flags}")).out;
    assert_eq!(predict(""), predict(" --missing -999"));
    assert_ne!(predict(""), predict(" --missing none"));
}

fn the_examples_in_the_help_run() {
    let shell = Shell::new(Setup::Native);
    let rows = (0..60).map(|row| format!("s{},{},{}.5\n", row % 3, row % 12, row * 7 % 50));
    let sales = format!("shop,month,price\n{}", rows.collect::<String>());
    ["sales.csv", "new.csv"].into_iter().for_each(|name| shell.write(name, &sales));
    shell.write("shops.csv", "shop,city\ns1,Oslo\n");
    shell.succeed("distinct sales.csv --output sales.parquet");
    let points = tilewise::ndarray::Array2::from_shape_fn((200, 3), |(row, at)| {
        (1 + row * (at + 3) % 41) as f32
    });
    ndarray_npy::write_npy(shell.folder.path().join("points.npy"), &points).unwrap();

    let help = shell.succeed("--help").out;
    let listed =
        help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|it| *it != "help");
    let helps: Vec<_> =
        commands.map(|command| shell.succeed(&format!("{command} --help")).out).collect();
    assert_eq!(helps.len(), 13);
    for help in helps.iter().chain([&help]) {
        let examples: Vec<_> =
            help.lines().filter_map(|line| line.strip_prefix("  tilewise ")).collect();
        assert!(!examples.is_empty(), "{help}");
        examples.into_iter().for_each(|line| _ = shell.succeed(line.split(" > ").next().unwrap()));
    }
}

fn the_check_prints_a_report_under_any_budget() {
    let shell = Shell::new(Setup::Native);
    assert_says(shell.succeed("check --memory 1KiB").out, &["device  CPU", "answers are right"]);
    let json: serde_json::Value = serde_json::from_str(&shell.succeed("check --json").out).unwrap();
    assert_eq!((&json["holds"], &json["cases"][0]["name"]), (&true.into(), &"arithmetic".into()));
}

fn shells_get_completions() {
    let shell = Shell::new(Setup::Native);
    for name in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_says(
            shell.succeed(&format!("completions {name}")).out,
            &["neighbors", "date-order"],
        );
    }
    if cfg!(target_os = "linux") {
        let ask = "COMP_WORDS=(tilewise group --gu); COMP_CWORD=2; _tilewise tilewise --gu group; echo $COMPREPLY";
        shell.write("try.sh", &format!("{}\n{ask}", shell.succeed("completions bash").out));
        let completed = Outcome::of(Command::new("bash").current_dir(&shell.folder).arg("try.sh"));
        assert_eq!(completed.out, "--guard-formulas\n");
    }
}

/// More than is kept in memory.
fn a_long_pipe_is_read_whole() {
    let shell = Shell::new(Setup::Native);
    let mut command = shell.command("group - --by key --agg sum:value --quiet");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let text = format!("key,value\n{}", "abcdefghijklmnopq,1\n".repeat(1_000_000));
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    assert_eq!(
        child.wait_with_output().unwrap().stdout,
        b"key,sum_value\nabcdefghijklmnopq,1000000\n"
    );
}

/// Writing takes as long as its reader makes it wait.
fn a_slow_step_prints_a_plain_line() {
    let shell = Shell::new(Setup::Native);
    shell.write("same.csv", &format!("key\n{}", "1\n".repeat(600)));
    let mut command = shell.command("join same.csv same.csv --on key");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 100]).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(5100));
    let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert_says(&said, &["writing: 131,072 of 360,000 rows, about ", " left\n"]);
    assert!(!said.contains(['\r', '\x1b']));
}

fn a_model_past_the_limit_is_refused_unread() {
    // Elsewhere, a long file with no content may take its length on disk.
    if cfg!(unix) {
        let shell = with_sales();
        std::fs::File::create(shell.folder.path().join("huge.json"))
            .unwrap()
            .set_len(65 << 30)
            .unwrap();
        shell.assert_refused(&[
            ("predict huge.json sales.csv", 1, &["huge.json", "limit of 64 GiB"]),
            ("predict /dev/zero sales.csv", 1, &["not a JSON object"]),
            ("distinct /dev/zero", 1, &["is a device"]),
        ]);
    }
}
