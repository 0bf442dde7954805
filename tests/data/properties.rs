//! Seeded properties of the CSV reader and the model loader.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use tilewise::arrow_array::cast::AsArray;
use tilewise::arrow_array::types::Float64Type;
use tilewise::data::{ColumnKind, ReadOptions};
use tilewise::internals::with_block_bytes;
use tilewise::{Booster, Dataset, Model, Objective};

use super::any_bytes::{load_as_model, read_as_table};
use crate::harness::{Setup, check, tests};
use crate::tables::unsealed;

tests! {
    plain: [utf16_that_ends_within_a_character_is_refused, a_table_comes_back_from_any_dialect, any_text_reads_alike_in_any_blocks];
    on &[Setup::Native, Setup::Tuned] => [a_changed_model_is_refused_or_safe];
}

fn a_table_comes_back_from_any_dialect() {
    let word = "[g-m][a-z\u{e4}\u{d6} ,;|\t\n\"']{0,9}z";
    let rows = prop::collection::vec((prop::option::weighted(0.9, 1..9_000_000_u32), word), 4..40);
    let layout = (select(&b",;\t|"[..]), select(&["\n", "\r\n", "\r"][..]), any::<[bool; 6]>());
    check(1500, (rows, layout, 0..3, 1..200_usize), |(rows, layout, encoding, block_bytes)| {
        let (separator, line_end, [commas, groups, quotes, title, trailing, spaces]) = layout;
        let number = |cents: u32| {
            let [mark, thousands] = if commas { [",", "."] } else { [".", ","] };
            match (cents / 100_000, cents / 100 % 1000, cents % 100) {
                (high @ 1.., low, cents) if groups => {
                    format!("{high}{thousands}{low:03}{mark}{cents:02}")
                }
                _ => format!("{}{mark}{:02}", cents / 100, cents % 100),
            }
        };
        let line = |cells: [String; 3]| {
            let (separator, pad) = (char::from(separator), if spaces { " " } else { "" });
            let cells = cells.map(|cell| match quotes || cell.contains([separator, '"', '\n']) {
                true => format!("{pad}\"{}\"{pad}", cell.replace('"', "\"\"")),
                false => format!("{pad}{cell}{pad}"),
            });
            let last = if trailing { separator.to_string() } else { String::new() };
            cells.join(&separator.to_string()) + &last + line_end
        };
        let mut text =
            if title { format!("Sales of the year{line_end}{line_end}") } else { String::new() };
        text += &line(["id", "price", "name"].map(String::from));
        for (id, (cents, word)) in rows.iter().enumerate() {
            text += &line([id.to_string(), cents.map(number).unwrap_or_default(), word.clone()]);
        }
        let bytes: Vec<_> = match encoding {
            0 => text.clone().into(),
            1 => encoding_rs::WINDOWS_1252.encode(&text).0.into(),
            _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        };

        // A byte-order mark overrules the stated encoding.
        let options = ReadOptions::new().encoding(if encoding == 0 { "utf-8" } else { "latin1" });
        let options = with_block_bytes(options, block_bytes);
        let file = options.read("text", &bytes[..]).unwrap_or_else(|error| {
            // A line within a word can have the fields of a whole row, which is ambiguous.
            let fields = |line: &str| line.matches(char::from(separator)).count() + 1;
            assert!(
                rows.iter().any(|it| it.1.lines().skip(1).any(|it| fields(it) >= 3)),
                "{error}"
            );
            options.quotes(true).read("text", &bytes[..]).unwrap()
        });
        let names: Vec<_> = file.schema().fields().iter().map(|it| it.name().clone()).collect();
        assert_eq!(names, ["id", "price", "name"], "{text}");
        let mut found = Vec::new();
        for batch in
            file.batches(&[None, Some(ColumnKind::Number), Some(ColumnKind::Text)]).unwrap()
        {
            let batch = batch.unwrap();
            let words = batch.column(2).as_string::<i64>().iter().map(|it| it.unwrap().to_owned());
            found.extend(batch.column(1).as_primitive::<Float64Type>().iter().zip(words));
        }
        let expected =
            rows.into_iter().map(|(cents, word)| (cents.map(|it| f64::from(it) / 100.0), word));
        assert_eq!(found, expected.collect::<Vec<_>>(), "{text}");
    });
}

