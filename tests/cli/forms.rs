//! Each form of a text file gives the clean file's result in five commands, or says why not.

mod cells;
mod rows;

use std::io::Write;

use super::sales::Fate::{Keeps, Refused, Same, SameAndSays};
use super::sales::{DAY, Form, OPEN, PRICE, SHOP, Table, UNITS, WEIGHT};
use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    cells::register(suite);
    rows::register(suite);
    let groups = [layouts(), encodings(), numbers(), words(), dates(), faults()];
    for (name, form) in groups.into_iter().flatten() {
        suite.add(&format!("cli::forms::{name}"), None, move || form.check());
    }
}

type Forms = Vec<(String, Form)>;

fn named<const N: usize>(forms: [(&str, Form); N]) -> Forms {
    forms.into_iter().map(|(name, form)| (name.into(), form)).collect()
}

fn clean() -> String {
    Table::sales().text(",")
}

fn edited(column: usize, edit: impl Fn(&str) -> String) -> Form {
    Form::of(Table::sales().with(column, edit).text(","))
}

fn layouts() -> Forms {
    let (sales, titles) = (Table::sales, ["--skip-lines"].as_slice());
    let broken = || sales().with(SHOP, |it| it.replace("Lima", "Li,\n\"ma\""));
    let headless = || clean().split_once('\n').unwrap().1.to_owned();
    let quoted = |cell: &str| format!("\"{cell}\"");
    let indexed = clean()
        .lines()
        .zip(0..)
        .map(|(line, number)| match number {
            0 => format!(",{line}\n"),
            _ => format!("{},{line}\n", number - 1),
        })
        .collect::<String>();
    let by_r = sales().with(SHOP, quoted).with(DAY, quoted).with(OPEN, str::to_uppercase);
    let by_r =
        by_r.with(WEIGHT, |it| if it.is_empty() { "NA".into() } else { it.into() }).text(",");
    let spaced = sales().with(WEIGHT, |it| if it.is_empty() { "NA".into() } else { it.into() });
    let spaced =
        spaced.with(SHOP, quoted).0.into_iter().zip(0..).map(|(row, number)| match number {
            0 => format!("\"{}\"\n", row.join("\" \"")),
            _ => format!("\"{number}\" {}\n", row.join(" ")),
        });
    let spaced = spaced.collect::<String>();
    named([
        ("semicolons", Form::of(sales().text(";"))),
        ("tabs", Form::of(sales().text("\t"))),
        ("bars", Form::of(sales().text("|"))),
        ("a_stated_separator", Form::of(sales().text("~")).flags("--separator ~")),
        ("the_separator_as_excel_names_it", Form::of(format!("sep=;\r\n{}", sales().text(";")))),
        ("crlf", Form::of(clean().replace('\n', "\r\n"))),
        ("cr", Form::of(clean().replace('\n', "\r"))),
        ("no_last_line_end", Form::of(clean().trim_end())),
        ("quotes_everywhere", Form::of(sales().with_every(quoted).text(","))),
        ("line_breaks_in_quotes", Form::of(broken().text(";")).like(broken())),
        (
            "titles",
            Form::of(format!("Sales, 2025\nIn euros\n\n{}", clean())).all(SameAndSays(titles)),
        ),
        (
            "padded_titles",
            Form::of(format!("Sales,,,,,,\n,,,,,,\n{}", clean())).all(SameAndSays(titles)),
        ),
        ("stated_titles", Form::of(format!("a,b,c,d,e,f,g\n{}", clean())).flags("--skip-lines 1")),
        ("blank_lines", Form::of(clean().replace('\n', "\n\n \n"))),
        (
            "blank_rows",
            Form::of(clean().replace('\n', "\n,,,,,,\n")).all(SameAndSays(&["--blank-rows"])),
        ),
        ("spaces", Form::of(clean().replace(',', "  ,\t ").replace('\n', " \n "))),
        ("trailing_separators", Form::of(clean().replace('\n', ",\n"))),
        (
            "trailing_separators_below_the_header",
            Form::of(clean().replace('\n', ",\n").replacen(",\n", "\n", 1)),
        ),
        (
            "no_header",
            Form::of(headless()).like(sales().numbered()).all(SameAndSays(&["--header"])),
        ),
        (
            "stated_lack_of_a_header",
            Form::of(headless()).like(sales().numbered()).flags("--no-header"),
        ),
        (
            "an_index_from_pandas",
            Form::of(indexed)
                .all(SameAndSays(&["no name"]))
                .but("group", Same)
                .but("join", Keeps("id,unnamed_0,shop", &["no name"])),
        ),
        ("as_r_writes_it", Form::of(by_r).respelled()),
        (
            "as_r_writes_a_table",
            Form::of(spaced)
                .all(SameAndSays(&["no name"]))
                .but("group", Same)
                .but("join", Keeps("id,unnamed_0,shop", &["no name"])),
        ),
        ("a_count_of_rows_below", Form::of(sales().text("|") + "(42 rows)\n")),
    ])
}

