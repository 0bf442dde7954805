//! A text file's rows are all read, and as what they are, or the job stops at the line.

use crate::cli::Shell;
use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [
        one_column_may_hold_a_separator,
        stray_quotes_swallow_no_rows,
        quoted_line_breaks_are_still_read,
        a_row_of_totals_is_left_out,
        a_row_called_total_may_be_data,
        mixed_units_stop_at_their_line,
        other_encodings_than_utf8_must_be_named,
        a_validation_file_is_read_like_the_training_file,
        many_columns_can_be_ignored,
        labels_that_look_alike_stay_apart_with_a_note,
    ];
}

fn with(text: &str) -> Shell {
    let shell = Shell::new(Setup::Native);
    shell.write("in.csv", text);
    shell
}

fn one_column_may_hold_a_separator() {
    for text in ["tag\nred\ngreen;blue\n", "tag\nred\ngreen;blue\nx;y\n", "tag\na|b\n"] {
        assert_eq!(with(text).succeed("distinct in.csv").out, text);
    }
    let shell = with("name\nSmith; Jo\nDoe; Al\nLee; Ann\n");
    shell.assert_refused(&[("distinct in.csv", 1, &["line 1", "ambiguous", "--skip-lines"])]);
    assert_eq!(shell.succeed("distinct in.csv --skip-lines 0").out, shell.read("in.csv"));
    let titled = with("People\n\nname;town\nJo;Oslo\n");
    assert_eq!(titled.succeed("distinct in.csv").out, "name,town\nJo,Oslo\n");
}

fn stray_quotes_swallow_no_rows() {
    let text = "id\titem\tn\n1\tbolt\t5\n2\t\"big nut\t6\n3\tnail\t7\n4\ttack\t8\n5\tpipe 3\"\t9\n6\tcap\t1\n";
    for text in [text.into(), text.replace('\t', ","), text.replace('\n', "\r\n")] {
        let shell = with(&text);
        shell.assert_refused(&[("distinct in.csv", 1, &["line 3", "--no-quotes"])]);
        let rows = |flag| shell.succeed(&format!("distinct in.csv {flag} --output o.csv --json"));
        assert_eq!(rows("--quotes").json()["rows"], 3);
        assert_eq!(rows("--no-quotes").json()["rows"], 6);
        assert_says(shell.read("o.csv"), &["\n2,\"\"\"big nut\",6\n", "\n5,\"pipe 3\"\"\",9\n"]);
    }
}

fn quoted_line_breaks_are_still_read() {
    for text in [
        "name,address\nJo,\"1 Main St\nSpringfield, IL\"\nAl,none\n",
        "id,tags\n1,\"red\ngreen,blue\"\n2,none\n",
        "id,note,n\n1,\"two\nlines\",5\n",
    ] {
        assert_eq!(with(text).succeed("distinct in.csv").out, text);
    }
}

fn a_row_of_totals_is_left_out() {
    for (text, sum) in [
        ("k,n\na,1\nb,2\nTotal,3\n", "3"),
        ("k;n\na;1.000,25\nb;2,50\nGesamt:;1.002,75\n;\n", "1002.75"),
        ("k,n,price\n1,4,$2.00\n2,6,$3.00\nGrand total,10,$2.50\n", "10"),
        ("k,n\na,0.33\nb,0.33\nc,0.33\nTOTAL,1.00\n", "0.99"),
    ] {
        let (shell, rows) = (with(text), text.lines().filter(|it| it.len() > 1).count() - 2);
        let outcome = shell.succeed("group in.csv --by k --agg sum:n");
        assert_says(outcome.err, &[&format!("line {}", rows + 2), "is left out", "--totals"]);
        let sums = outcome.out.lines().skip(1).map(|it| it.split_once(',').unwrap().1);
        let sums: Vec<f64> = sums.map(|it| it.parse().unwrap()).collect();
        assert_eq!((sums.len(), sums.iter().sum::<f64>()), (rows, sum.parse().unwrap()));
        assert_eq!(shell.succeed("distinct in.csv --totals keep").out.lines().count(), rows + 2);
    }
}

fn a_row_called_total_may_be_data() {
    let text = "firm,wells,spills\nShell,12,0\nBP,9,0\nTotal,7,0\n";
    let outcome = with(text).succeed("distinct in.csv");
    assert_eq!(outcome.out, text);
    assert_says(outcome.err, &["line 4", "read as data"]);
    assert!(!with(text).succeed("distinct in.csv --totals skip").out.contains("Total"));
}

