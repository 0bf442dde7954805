//! What the command writes is what it read, and no call destroys a file or loses its work.

use std::fs::{self, File};
use std::sync::Arc;

use parquet::arrow::ArrowWriter;
use tilewise::arrow_array::*;
use tilewise::arrow_schema::{DataType, Field, Schema};
use tilewise::data::CsvWriter;
use tilewise::{GroupBy, TableFile};

use super::{Outcome, Shell};
use crate::harness::{Setup, assert_says, tests};
use crate::hash::any_table::{Types, any_table, assert_same};

tests! {
    plain: [
        any_table_comes_back_through_parquet,
        any_table_is_written_as_csv,
        far_dates_and_odd_times_are_written_as_csv,
        numbers_of_any_country_are_not_formulas,
        control_characters_are_escaped_in_messages,
        outputs_that_would_destroy_a_file_are_refused,
        every_output_is_checked_before_the_work,
    ];
    on &[Setup::Native, Setup::Tuned] => [the_budget_that_a_refusal_names_is_enough];
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub(super) fn write_parquet(shell: &Shell, name: &str, table: &RecordBatch) {
    let file = File::create(shell.folder.path().join(name)).unwrap();
    let mut writer = ArrowWriter::try_new(file, table.schema(), None).unwrap();
    writer.write(table).unwrap();
    writer.close().unwrap();
}

fn any_table_comes_back_through_parquet() {
    let shell = Shell::new(Setup::Native);
    for seed in 0..20 {
        let table = any_table(seed, Types::OfParquet);
        let file = File::create(shell.folder.path().join("in.arrow")).unwrap();
        let mut writer = arrow_ipc::writer::FileWriter::try_new(file, &table.schema()).unwrap();
        writer.write(&table).and_then(|()| writer.finish()).unwrap();
        shell.succeed("distinct in.arrow --output once.parquet");
        shell.succeed("join once.parquet in.arrow --on id --output joined.parquet");
        for name in ["once.parquet", "joined.parquet"] {
            let file = TableFile::open(shell.folder.path().join(name)).unwrap();
            let read = GroupBy::new(["id"]).distinct(Setup::Native.device(), &file).unwrap();
            let left =
                read.iter().map(|it| it.project(&Vec::from_iter(0..table.num_columns())).unwrap());
            assert_eq!(file.rows(), table.num_rows() as u64);
            assert_same(&Vec::from_iter(left), &table);
        }
    }
}

fn csv(table: RecordBatch) -> String {
    let mut text = Vec::new();
    CsvWriter::new().write(&mut text, &table.schema(), [Ok(table)]).unwrap();
    String::from_utf8(text).unwrap()
}

/// The lines of one column, without the header.
fn cells(array: impl Array + 'static) -> Vec<String> {
    let text = csv(RecordBatch::try_from_iter([("v", Arc::new(array) as ArrayRef)]).unwrap());
    text.lines().skip(1).map(Into::into).collect()
}

fn any_table_is_written_as_csv() {
    for table in (0..200).map(|seed| any_table(seed, Types::All)) {
        let text = csv(table.clone());
        let records = csv::Reader::from_reader(text.as_bytes()).into_records();
        let widths: Vec<_> = records.map(|record| record.unwrap().len()).collect();
        assert_eq!(widths, vec![table.num_columns(); table.num_rows()]);
    }
}

/// NumPy's `datetime64` gives the same dates.
fn far_dates_and_odd_times_are_written_as_csv() {
    let micros = TimestampMicrosecondArray::from(vec![9_089_380_393_200_000_000, -i64::MAX, 0]);
    assert_eq!(
        cells(micros.clone()),
        ["+290000-12-30T23:00:00", "-290308-12-21T19:59:05.224193", "1970-01-01T00:00:00"]
    );
    assert_eq!(cells(micros.clone().with_timezone("Europe/Oslo"))[0], "+290000-12-30T23:00:00Z");
    assert_eq!(cells(micros.clone().with_timezone("Local time"))[2], "1970-01-01T00:00:00Z");
    let days = Date32Array::from(vec![i32::MAX, -i32::MAX]);
    assert_eq!(cells(days.clone()), ["+5881580-07-11", "-5877641-06-24"]);
    assert_eq!(
        cells(DictionaryArray::new(Int8Array::from(vec![0]), Arc::new(days.clone()))),
        ["+5881580-07-11"]
    );
    let item = Field::new_list_field(DataType::Date32, true).into();
    assert_eq!(
        cells(FixedSizeListArray::new(item, 1, Arc::new(days), None))[0],
        "[+5881580-07-11]"
    );
    assert_eq!(
        cells(Time32MillisecondArray::from(vec![86_400_000, -500])),
        ["24:00:00", "-00:00:00.500"]
    );
    assert_eq!(
        cells(DurationSecondArray::from(vec![i64::MAX, 5])),
        ["PT9223372036854775807S", "PT5S"]
    );

    let field = Field::new("id", DataType::FixedSizeBinary(16), true)
        .with_metadata([("ARROW:extension:name", "arrow.uuid")]);
    let ids = FixedSizeBinaryArray::new(16, (0..16_u8).collect(), None);
    let ids = RecordBatch::try_new(Schema::new(vec![field]).into(), vec![Arc::new(ids)]).unwrap();
    assert_eq!(csv(ids), "id\n00010203-0405-0607-0809-0a0b0c0d0e0f\n");
}

fn numbers_of_any_country_are_not_formulas() {
    let is_guarded = |text: &str| {
        cells(StringArray::from(vec![text]))[0].trim_start_matches('"').starts_with('\'')
    };
    for text in
        ["-3", "+4712", "-1.234,5", "-1 234,5 €", "-$5", "-5%", "-1e-5", "-inf", "-", "a=1", " a "]
    {
        assert!(!is_guarded(text), "{text}");
    }
    for text in ["=1+1", "@SUM(A1)", "-2+3", "+A1", "-E1", "-$E$1", " =1+1", "\t=1", "-1e1+cmd|a"] {
        assert!(is_guarded(text), "{text}");
    }
}

fn control_characters_are_escaped_in_messages() {
    let shell = Shell::new(Setup::Native);
    let rows: String = (0..40)
        .map(|row| format!("{},{}\n", ["p", "q"][row % 2], ["a\x1b[2J", "b\u{9b}2J"][row % 2]))
        .collect();
    shell.write("odd\x07.csv", &format!("x\x1b]0;,y\n{rows}"));
    let trained = shell.succeed("train odd\x07.csv --target y --rounds 1 --model m\x1b.json");
    assert_says(&trained.err, &["classes: a\\u{1b}[2J, b\\u{9b}2J"]);
    for said in [trained.err, shell.run("group odd\x07.csv --by z").err] {
        assert!(!said.contains(|it: char| it.is_control() && it != '\n'), "{said:?}");
    }
    let error = TableFile::open("absent\x1b[2J.csv").unwrap_err();
    assert_says(error, &["absent\\u{1b}[2J.csv"]);
    // A file or a pipe gets the data as it is.
    assert_says(shell.succeed("distinct odd\x07.csv").out, &["a\x1b[2J"]);
}

const TRAIN: &str = "train penguins.csv --target species --rounds 1";

fn outputs_that_would_destroy_a_file_are_refused() {
    let shell = Shell::new(Setup::Native);
    let at = |name: &str| shell.folder.path().join(name);
    fs::create_dir(at("sub")).unwrap();
    fs::copy(at("penguins.csv"), at("sub/part.csv")).unwrap();
    fs::hard_link(at("penguins.csv"), at("twin.csv")).unwrap();
    shell.succeed(&format!("{TRAIN} --model old.json"));
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut cases = vec![
        (format!("{TRAIN} --model m.json --report sub/../m.json"), "two outputs"),
        (format!("{TRAIN} --model old.json --checkpoint sub/../old.json"), "two outputs"),
        (
            format!("{TRAIN} --model m.json --continue-from old.json --checkpoint old.json"),
            "is an input",
        ),
        ("distinct penguins.csv --output twin.csv".into(), "is an input"),
        (
            "train sub --target species --model m.json --checkpoint sub/state.json".into(),
            "lies in the input sub",
        ),
        ("distinct sub --output sub/../sub/out.csv".into(), "lies in the input sub"),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("m.json", at("link")).unwrap();
        cases.push((format!("{TRAIN} --model m.json --report link"), "two outputs"));
    }
    for (line, message) in cases {
        let outcome = shell.run(&line);
        assert_eq!(outcome.status, 2, "{line}: {}", outcome.err);
        assert_says(outcome.err, &[message]);
    }
    let appended = || File::options().append(true).open(at("penguins.csv")).unwrap();
    for outcome in [
        Outcome::of(
            shell
                .command("group - --by sex --output penguins.csv")
                .stdin(File::open(at("twin.csv")).unwrap()),
        ),
        Outcome::of(shell.command("distinct penguins.csv").stdout(appended())),
    ] {
        assert_says(outcome.err, &["is an input"]);
    }
    assert!(shell.read("penguins.csv") == super::PENGUINS && !at("m.json").exists());

    let resumable = "train sub --target species --model m.json --checkpoint sub/_state --rounds";
    shell.succeed(&format!("{resumable} 1"));
    assert_says(shell.succeed(&format!("{resumable} 2")).err, &["2 rounds"]);
}

/// The input is no table, so a call that came to read it would fail with another message.
fn every_output_is_checked_before_the_work() {
    let shell = Shell::new(Setup::Native);
    shell.write("empty", "");
    shell.write("kept.png", "kept");
    let kept = shell.folder.path().join("kept.png");
    let mut permissions = kept.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&kept, permissions).unwrap();
    // Not even root can make a file there.
    let closed =
        cfg!(target_os = "linux").then_some(("/proc/new.png", "no file can be written in /proc"));
    for (output, message) in [("kept.png", "read-only")].into_iter().chain(closed) {
        for call in [
            "train empty --target y --model",
            "train empty --target y --model m --checkpoint",
            "train empty --target y --model m --report",
            "predict empty empty --output",
            "export empty --format xgboost --output",
            "importances empty --output",
            "group empty --by a --output",
            "join empty empty --on a --output",
            "distinct empty --output",
            "neighbors empty -k 1 --output",
            "cluster empty --output",
            "cluster empty --mst",
            "cluster empty --plot",
            "cluster empty --save",
            "cluster empty --report",
        ] {
            assert_says(shell.run(&format!("{call} {output}")).err, &[output, message]);
        }
    }
    let written = tilewise::data::write_atomically(&kept, |out| out.write_all(b"new"));
    assert_says(written.unwrap_err(), &["read-only"]);
    assert_eq!(
        (&*shell.read("kept.png"), shell.folder.path().read_dir().unwrap().count()),
        ("kept", 3)
    );
}