pub fn gzipped(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn encodings() -> Forms {
    let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| {
        let text = format!("{mark}{}", Table::sales().text("\t").replace('\n', "\r\n"));
        Form::of(text.encode_utf16().flat_map(bytes).collect::<Vec<_>>())
    };
    let zstd = || zstd::encode_all(clean().as_bytes(), 3).unwrap();
    let halves = clean().into_bytes().chunks(1000).flat_map(gzipped).collect::<Vec<_>>();
    let in_encoding =
        |encoding: &'static encoding_rs::Encoding| Form::of(encoding.encode(&clean()).0);
    named([
        ("utf8_with_a_mark", Form::of(format!("\u{feff}{}", clean()))),
        ("utf16_le", utf16("\u{feff}", u16::to_le_bytes)),
        ("utf16_be", utf16("\u{feff}", u16::to_be_bytes)),
        (
            "utf16_without_a_mark",
            utf16("", u16::to_le_bytes).all(Refused(&["line 1", "--encoding"])),
        ),
        ("stated_utf16", utf16("", u16::to_le_bytes).flags("--encoding utf-16le")),
        (
            "a_mark_overrules_the_flag",
            Form::of(format!("\u{feff}{}", clean())).flags("--encoding macintosh"),
        ),
        (
            "windows_1252",
            in_encoding(encoding_rs::WINDOWS_1252).all(Refused(&["line 2", "--encoding"])),
        ),
        ("a_stated_encoding", in_encoding(encoding_rs::MACINTOSH).flags("--encoding macintosh")),
        ("gzip", Form::of(gzipped(clean())).called("sales.csv.gz")),
        ("gzip_in_several_members", Form::of(halves)),
        ("zstd", Form::of(zstd()).called("sales.csv.zst")),
        ("standard_input", Form::of(clean()).called("-")),
        ("zstd_on_standard_input", Form::of(zstd()).called("-")),
    ])
}

fn grouped(cell: &str, separator: &str) -> String {
    format!("{}{separator}{}", &cell[..1], &cell[1..])
}

fn numbers() -> Forms {
    let commas = || {
        let comma = |cell: &str| cell.replace('.', ",");
        Table::sales().with(PRICE, comma).with(WEIGHT, comma)
    };
    // With no fraction anywhere, nothing says what the mark in 1,001 is.
    let whole = || {
        let cut = |cell: &str| cell.split('.').next().unwrap().into();
        Table::sales().with(PRICE, cut).with(WEIGHT, cut)
    };
    let unclear = || Form::of(whole().with(UNITS, |it| grouped(it, ",")).text(";"));
    let thousandths = whole().with(UNITS, |it| grouped(it, "."));
    let parts = &["\"units\"", "ambiguous", "--decimal"];
    named([
        ("decimal_commas", Form::of(commas().text(";")).respelled()),
        ("decimal_commas_in_quotes", Form::of(commas().text(",")).respelled()),
        ("commas_for_thousands", edited(UNITS, |it| grouped(it, ",")).respelled()),
        (
            "points_for_thousands",
            Form::of(commas().with(UNITS, |it| grouped(it, ".")).text(";")).respelled(),
        ),
        (
            "spaces_for_thousands",
            Form::of(commas().with(UNITS, |it| grouped(it, "\u{202f}")).text(";")).respelled(),
        ),
        ("apostrophes_for_thousands", edited(UNITS, |it| grouped(it, "'")).respelled()),
        ("exponents", edited(PRICE, |it| format!("{:e}", it.parse::<f64>().unwrap())).respelled()),
        ("currency", edited(PRICE, |it| format!("${it}")).but("join", Keeps("$0.25", &[]))),
        (
            "an_ambiguous_mark",
            unclear().like(whole()).all(Refused(parts)).but("join", Keeps("1,001", parts)),
        ),
        ("a_stated_point", unclear().like(whole()).flags("--decimal point").respelled()),
        ("a_stated_comma", unclear().like(thousandths).flags("--decimal comma").respelled()),
    ])
}

fn words() -> Forms {
    let gaps = |marker: &'static str| {
        edited(WEIGHT, move |it| if it.is_empty() { marker } else { it }.into())
    };
    let markers =
        ["NA", "N/A", "NaN", "null", "?", "#N/A", "NULL", "None", "<NA>", "\\N", "nan", "n/a"];
    let mut forms: Forms =
        markers.into_iter().map(|it| (format!("missing_as_{it}"), gaps(it).respelled())).collect();
    for [no, yes] in [["False", "True"], ["FALSE", "TRUE"], ["no", "yes"], ["N", "Y"], ["f", "t"]] {
        let form = edited(OPEN, |it| if it == "true" { yes } else { no }.into());
        forms.push((format!("truth_as_{yes}"), form.respelled()));
    }
    let codes = || Table::sales().with(SHOP, |it| ["007", "7", "07", "70"][it.len() % 4].into());
    forms.extend(named([
        ("missing_as_stated", gaps("-999").flags("--missing -999")),
        ("missing_as_stated_among_floats", gaps("-999.0").flags("--missing -999")),
        (
            "long_ids_and_namibia",
            Form::of(clean())
                .but("group", Keeps("\nNA,8,", &[]))
                .but("join", Keeps("\n9007199254740990003,Lima,", &[])),
        ),
        (
            "leading_zeros",
            Form::of(codes().text(";")).like(codes()).but("join", Keeps(",007,", &[])),
        ),
    ]));
    forms
}

