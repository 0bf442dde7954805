//! `group`, `join` and `distinct`.

use super::Shell;
use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [cells_pass_through_unchanged, names_with_commas_can_be_given, tables_with_no_rows_give_a_header, patterns_and_lists_of_files_are_one_table, json_lines_keep_their_values];
    on &[Setup::Native, Setup::Tuned] => [
        files_are_grouped_and_joined_through_parquet,
        bad_tables_give_one_error_and_leave_the_output,
    ];
}

const SALES: &str = "shop,item,price\n1,tea,2.5\n2,tea,NA\n1,\"jam, red\",4\n,tea,1\n1,tea,2.5\n";
const SHOPS: &str = "item,shop\nnorth,1\nsouth,3\n";

fn shell(setup: Setup) -> Shell {
    let shell = Shell::new(setup);
    shell.write("sales.csv", SALES);
    shell.write("shops.csv", SHOPS);
    shell
}

fn files_are_grouped_and_joined_through_parquet(setup: Setup) {
    let shell = shell(setup);
    let grouped = shell.succeed("group sales.csv --by shop --agg count,sum:price,min:item");
    assert_eq!(
        grouped.out,
        "shop,count,sum_price,min_item\n1,3,9.0,\"jam, red\"\n2,1,,tea\n,1,1.0,tea\n"
    );
    assert_says(grouped.err, &["device: ", "grouped 5 rows into 3"]);

    let report =
        shell.succeed("distinct sales.csv --output once.parquet --json --memory 1MiB").json();
    assert_eq!((&report["input_rows"], &report["rows"]), (&5.into(), &4.into()));
    assert!((1..=1 << 20).contains(&report["peak_device_bytes"].as_u64().unwrap()));
    // A Parquet file is known by its content too.
    std::fs::rename(shell.folder.path().join("once.parquet"), shell.folder.path().join("once"))
        .unwrap();
    shell.succeed("join once shops.csv --on shop --how full --output all.csv");
    let expected = "shop,item,price,item_right\n1,tea,2.5,north\n2,tea,,\n1,\"jam, red\",4.0,north\n,tea,1.0,\n3,,,south\n";
    assert_eq!(shell.read("all.csv"), expected);
    assert_eq!(
        shell.succeed("join shops.csv once --on shop --how anti").out,
        "shop,item\n3,south\n"
    );
    assert_eq!(
        shell.succeed("distinct once --by item").out,
        "shop,item,price\n1,tea,2.5\n1,\"jam, red\",4.0\n"
    );
}

fn cells_pass_through_unchanged() {
    let shell = shell(Setup::Native);
    let text = "zip,id,long,phone,country,mixed,x,digits,code\n\
                007,9007199254740993,123456789012345678901,+4712,NA,9007199254740993,inf,0.12345678901234567891,1E400\n\
                7,9007199254740992,123456789012345678902,4712,,0.5,-0.0,0.12345678901234567892,2E400\n";
    shell.write("ids.csv", text);
    for column in text.lines().next().unwrap().split(',') {
        assert_eq!(shell.succeed(&format!("distinct ids.csv --by {column}")).out, text);
    }
    assert_eq!(
        shell.succeed("group ids.csv --by country --agg sum:id,sum:zip").out.lines().nth(1),
        Some("NA,9007199254740993,7.0")
    );
}

fn names_with_commas_can_be_given() {
    let shell = shell(Setup::Native);
    shell.write("odd.csv", "\"a,b\",\"c,d\"\n1,2\n1,3\n");
    assert_eq!(
        shell.succeed("group odd.csv --by a,b --agg sum:c,d --agg count").out,
        "\"a,b\",\"sum_c,d\",count\n1,5,2\n"
    );
    assert_eq!(
        shell.succeed("join shops.csv odd.csv --on shop --right-on a,b --how semi").out,
        "shop,item\n1,north\n"
    );
}