fn any_text_reads_alike_in_any_blocks() {
    let pieces: &[&[u8]] = &[
        b",",
        b",",
        b";",
        b"\t",
        b"\n",
        b"\n",
        b"\r",
        b"\r\n",
        b"\"",
        b"\"\"",
        b" ",
        b"1",
        b"234",
        b"007",
        b".",
        b"-",
        b"e9",
        b"NA",
        b"true",
        b"a",
        b"\xc3\xa4",
        b"\xe4",
        b"\\",
        b"3/4/25",
        b"10:30",
        b"$",
        b"%",
    ];
    let cell = prop::collection::vec(select(pieces), 0..3).prop_map(|it| it.concat());
    let line = prop::collection::vec(cell, 2).prop_map(|it| it.join(&b","[..]));
    let text = prop::collection::vec(line, 0..6).prop_map(|it| it.join(&b"\n"[..]));
    let tables = Cell::new(0);
    check(6000, (text, 1..20_usize), |(text, block_bytes)| {
        tables.set(tables.get() + u32::from(read_as_table(&text, block_bytes)));
    });
    assert!((1000..5900).contains(&tables.get()), "{tables:?}");
}

fn utf16_that_ends_within_a_character_is_refused() {
    let text = "\u{feff}name\n\u{3042}\u{3044}\n\u{3046}\u{3048}\u{304a}";
    let bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for (len, block_bytes) in (13..bytes.len()).flat_map(|len| (1..24).map(move |it| (len, it))) {
        assert_eq!(read_as_table(&bytes[..len], block_bytes), len % 2 == 0);
    }
}

/// Models with cuts, subsets, derived signals and words, and one as XGBoost writes it.
fn models() -> Vec<Value> {
    let rows = (0..90).map(|row| {
        format!("{},c{},m{},w{} w{},k{}\n", row % 7, row % 4, row % 9, row % 3, row % 5, row % 3)
    });
    let text = format!("x0,x1,x2,x3,y\n{}", rows.collect::<String>());
    let file = ReadOptions::new().read("table", text.as_bytes()).unwrap();
    let train = |builder: tilewise::boost::DatasetBuilder<'_>| {
        let data = builder.target("y").build().unwrap();
        Booster::new(Objective::Multiclass)
            .rounds(1)
            .depth(3)
            .fit(Setup::Native.device(), &data)
            .unwrap()
    };
    let rich = train(Dataset::builder(&file).subset_categories(5).text(["x3"]));
    let plain = train(Dataset::builder(&file).ignore(["x3"]));
    let exported = serde_json::from_str(&plain.to_xgboost_json().unwrap()).unwrap();
    vec![unsealed(&rich), unsealed(&plain), exported]
}

fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            items.iter().zip(0..).for_each(|(it, at)| pointers(it, format!("{here}/{at}"), all))
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| pointers(it, format!("{here}/{key}"), all))
        }
        _ => {}
    }
    all.push(here);
}

fn a_changed_model_is_refused_or_safe(setup: Setup) {
    let values = json!([
        0,
        1,
        2,
        3,
        5,
        255,
        65_535,
        4_294_967_295_u64,
        u64::MAX,
        -1,
        0.5,
        1e38,
        null,
        "0",
        "9999999",
        [],
        [0]
    ]);
    let edits =
        prop::collection::vec((any::<Index>(), select(values.as_array().unwrap().clone())), 1..3);
    for model in models() {
        assert!(Model::from_json(&model.to_string()).is_ok());
        let (mut places, loaded) = (Vec::new(), Cell::new(0));
        pointers(&model, String::new(), &mut places);
        let cases = if setup == Setup::Native { 2000 } else { 200 };
        check(cases, &edits, |edits| {
            let mut model = model.clone();
            for (place, value) in edits {
                model
                    .pointer_mut(place.get::<String>(&places))
                    .into_iter()
                    .for_each(|it| *it = value.clone());
            }
            loaded.set(loaded.get() + u32::from(load_as_model(&model.to_string(), setup.device())));
        });
        assert!((cases / 20..cases * 9 / 10).contains(&loaded.get()), "{loaded:?}");
    }
}
