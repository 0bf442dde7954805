//! A small table of sales, and what it takes to see that another form of it gives the same results.

use std::fs;
use std::process::Stdio;

use super::{Outcome, Shell};
use crate::harness::{Setup, assert_says};

pub const ID: usize = 0;
pub const SHOP: usize = 1;
pub const UNITS: usize = 2;
pub const PRICE: usize = 3;
pub const WEIGHT: usize = 4;
pub const OPEN: usize = 5;
pub const DAY: usize = 6;
pub const JOBS: [&str; 5] = ["train", "predict", "group", "join", "cluster"];

/// The header, and then the rows.
#[derive(Clone)]
pub struct Table(pub Vec<Vec<String>>);

impl Table {
    /// Its ids have 19 digits, `NA` is a shop, and some weights are missing.
    pub fn sales() -> Self {
        let names = ["id", "shop", "units", "price", "weight", "open", "day"];
        let row = |row: usize| {
            let shop = row * 7 % 5;
            vec![
                format!("90071992547409{:05}", 90_001 + row),
                ["Köln", "NA", "FR", "Café € 1", "Lima"][shop].into(),
                (1001 + row / 14 * 3000 + row * 37 % 90).to_string(),
                format!("{:.2}", (row * 13 % 17 + shop * 9) as f64 + 0.25),
                if row % 9 == 4 { String::new() } else { format!("{}.5", row * 5 % 11) },
                row.is_multiple_of(3).to_string(),
                format!("2025-{:02}-{:02}", 1 + row * 5 % 12, 1 + row * 11 % 28),
            ]
        };
        Self([names.map(String::from).into()].into_iter().chain((0..42).map(row)).collect())
    }

    /// As an array has it: numbers that `f16` keeps, in the columns `x0` to `x6`.
    pub fn numbers() -> Self {
        let cell = |column: usize, row: usize| match column {
            ID => format!("{row}.0"),
            WEIGHT if row % 9 == 4 => String::new(),
            _ => format!("{}.5", row / 14 * 40 + row * (column + 2) % (column + 4)),
        };
        let rows = (0..42).map(|row| (0..7).map(|column| cell(column, row)).collect());
        Self([vec![String::new(); 7]].into_iter().chain(rows).collect()).numbered()
    }

    pub fn numbered(mut self) -> Self {
        self.0[0] = (0..7).map(|column| format!("x{column}")).collect();
        self
    }

    pub fn with(mut self, column: usize, edit: impl Fn(&str) -> String) -> Self {
        self.0[1..].iter_mut().for_each(|row| row[column] = edit(&row[column]));
        self
    }

    pub fn with_every(self, edit: impl Fn(&str) -> String + Copy) -> Self {
        (0..7).fold(self, |table, column| table.with(column, edit))
    }

    pub fn with_cell(mut self, line: usize, column: usize, cell: &str) -> Self {
        self.0[line - 1][column] = cell.into();
        self
    }

    pub fn text(&self, separator: &str) -> String {
        let cell = |cell: &String| match cell.contains(separator) || cell.contains('\n') {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell.clone(),
        };
        self.0
            .iter()
            .map(|row| Vec::from_iter(row.iter().map(cell)).join(separator) + "\n")
            .collect()
    }

    fn call(&self, job: &str, [file, other]: [&str; 2]) -> String {
        let [id, shop, units, price, weight, open, day] = &self.0[0][..] else { panic!() };
        match job {
            "train" => format!(
                "train {file} --target {price} --objective squared --ignore {id} --rounds 3 --model m.json"
            ),
            "predict" => format!("predict clean.json {file}"),
            "group" => format!(
                "group {file} --by {shop} --agg count,sum:{units},mean:{weight},sum:{open},min:{day}"
            ),
            "join" => format!("join {file} {other} --on {id}"),
            _ => format!("cluster {file} --ignore {id},{shop},{day}"),
        }
    }
}

/// What a job makes of a form.
#[derive(Clone, Copy)]
pub enum Fate {
    /// The clean file's result.
    Same,
    /// That, and a note with these parts.
    SameAndSays(&'static [&'static str]),
    /// A result with this cell as it was spelled, and a note with any parts.
    Keeps(&'static str, &'static [&'static str]),
    /// For the join: every cell exactly as the form spells it.
    Copies,
    Refused(&'static [&'static str]),
}