fn dates() -> Forms {
    let spelled = |table: Table, format: &'static str| {
        let spell = |it: &str| it.parse::<chrono::NaiveDate>().unwrap().format(format).to_string();
        Form::of(table.with(DAY, spell).text(",")).respelled()
    };
    let early = || {
        Table::sales()
            .with(DAY, |it| format!("{}{:02}", &it[..8], 1 + it[8..].parse::<u32>().unwrap() % 12))
    };
    let at_night = || Table::sales().with(DAY, |it| format!("{it}T22:30:00"));
    let in_utc = || Table::sales().with(DAY, |it| format!("{it}T20:30:00Z"));
    let hour = |cell: &str| cell[5..7].parse::<u32>().unwrap();
    let clocks = Table::sales().with(DAY, |it| format!("{}:15:00", 12 + hour(it) % 12));
    let parts = &["\"day\"", "ambiguous", "--date-order"];
    let unclear = spelled(early(), "%d/%m/%Y").like(early()).all(Refused(parts));
    let sales = Table::sales;
    named([
        ("days_first", spelled(sales(), "%d/%m/%Y")),
        ("months_first", spelled(sales(), "%-m/%-d/%y")),
        ("dates_with_points", spelled(sales(), "%d.%m.%Y")),
        ("dates_with_slashes", spelled(sales(), "%Y/%m/%d")),
        ("short_month_names", spelled(sales(), "%d-%b-%y")),
        ("long_month_names", spelled(sales(), "%A, %B %-d, %Y")),
        ("timestamps_with_a_space", spelled(sales(), "%Y-%m-%d 22:30:00.000").like(at_night())),
        ("timestamps_with_pm", spelled(sales(), "%m/%d/%Y 10:30 PM").like(at_night())),
        ("timestamps_with_a_zone", spelled(sales(), "%Y-%m-%d 22:30:00+02").like(in_utc())),
        ("times_of_day", edited(DAY, |it| format!("{}:15 pm", hour(it))).like(clocks).respelled()),
        ("an_ambiguous_date", unclear.but("join", Keeps("01/2025", parts)).but("cluster", Same)),
        ("stated_days_first", spelled(early(), "%d/%m/%Y").like(early()).flags("--date-order dmy")),
        (
            "stated_months_first",
            spelled(early(), "%m/%d/%Y").like(early()).flags("--date-order mdy"),
        ),
    ])
}

fn faults() -> Forms {
    let refused = |bytes: Vec<u8>, parts| Form::of(bytes).all(Refused(parts));
    let with_cell =
        |column, cell: &str| Table::sales().with_cell(40, column, cell).text(",").into_bytes();
    let (word, date) = (&["line 40", "\"units\""], &["line 40", "\"day\""]);
    let mixed = [clean().as_bytes(), b"1,K\xf6ln,1,1,1,true,2025-01-01\n"].concat();
    named([
        ("a_stray_word", refused(with_cell(UNITS, "many"), word).but("join", Keeps("many", word))),
        (
            "a_stray_date",
            refused(with_cell(DAY, "2025-02-30"), date)
                .but("join", Keeps("02-30", date))
                .but("cluster", Same),
        ),
        ("a_short_line", refused(format!("{}1,2\n", clean()).into(), &["line 44", "2 field"])),
        ("an_open_quote", refused(with_cell(SHOP, "\"Lima"), &["line 40", "never closed"])),
        ("two_encodings", refused(mixed, &["line 44", "--encoding"])),
        ("cut_off_gzip", refused(gzipped(clean())[..300].into(), &["cut off", "gzip"])),
        ("a_workbook", refused(b"PK\x03\x04\x14\0".into(), &["Excel", "CSV"])),
        ("json", refused(b"[{\"id\": 1}]\n".into(), &["is JSON", "each line"])),
        ("cut_off_json_lines", refused(b"{\"id\": 1}\n{\"id".into(), &["JSON Lines", "line 2"])),
        ("nothing", refused(Vec::new(), &["is empty"])),
        (
            "too_many_columns",
            refused(("a,".repeat(1 << 18) + "a\n").into(), &["limit of 262,144 columns"]),
        ),
        (
            "too_long_a_field",
            refused(with_cell(SHOP, &"a".repeat(17 << 20)), &["line 40", "limit of 16 MiB"]),
        ),
    ])
}