fn the_budget_that_a_refusal_names_is_enough(setup: Setup) {
    let shell = Shell::new(setup);
    shell.succeed(&format!("{TRAIN} --model m.json --device cpu"));
    for call in [
        &format!("{TRAIN} --model n.json --valid penguins.csv --report r.html"),
        &format!("{TRAIN} --model n.json --valid penguins.csv --folds 2"),
        "predict m.json penguins.csv --shap",
        "group penguins.csv --by sex --agg count_distinct:year,count_distinct:island,variance:bill_depth_mm,max:island",
        "join penguins.csv penguins.csv --on species,year --how semi",
        "cluster penguins.csv --ignore species,island,sex",
    ] {
        let refusal = shell.run(&format!("{call} --memory 10")).err;
        let after = |start: &str| {
            refusal.split(start).nth(1).unwrap_or_else(|| panic!("{call}: {refusal}"))
        };
        let exact: u64 = after("budget to ").split(' ').next().unwrap().parse().unwrap();
        let rounded: bytesize::ByteSize = after(" needs ").lines().next().unwrap().parse().unwrap();
        assert!(rounded.as_u64() >= exact, "{refusal}");
        let outcome = shell.run(&format!("{call} --memory {exact}"));
        assert_eq!(outcome.status, 0, "{call}: {}", outcome.err);
    }
}