pub struct Form {
    clean: Table,
    name: &'static str,
    bytes: Vec<u8>,
    flags: &'static str,
    /// In the order of [`JOBS`].
    fates: [Fate; 5],
}

impl Form {
    pub fn of(bytes: impl Into<Vec<u8>>) -> Self {
        let fates = [Fate::Same; 5];
        Self { clean: Table::sales(), name: "sales.csv", bytes: bytes.into(), flags: "", fates }
    }

    pub fn like(self, clean: Table) -> Self {
        Self { clean, ..self }
    }

    /// `-` is standard input.
    pub fn called(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn flags(self, flags: &'static str) -> Self {
        Self { flags, ..self }
    }

    pub fn all(self, fate: Fate) -> Self {
        Self { fates: [fate; 5], ..self }
    }

    pub fn but(mut self, job: &str, fate: Fate) -> Self {
        self.fates[JOBS.iter().position(|it| *it == job).unwrap()] = fate;
        self
    }

    /// The form spells cells in its own way, which a join must keep.
    pub fn respelled(self) -> Self {
        self.but("join", Fate::Copies)
    }

    pub fn check(&self) {
        let shell = Shell::new(Setup::Native);
        shell.write("clean.csv", &self.clean.text(","));
        let path = shell.folder.path().join(self.name);
        fs::write(&path, &self.bytes).unwrap();
        // A model is the result of training, and is taken away so that the next run must write its own.
        let result =
            |outcome: &Outcome| match fs::read_to_string(shell.folder.path().join("m.json")) {
                Ok(model) => {
                    fs::remove_file(shell.folder.path().join("m.json")).unwrap();
                    model
                }
                Err(_) => outcome.out.clone(),
            };
        for (job, fate) in JOBS.into_iter().zip(self.fates) {
            let clean = shell.succeed(&self.clean.call(job, ["clean.csv"; 2]));
            let expected = result(&clean);
            assert!(expected.len() > 100, "{job}: {expected}");
            if job == "train" {
                shell.write("clean.json", &expected);
            }
            let other = if self.name == "-" { "clean.csv" } else { self.name };
            let line = format!("{} {}", self.clean.call(job, [self.name, other]), self.flags);
            let stdin = Stdio::from(fs::File::open(&path).unwrap());
            let outcome = Outcome::of(shell.command(line.trim_end()).stdin(stdin));
            let (found, context) = (result(&outcome), format!("{line}\n{}", outcome.err));
            assert_eq!(outcome.status, i32::from(matches!(fate, Fate::Refused(_))), "{context}");
            match fate {
                Fate::Same | Fate::SameAndSays(_) if job == "train" => {
                    assert_eq!(learned(&found), learned(&expected), "{context}");
                }
                Fate::Same | Fate::SameAndSays(_) => assert_eq!(found, expected, "{context}"),
                Fate::Copies => {
                    let text = str::from_utf8(&self.bytes).unwrap();
                    assert_eq!(cells(&found), joined_with_itself(text), "{context}");
                }
                Fate::Keeps(cell, _) => assert_says(found, &[cell]),
                Fate::Refused(_) => assert_eq!(found, "", "{context}"),
            }
            if let Fate::SameAndSays(parts) | Fate::Keeps(_, parts) | Fate::Refused(parts) = fate {
                assert_says(context, parts);
            }
        }
    }
}

/// A model without what it remembers of its file's form, and the checksum that covers that.
fn learned(model: &str) -> serde_json::Value {
    let mut model: serde_json::Value = serde_json::from_str(model).unwrap();
    let fields = model.as_object_mut().unwrap();
    fields.retain(|name, _| !["missing_cells", "conventions", "checksum"].contains(&&**name));
    for feature in fields["features"].as_array_mut().unwrap() {
        feature.as_object_mut().unwrap().remove("missing");
    }
    model
}

/// The rows below the header, which has the separator after `id`.
fn cells(text: &str) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new();
    let rows = reader.delimiter(text.as_bytes()[2]).from_reader(text.as_bytes()).into_records();
    rows.map(|row| row.unwrap().iter().map(String::from).collect()).collect()
}

fn joined_with_itself(text: &str) -> Vec<Vec<String>> {
    cells(text).iter().map(|row| [row, &row[1..]].concat()).collect()
}
