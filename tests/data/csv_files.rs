//! CSV files as input.

use tilewise::{Booster, Dataset, Model, Objective, TableFile};

use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [
        a_type_holds_for_the_whole_file,
        dates_are_ordered_numbers,
        faults_name_their_line,
        text_keeps_its_spelling,
        at_prediction_the_types_are_the_models,
        dates_and_numbers_do_not_stand_in_for_each_other,
        guesses_come_with_a_note,
        codes_that_look_like_numbers_stay_apart,
    ];
}

const CLEAN: &str =
    "size,city,price\n1.5,Oslo,10\n,Lima,20\n3,Oslo,35\n4,,40\n5,Lima,55\n6,Pune,60\n";

fn with_file<T>(
    bytes: impl AsRef<[u8]>,
    read: impl FnOnce(&TableFile) -> tilewise::Result<T>,
) -> tilewise::Result<T> {
    let file = tempfile::Builder::new().suffix("sales.csv").tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(&TableFile::open(&file)?)
}

fn train(bytes: impl AsRef<[u8]>) -> tilewise::Result<Model> {
    let data = with_file(bytes, |file| Dataset::builder(file).target("price").build())?;
    Booster::new(Objective::Squared)
        .rounds(1)
        .learning_rate(1.0)
        .l2(0.0)
        .fit(Setup::Native.device(), &data)
}

fn faults_name_their_line() {
    for (text, message) in [
        (CLEAN.replace("35", ""), "line 4: the target \"price\" is empty"),
        (
            CLEAN.replace("35", "NaN").replace('\n', "\r\n\r\n"),
            "line 7: the target \"price\" is empty or NaN",
        ),
        (
            CLEAN.replace("Lima,20", "\"Li\nma\",20").replace("35", "inf"),
            "line 5: the target \"price\" is infinite",
        ),
        (
            CLEAN.replace("\n5,", "\nfive,"),
            "line 6: \"five\" in the column \"size\" is not a number",
        ),
        (CLEAN.replace("4,,40", "4,40"), "line 5: this line has 2 field"),
        (CLEAN.replace("35", "\"35"), "line 4: a quote opens here and is never closed"),
        ("price\n1\n\n2\n".into(), "line 3: a blank line"),
        (String::new(), "is empty"),
        ("size,price\n".into(), "has no rows"),
    ] {
        assert_says(train(text).unwrap_err(), &["sales.csv", message]);
    }
}

/// The odd cell comes megabytes after the start.
fn a_type_holds_for_the_whole_file() {
    let with_last =
        |cell: &str| format!("size,price\n{}{cell},2\n", "1000,1.5\n".repeat(1_000_000));
    assert_says(train(with_last("big")).unwrap_err(), &["line 1,000,002", "\"big\""]);
    for (cell, data_type) in [("7", "Int64"), ("7.5", "Float64"), ("007", "LargeUtf8")] {
        let first = with_file(with_last(cell), |file| file.exact_batches(&[true])?.next().unwrap());
        assert_eq!(first.unwrap().column(0).data_type().to_string(), data_type);
    }
}

fn dates_are_ordered_numbers() {
    let model =
        train("day,price\n30/12/2024,10\n31/12/2024,10\n01/02/2025,50\n02/02/2025,50\n").unwrap();
    let unseen = "day\n1999-01-01 10:00\n2030-01-01 00:00\n";
    let found = with_file(unseen, |file| model.predict(Setup::Native.device(), file));
    assert_eq!(found.unwrap().column(0).to_vec(), [10.0, 50.0]);
}

fn text_keeps_its_spelling() {
    let text = "country,zip,price\nNA,007,1\nNO,7,2\nNA,NA,3\n";
    let data =
        with_file(text, |file| Dataset::builder(file).target("price").categorical(["zip"]).build())
            .unwrap();
    assert_eq!(data.features()[0].categories().unwrap(), ["NA", "NO"]);
    assert_eq!(data.features()[1].categories().unwrap(), ["007", "7"]);
}

fn at_prediction_the_types_are_the_models() {
    let model = train("code,size,price\n01,1,10\nB,1,20\nC,1,30\nC,2,40\n").unwrap();
    let predict = |text| with_file(text, |file| model.predict(Setup::Native.device(), file));
    assert_eq!(predict("size,code\n1,01\n").unwrap()[[0, 0]], 10.0);
    // Neither the other rows of the file, nor a data frame's ".0", change what a cell means.
    let model = train("code,price\nNone,10\n1,20\nfew,30\n,40\n2.0,50\n").unwrap();
    let found = with_file("code\nNone\n1.0\n2\n\"\"\n01\n", |file| {
        model.predict(Setup::Native.device(), file)
    });
    assert_eq!(found.unwrap().column(0).to_vec(), [10.0, 20.0, 50.0, 40.0, 20.0]);
    assert_says(predict("size,code\nbig,C\n").unwrap_err(), &["line 2", "\"big\"", "\"size\""]);
}

fn dates_and_numbers_do_not_stand_in_for_each_other() {
    let [dates, numbers] =
        ["2025-01-0", "2025010"].map(|it| format!("day,price\n{it}1,1\n{it}2,5\n"));
    let predict = |trained: &str, text: &str| {
        with_file(text, |file| train(trained)?.predict(Setup::Native.device(), file))
    };
    assert_says(predict(&dates, &numbers).unwrap_err(), &["\"day\"", "has numbers", "had dates"]);
    assert_says(predict(&numbers, &dates).unwrap_err(), &["\"day\"", "has dates", "had numbers"]);
    assert_eq!(predict(&dates, "day,price\nNA,1\n").unwrap().nrows(), 1);
    assert_eq!(predict(&dates, "day,price\n").unwrap().nrows(), 0);
}

fn guesses_come_with_a_note() {
    let notes = |text: &str| {
        let read = |file: &TableFile| {
            file.exact_batches(&[true; 3])?.try_for_each(|batch| batch.map(drop))?;
            Ok(file.notes().join("\n"))
        };
        with_file(text, read).unwrap()
    };
    for (text, note) in [
        ("a;b\n1,5;1.234\n2,5;2.345\n", "\"b\" is read with a decimal comma"),
        ("a,b\nx,950\ny,1.234\n", "\"b\" is read with a decimal point"),
        ("a,b\n31/01/2025,01/02/2025\n", "\"b\" is read in the order dmy"),
        ("Oslo,Norway\nLima,Peru\n", "--no-header"),
        ("1,n.a.\n2,5\n3,6\n", "--no-header"),
        ("shop,units\nOslo,1\nLima,2\nTotal,3\n", "totals"),
        (",units\nOslo,1\nLima,2\n", "is called unnamed_0"),
    ] {
        assert_says(notes(text), &[note]);
    }
    assert_eq!(notes("a,b\nx,1.234\ny,2.345\n"), "");
}

fn codes_that_look_like_numbers_stay_apart() {
    for (cells, data_type) in [
        ("3.1\n3.10", "LargeUtf8"),
        ("192.168.100.200\n192.168.100.201", "LargeUtf8"),
        ("3.10\n3.25", "Float64"),
        ("3.0\n3.25", "Float64"),
    ] {
        let text = format!("key\n{cells}\n");
        let first = with_file(text, |file| file.exact_batches(&[true])?.next().unwrap());
        assert_eq!(first.unwrap().column(0).data_type().to_string(), data_type, "{cells}");
    }
}
