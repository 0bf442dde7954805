//! Cells and columns of a file come back from `group`, `join` and `distinct` as they went in.

use proptest::prelude::*;
use proptest::sample::select;
use tilewise::data::{CsvWriter, ReadOptions};
use tilewise::{GroupBy, Join, TableFile};

use crate::cli::Shell;
use crate::harness::{Setup, assert_says, check, tests};

tests! {
    plain: [
        any_cells_come_back_as_they_were_spelled,
        parquet_gets_types_only_where_they_lose_nothing,
        aggregates_and_join_keys_go_by_value,
    ];
    on &[Setup::Native, Setup::Tuned] => [
        letter_codes_are_not_truths,
        cells_are_written_as_they_were_read,
        an_unnamed_first_column_is_kept,
    ];
}

/// Each group has spellings that a typed column would change or merge.
const SPELLINGS: [&[&str]; 10] = [
    &["1.10", "2.25", "3.50"],
    &["1e5", "100000", "1E+05"],
    &["4", "4.0", "2.5", "-0", "0", ".5"],
    &["1 200", "1200", "35"],
    &["03/14/55", "12/31/99", "3/14/55"],
    &["2024-03-01T00:30:00+02:00", "2024-02-29T22:30:00Z"],
    &["2024-03-01", "2024/03/01", "2024-03-02"],
    &["TRUE", "true", "False", "yes"],
    &["7", "NA", "null", "8"],
    &["10:30", "10:30:00", "1:30 PM"],
];

fn letter_codes_are_not_truths(setup: Setup) {
    let shell = Shell::new(setup);
    shell.write("codes.csv", "k,y\nT,1\nF,5\nN,9\nN,9\nF,5\n");
    assert_eq!(shell.succeed("group codes.csv --by k").out, "k,count\nT,1\nF,2\nN,2\n");
    shell.succeed("train codes.csv --target y --rounds 1 --model m.json");
    let model = tilewise::Model::load(shell.folder.path().join("m.json")).unwrap();
    let mut categories = model.features()[0].categories().unwrap().to_vec();
    categories.sort();
    assert_eq!(categories, ["F", "N", "T"]);
    shell.succeed("train codes.csv --target k --rounds 1 --model m.json");
    assert!(shell.succeed("predict m.json codes.csv").out.starts_with("prediction,p_F,p_N,p_T\n"));
    shell.assert_refused(&[("group codes.csv --by y --agg sum:k", 1, &["line 4", "\"N\""])]);
}