fn mixed_units_stop_at_their_line() {
    for (cells, parts) in [
        (["50%", "50", "1"], ["line 3", "\"50\"", "%"]),
        (["$5", "$6", "7 €"], ["line 4", "\"7 €\"", "$"]),
        (["5%", "6%", "$7"], ["line 4", "\"$7\"", "%"]),
    ] {
        let text = format!("k,v\n1,{}\n1,{}\n2,{}\n", cells[0], cells[1], cells[2]);
        let shell = with(&text);
        shell.assert_refused(&[
            ("group in.csv --by k --agg sum:v", 1, &parts),
            ("group in.csv --by k --agg max:v", 1, &parts),
            ("cluster in.csv", 1, &parts),
        ]);
        assert_says(shell.run("train in.csv --target k --model m.json").err, &parts);
        assert_eq!(shell.succeed("distinct in.csv").out, text);
    }
    let shell = with("k,share,cost\n1,50%,$2\n1,0,3\n");
    let sums = shell.succeed("group in.csv --by k --agg sum:share,sum:cost").out;
    assert_eq!(sums.lines().nth(1), Some("1,0.5,5.0"));
}

fn other_encodings_than_utf8_must_be_named() {
    let (shell, text) = (Shell::new(Setup::Native), "town,n\nOslo,1\nМосква,2\n");
    let write = |name, bytes: &[u8]| std::fs::write(shell.folder.path().join(name), bytes).unwrap();
    write("in.csv", &encoding_rs::WINDOWS_1251.encode(text).0);
    write("header.csv", b"gr\xf6\xdfe,n\n1,2\n");
    write("in.svm", b"1 1:2\n0 1:3 # K\xf6ln\n");
    write("cut.csv", b"a,b\nx,1\n\x82,2\n");
    shell.assert_refused(&[
        ("distinct in.csv", 1, &["line 3", "UTF-8", "--encoding"]),
        ("distinct header.csv", 1, &["line 1", "--encoding"]),
        ("distinct in.svm", 1, &["line 2", "--encoding"]),
        ("distinct cut.csv --encoding shift_jis", 1, &["line 3", "Shift_JIS", "--encoding"]),
    ]);
    assert_eq!(shell.succeed("distinct in.csv --encoding windows-1251").out, text);
    let marked = "\u{feff}1 0:2\n".encode_utf16().flat_map(u16::to_le_bytes);
    write("sparse", &marked.collect::<Vec<_>>());
    assert_eq!(shell.succeed("distinct sparse").out, "label,x0\n1.0,2.0\n");
}

fn a_validation_file_is_read_like_the_training_file() {
    let shell = with("x;y\n1,5;1\n2,5;1\n2.500;9\n3.500;9\n");
    shell.write("valid.csv", "x,y\n2.500,9\n");
    shell.write("plain.csv", "x,y\n2500,9\n");
    let score = |valid: &str| {
        let train = "train in.csv --target y --objective squared --rounds 3 --model m.json";
        let err = shell.succeed(&format!("{train} --valid {valid}")).err;
        let after = err.rsplit_once("rmse").unwrap().1;
        after.split_whitespace().next().unwrap().to_owned()
    };
    assert_eq!(score("valid.csv"), score("plain.csv"));
}

fn labels_that_look_alike_stay_apart_with_a_note() {
    for other in ["ZOË A", "Zoe\u{308} A", "Zoë\u{a0}A", "Zoë A."] {
        let outcome = with(&format!("k,n\nZoë A,1\n{other},2\n")).succeed("group in.csv --by k");
        assert_eq!(outcome.out, format!("k,count\nZoë A,1\n{other},1\n"));
        assert_says(outcome.err, &["\"k\" has both", "different values"]);
    }
}

fn many_columns_can_be_ignored() {
    let names: Vec<_> = (0..4000).map(|it| format!("c{it}")).collect();
    let row = |value: &str| vec![value; names.len()].join(",");
    let shell = with(&format!("{}\n{}\n{}\n", names.join(","), row("1"), row("2")));
    let ignored = names[3..].join(",").to_uppercase();
    let line = format!("train in.csv --target c0 --rounds 1 --model m.json --ignore {ignored}");
    assert_says(shell.succeed(&line).err, &["2 rows, 2 features"]);
}