fn tables_with_no_rows_give_a_header() {
    let shell = shell(Setup::Native);
    shell.write("none.csv", "item,n\n");
    assert_eq!(shell.succeed("group none.csv --by item --agg mean:n").out, "item,mean_n\n");
    shell.succeed("join sales.csv none.csv --on item --output none.parquet");
    assert_eq!(shell.succeed("distinct none.parquet").out, "item,shop,price,n\n");
}

fn bad_tables_give_one_error_and_leave_the_output(setup: Setup) {
    let shell = shell(setup);
    shell.write("named.csv", "shop,n\nnorth,9223372036854775807\nnorth,1\n");
    shell.write("stray.csv", "k,v\n1,9\n1,10\n1,11\n1,12\n1,oops\n");
    shell.write("long.csv", "k,v\n1,123456789012345678901\n");
    shell.write("cut.parquet", "PAR1\u{15} and no more");
    let cases: [(&str, i32, &[&str]); _] = [
        (
            "join sales.csv named.csv --on shop",
            1,
            &["\"shop\" of sales.csv is Int64", "\"shop\" of named.csv is text"],
        ),
        (
            "join sales.csv shops.csv --on price",
            1,
            &["shops.csv has no column \"price\"", "its columns are"],
        ),
        ("join sales.csv shops.csv --on shop --right-on shop,item", 2, &["right keys"]),
        ("group sales.csv --by shops", 1, &["no column \"shops\""]),
        ("group sales.csv --by shop --agg max:cost", 1, &["no column \"cost\""]),
        ("group sales.csv --by shop --agg sum:item", 1, &["line 2", "\"item\"", "not a number"]),
        ("group stray.csv --by k --agg max:v", 1, &["line 6", "\"oops\"", "\"v\""]),
        ("group long.csv --by k --agg max:v", 1, &["\"v\"", "too many digits"]),
        ("group named.csv --by shop --agg sum:n", 1, &["\"n\"", "does not fit"]),
        ("group sales.csv --by shop --agg mode:price", 2, &["\"mode:price\"", "mean"]),
        ("group sales.csv --by shop --memory 64", 1, &["budget", "needs"]),
        ("distinct cut.parquet", 1, &["cut.parquet", "Parquet"]),
        ("distinct absent.csv", 1, &["absent.csv"]),
    ];
    shell.assert_refused(&cases);
    for line in [
        "distinct sales.csv --output sales.csv",
        "distinct sales.csv --json",
        "distinct sales.csv --output a.json",
    ] {
        assert_eq!(shell.run(line).status, 2, "{line}");
    }
}

fn patterns_and_lists_of_files_are_one_table() {
    let shell = shell(Setup::Native);
    for (name, price) in [("part-b.csv", 2), ("part-a.csv", 1), ("part[c].csv", 4)] {
        shell.write(name, &format!("shop,price\n1,{price}\n"));
    }
    for data in ["part-*.csv", "part-a.csv part-b.csv"] {
        let grouped =
            shell.succeed(&format!("group {data} --agg count,first:price,quantile:0.25:price"));
        assert_eq!(grouped.out, "count,first_price,quantile_0.25_price\n2,1,1.25\n");
    }
    assert_eq!(shell.succeed("distinct part[c].csv").out, "shop,price\n1,4\n");
    shell.assert_refused(&[("distinct none-*.csv", 1, &["none-*.csv", "no file matches"])]);
    let over = shell.run("distinct part-*.csv --output part-a.csv");
    assert_says(over.err, &["would be overwritten"]);
}

fn json_lines_keep_their_values() {
    let shell = shell(Setup::Native);
    let lines = [
        r#"{"z": 18446744073709551615, "id": 9007199254740993, "day": "2025-03-04", "zip": "007"}"#,
        "",
        r#"{"id": -1, "zip": null, "z": 1, "late": true}"#,
    ];
    shell.write("rows", &format!("\u{feff}{}", lines.join("\r\n")));
    let expected =
        "z,id,day,zip,late\n18446744073709551615,9007199254740993,2025-03-04,007,\n1,-1,,,true\n";
    assert_eq!(shell.succeed("distinct rows").out, expected);
}