fn cells_are_written_as_they_were_read(setup: Setup) {
    let shell = Shell::new(setup);
    let cell = |group: &[&'static str], row: usize| group[row % group.len()];
    let row = |row| SPELLINGS.map(|group| cell(group, row)).join(",");
    let rows: String = (0..6).map(|it| format!("{it},{}\n", row(it))).collect();
    let text = format!("id,a,b,c,d,e,f,g,h,i,j\n{rows}");
    shell.write("all.csv", &text);
    shell.write("ids.csv", "id\n0\n1\n2\n3\n4\n5\n");
    assert_eq!(shell.succeed("distinct all.csv").out, text);
    assert_eq!(shell.succeed("join ids.csv all.csv --on id").out, text);

    shell.write("spaces.csv", "k,n\n\" a \",1\na,2\n");
    assert_eq!(shell.succeed("distinct spaces.csv --by k").out, shell.read("spaces.csv"));
    let joined = shell.succeed("join spaces.csv spaces.csv --on k").out;
    assert_eq!(joined, "k,n,n_right\n\" a \",1,1\na,2,2\n");
}

fn any_cells_come_back_as_they_were_spelled() {
    let column = select(&SPELLINGS[..]).prop_flat_map(|it| prop::collection::vec(select(it), 1..8));
    check(300, column, |cells| {
        let device = Setup::Native.device();
        let table = |cells: &[&str]| {
            let rows = cells.iter().map(|cell| format!("{cell},x\n"));
            format!("v,k\n{}", rows.collect::<String>())
        };
        let options = ReadOptions::new().header(true).keep_spelling(true);
        let file = options.read("cells", table(&cells).as_bytes()).unwrap();
        let written = |batches: Vec<tilewise::arrow_array::RecordBatch>| {
            let mut text = Vec::new();
            let schema = batches[0].schema();
            CsvWriter::new().write(&mut text, &schema, batches.into_iter().map(Ok)).unwrap();
            String::from_utf8(text).unwrap()
        };
        let mut firsts = cells.clone();
        let mut seen = std::collections::HashSet::new();
        firsts.retain(|cell| seen.insert(*cell));
        assert_eq!(
            written(GroupBy::all_columns().distinct(device, &file).unwrap()),
            table(&firsts)
        );

        // A missing key matches nothing, so the rows without a match are the others.
        let run = |kind| Join::on(["v"]).kind(kind).run(device, &file, &file).unwrap();
        let is_missing = |cell: &&str| ["NA", "null"].contains(cell);
        let keys: Vec<_> = cells.iter().copied().filter(|it| !is_missing(it)).collect();
        let matched = run(tilewise::hash::JoinKind::Semi);
        if !keys.is_empty() {
            assert_eq!(written(matched.batches(100).map(Result::unwrap).collect()), table(&keys));
        }
    });
}

fn parquet_gets_types_only_where_they_lose_nothing() {
    let shell = Shell::new(Setup::Native);
    shell.write(
        "in.csv",
        "price,n,day,code,born,local,spaced\n\
         2.50,NA,01.03.2024,1e5,03/14/55,2024-03-01T00:30:00+02:00,\" 1\"\n\
         3.25,7,02.03.2024,2e5,03/15/55,2024-03-01T00:30:00+01:00,2\n",
    );
    shell.succeed("distinct in.csv --output out.parquet");
    let schema = TableFile::open(shell.folder.path().join("out.parquet")).unwrap().schema();
    let types: Vec<_> = schema.fields().iter().map(|it| it.data_type().to_string()).collect();
    assert_eq!(types[..3], ["Float64", "Int64", "Date32"]);
    assert_eq!(types[3..], ["LargeUtf8"; 4]);
    let kept = "2.5,,2024-03-01,1e5,03/14/55,2024-03-01T00:30:00+02:00,";
    assert_says(shell.succeed("distinct out.parquet").out, &[kept]);
}

fn aggregates_and_join_keys_go_by_value() {
    let shell = Shell::new(Setup::Native);
    shell.write("a.csv", "id,n,price,day\n1,1 200,9.50,31.01.2024\n1,NA,10.25,01.02.2024\n");
    let aggregates = "sum:n,count:n,max:price,min:day,first:price";
    let grouped = shell.succeed(&format!("group a.csv --by id --agg {aggregates}")).out;
    assert_eq!(grouped.lines().nth(1), Some("1,1200,1,10.25,2024-01-31,9.50"));
    assert_eq!(shell.succeed("group a.csv --by n --agg count:n").out, "n,count_n\n1 200,1\nNA,0\n");

    shell.write("b.csv", "id,n,price,day\n1,1200,9.5,2024-01-31\n2,5,7.5,2024-05-05\n");
    shell.succeed("distinct b.csv --output b.parquet");
    for right in ["b.csv", "b.parquet"] {
        let line = format!("join a.csv {right} --on id,n,price,day");
        let (both, left, other) =
            ("1,1 200,9.50,31.01.2024", "1,NA,10.25,01.02.2024", "2,5,7.5,2024-05-05");
        assert_eq!(shell.succeed(&line).out, format!("id,n,price,day\n{both}\n"));
        let full = shell.succeed(&format!("{line} --how full")).out;
        assert_eq!(full, format!("id,n,price,day\n{both}\n{left}\n{other}\n"));
    }
    shell.write("floats.csv", "id,x\n1.0,a\n3.0,b\n");
    assert_eq!(
        shell.succeed("join b.csv floats.csv --on id --how semi").out.lines().nth(1),
        Some("1,1200,9.5,2024-01-31")
    );
    shell.write("old.csv", "v,a\n1.10,x\n1.20,y\n");
    shell.write("new.csv", "v,b\n1.1,p\n1.10,q\n");
    assert_eq!(shell.succeed("join old.csv new.csv --on v").out, "v,a,b\n1.10,x,q\n");
}

fn an_unnamed_first_column_is_kept(setup: Setup) {
    let shell = Shell::new(setup);
    let rows = "90417,a,1\n10233,a,1\n55102,b,2\n";
    shell.write("in.csv", &format!(",k,y\n{rows}"));
    let outcome = shell.succeed("distinct in.csv");
    assert_eq!(outcome.out, format!("unnamed_0,k,y\n{rows}"));
    assert!(!outcome.err.contains("left out"), "{}", outcome.err);
    assert_eq!(
        shell.succeed("group in.csv --by k --agg max:unnamed_0").out.lines().nth(1),
        Some("a,90417")
    );
    shell.write("keys.csv", "k\nb\n");
    assert_eq!(shell.succeed("join keys.csv in.csv --on k").out, "k,unnamed_0,y\nb,55102,2\n");
    let trained = shell.succeed("train in.csv --target y --rounds 1 --model m.json");
    assert_says(trained.err, &["1 feature", "index is left out"]);
}
