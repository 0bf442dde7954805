//! The command among signals, limits on its memory, and no display. These are for Linux.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tilewise::arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use tilewise::ndarray::{Array2, Axis};

use super::outputs::write_parquet;
use super::{Outcome, Shell};
use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [
        termination_and_hangup_keep_the_model,
        termination_in_mid_write_leaves_no_file,
        a_join_with_long_payloads_streams_under_a_cap,
        keys_that_outgrow_a_cap_are_spilled,
        points_that_outgrow_a_cap_are_searched,
        a_full_disk_is_an_error_and_leaves_no_file,
    ];
    on &[Setup::Tuned] => [a_machine_with_no_display_hears_nothing_of_it];
}

/// The command after a line of the shell's own.
fn after(shell: &Shell, setting: &str, call: &str) -> Command {
    let mut command = Command::new("sh");
    let line = format!("{setting}; exec \"$0\" {call} --device cpu --threads 2");
    command.current_dir(&shell.folder).args(["-c", &line, env!("CARGO_BIN_EXE_tilewise")]);
    // Tests that run under `nohup` would hand an ignored SIGHUP down.
    // SAFETY: `signal` may be called between a fork and an exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        });
    }
    command
}

/// Sends the signals once `is_under_way`, and gives the exit status.
fn signalled(mut command: Command, is_under_way: impl Fn() -> bool, signals: &str) -> Option<i32> {
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    while !is_under_way() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let line = format!("for it in {signals}; do kill -$it {}; done", child.id());
    Command::new("sh").args(["-c", &line]).status().unwrap();
    child.wait().unwrap().code()
}

fn names(shell: &Shell) -> Vec<String> {
    let entries = shell.folder.path().read_dir().unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn termination_and_hangup_keep_the_model() {
    let stop = |signals| {
        let shell = Shell::new(Setup::Native);
        let call =
            "train penguins.csv --target species --rounds 100000000 --model m --checkpoint state";
        let is_saved = || shell.folder.path().join("state").exists();
        assert_eq!(signalled(after(&shell, ":", call), is_saved, signals), Some(130));
        assert!(tilewise::Model::load(shell.folder.path().join("m")).unwrap().rounds() > 0);
        assert_eq!(names(&shell), ["m", "penguins.csv", "state"]);
    };
    std::thread::scope(|scope| {
        ["TERM TERM", "HUP"].map(|it| scope.spawn(move || stop(it))).map(|it| it.join().unwrap())
    });
}

fn termination_in_mid_write_leaves_no_file() {
    let shell = Shell::new(Setup::Native);
    let is_writing = || {
        let mut entries = shell.folder.path().read_dir().unwrap().flatten();
        entries.any(|it| {
            it.file_name().to_string_lossy().starts_with(".tmp")
                && it.metadata().is_ok_and(|it| it.len() > 0)
        })
    };
    let join = "join same.csv same.csv --on key --output out.csv";
    shell.write("same.csv", &format!("key\n{}", "1\n".repeat(20_000)));
    assert_eq!(signalled(after(&shell, ":", join), is_writing, "TERM TERM"), Some(130));
    assert_eq!(names(&shell), ["penguins.csv", "same.csv"]);
    // This is what `nohup` does.
    shell.write("same.csv", &format!("key\n{}", "1\n".repeat(1000)));
    assert_eq!(signalled(after(&shell, "trap '' HUP", join), is_writing, "HUP"), Some(0));
}

/// The result is three times the cap.
fn a_join_with_long_payloads_streams_under_a_cap() {
    let shell = Shell::new(Setup::Native);
    shell.write("left.csv", &format!("key\n{}", "1\n".repeat(30_000)));
    shell.write("right.csv", &format!("key,text\n1,{}\n", "x".repeat(100_000)));
    let joined = Outcome::of(&mut after(
        &shell,
        "ulimit -v 1000000",
        "join left.csv right.csv --on key --output /dev/null",
    ));
    assert_eq!(joined.status, 0, "{}", joined.err);
}

/// Each row's packed key is as long as the longest, so the keys take far more than the table.
fn keys_that_outgrow_a_cap_are_spilled() {
    let shell = Shell::new(Setup::Native);
    let rows = 600_000;
    let texts = StringArray::from_iter_values(
        (0..rows).map(|row| if row == 0 { "x".repeat(38) } else { String::new() }),
    );
    let (texts, ids): (ArrayRef, ArrayRef) =
        (Arc::new(texts), Arc::new(Int64Array::from_iter_values(0..rows)));
    let columns = (0..40).map(|at| (format!("c{at}"), texts.clone())).chain([("id".into(), ids)]);
    let table = RecordBatch::try_from_iter(columns).unwrap();
    write_parquet(&shell, "wide.parquet", &table);
    let call = "distinct wide.parquet --output /dev/null";
    let kept = Outcome::of(&mut after(&shell, "ulimit -v 1000000", call));
    assert_says(&kept.err, &["kept 600,000 of 600,000 rows"]);
}

/// The points take 192 MB, and the cap is on the memory that no file backs.
fn points_that_outgrow_a_cap_are_searched() {
    let shell = Shell::new(Setup::Native);
    let points = Array2::from_shape_fn((96_000, 500), |(row, dim)| (row + dim % 7) as f32);
    let queries = points.select(Axis(0), &[5, 95_000]) + 0.25;
    for (name, array) in [("points.npy", points), ("queries.npy", queries)] {
        ndarray_npy::write_npy(shell.folder.path().join(name), &array).unwrap();
    }
    let call = "neighbors points.npy --queries queries.npy -k 1 --output found.csv";
    let found = Outcome::of(&mut after(&shell, "ulimit -d 180000", call));
    assert_eq!(found.status, 0, "{}", found.err);
    assert_says(shell.read("found.csv"), &["\n5,5.59", "\n95000,5.59"]);
}

fn a_full_disk_is_an_error_and_leaves_no_file() {
    let shell = Shell::new(Setup::Native);
    let rows = String::from_iter((0..100_000).map(|it| format!("{it}\n")));
    shell.write("ids.csv", &format!("id\n{rows}"));
    shell.write("out.csv", "kept");
    for job in ["group ids.csv --by id", "distinct ids.csv", "join ids.csv ids.csv --on id"] {
        let call = format!("{job} --host-memory 1MB --output out.csv");
        let full = Outcome::of(&mut after(
            &shell,
            "trap '' XFSZ; ulimit -f 100; export TMPDIR=$PWD",
            &call,
        ));
        assert_eq!((full.status, &*shell.read("out.csv")), (1, "kept"), "{}", full.err);
        assert_says(full.err, &[shell.folder.path().to_str().unwrap(), "File too large"]);
        assert_eq!(names(&shell), ["ids.csv", "out.csv", "penguins.csv"]);
    }
}

fn a_machine_with_no_display_hears_nothing_of_it(setup: Setup) {
    let shell = Shell::new(setup);
    for session in [None, Some(""), Some("relative")] {
        let mut command = shell.command("devices --quiet");
        command.env_remove("XDG_RUNTIME_DIR").envs(session.map(|it| ("XDG_RUNTIME_DIR", it)));
        let outcome = Outcome::of(&mut command);
        assert_eq!((outcome.status, &*outcome.err), (0, ""));
    }
}
