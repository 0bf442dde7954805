//! A later file is read like an earlier one, wherever it does not show otherwise itself.

use tilewise::data::{ColumnKind, Conventions, CsvWriter, DecimalMark, ReadOptions};

use crate::harness::tests;

tests! {
    plain: [
        a_plain_file_has_no_conventions,
        open_numbers_and_dates_follow_the_earlier_file,
        what_is_stated_or_plainly_shown_wins,
        a_stated_layout_applies_only_where_it_is_needed,
    ];
}

fn of(options: ReadOptions, bytes: impl AsRef<[u8]>) -> Conventions {
    let conventions = options.read("earlier", bytes.as_ref()).unwrap().conventions();
    serde_json::from_str(&serde_json::to_string(&conventions).unwrap()).unwrap()
}

/// The table as training reads it, written as CSV.
fn read(options: ReadOptions, bytes: impl AsRef<[u8]>) -> String {
    let file = options.read("later", bytes.as_ref()).unwrap();
    let kind = |is_text| Some(if is_text { ColumnKind::Text } else { ColumnKind::Number });
    let schema = file.schema();
    let kinds: Vec<_> = schema.fields().iter().map(|it| kind(it.data_type().is_string())).collect();
    let mut text = Vec::new();
    let batches = file.batches(&kinds).unwrap().map(|batch| Ok(batch.unwrap()));
    CsvWriter::new().write(&mut text, &schema, batches).unwrap();
    String::from_utf8(text).unwrap()
}

fn like(earlier: &Conventions) -> ReadOptions {
    ReadOptions::new().like(earlier)
}

fn a_plain_file_has_no_conventions() {
    assert_eq!(of(ReadOptions::new(), "x,day\n1.5,2024-03-04\n"), Conventions::default());
}

fn open_numbers_and_dates_follow_the_earlier_file() {
    let stated = of(ReadOptions::new().decimal(DecimalMark::Comma), "x,y\n1,2\n");
    assert_eq!(read(like(&stated), "x\n2.500\n"), "x\n2500.0\n");
    let settled = of(ReadOptions::new(), "x;day\n1,5;31/01/2024\n");
    assert_eq!(read(like(&settled), "x;day\n2.500;03/04/2024\n"), "x,day\n2500.0,2024-04-03\n");
    let grouped = of(ReadOptions::new(), "x;y\n1,200;1.5\n");
    assert_eq!(read(like(&grouped), "x;y\n2,500;1\n"), "x,y\n2500.0,1.0\n");
}

fn what_is_stated_or_plainly_shown_wins() {
    let earlier = of(ReadOptions::new(), "x;day\n1,5;31/01/2024\n");
    assert_eq!(read(like(&earlier).decimal(DecimalMark::Point), "x\n2.500\n"), "x\n2.5\n");
    assert_eq!(
        read(like(&earlier), "x,y,day\n2.500,1.5,03/04/2024\n1,1,01/31/2024\n"),
        "x,y,day\n2.5,1.5,2024-03-04\n1.0,1.0,2024-01-31\n"
    );
}

fn a_stated_layout_applies_only_where_it_is_needed() {
    let options = ReadOptions::new().encoding("windows-1251").separator('~').header(false);
    let earlier = of(options, b"\xc4\xe0~a\n");
    assert_eq!(read(like(&earlier), b"\xc4\xe0~a\n"), "x0,x1\nДа,a\n");
    assert_eq!(read(like(&earlier), "x0,x1\nДа,a\n"), "x0,x1\nДа,a\n");
    let earlier = of(ReadOptions::new().quotes(false), "k,n\n\"a,1\n");
    assert_eq!(read(like(&earlier), "k,n\n\"a,1\n"), "k,n\n\"\"\"a\",1.0\n");
    assert_eq!(read(like(&earlier), "k,n\n\"a,b\",1\n"), "k,n\n\"a,b\",1.0\n");
}
