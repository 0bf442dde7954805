//! The pages of `--report`.

use super::sales::{SHOP, Table, UNITS};
use super::{Outcome, PENGUINS, Shell};
use crate::chromium;
use crate::harness::{Setup, Suite, assert_says};

const SCRIPT: &str = "<script>alert(1)</script>";
const TRAINING: &[&str] = &["Learning curves", "Importances", "SHAP summary", "Memory plan"];
const CLUSTERING: &[&str] = &["Scatter", "Condensed tree", "Sizes"];

pub fn register(suite: &mut Suite) {
    let name = |test: &str| format!("cli::reports::{test}");
    suite.add(
        &name("chromium_shows_names_as_text"),
        chromium::absence(),
        chromium_shows_names_as_text,
    );
    suite.add(&name("odd_jobs_get_whole_pages"), None, odd_jobs_get_whole_pages);
    suite.add_on(
        &[Setup::Native, Setup::Tuned],
        &name("the_matrix_counts_the_predictions"),
        None,
        the_matrix_counts_the_predictions,
    );
}

/// Asks the page what it holds. A report forbids scripts, so that policy is taken out; a name that
/// was not escaped would then run, and be counted.
fn inspect(shell: &Shell, page: &str) -> serde_json::Value {
    let watch = "<script>var alerts = 0; alert = () => alerts++; onload = () => console.log(`<<${JSON.stringify({
        alerts, scripts: document.scripts.length, text: document.body.innerText,
        pictures: [...document.querySelectorAll('svg, img')].map((it) => it.naturalWidth ?? it.getBBox().width),
    })}>>`)</script>";
    let page =
        page.replacen("http-equiv=", "name=", 1).replacen("<head>", &format!("<head>{watch}"), 1);
    shell.write("watched.html", &page);
    let said =
        Outcome::of(chromium::showing(&shell.folder.path().join("watched.html")).arg("--dump-dom"))
            .err;
    assert!(!said.contains("Error: <"), "an attribute is invalid: {said}");
    serde_json::from_str(said.split_once("<<").unwrap().1.rsplit_once(">>").unwrap().0).unwrap()
}

fn chromium_shows_names_as_text() {
    let shell = Shell::new(Setup::Native);
    let class = "<img/src=x/onerror=alert(2)>";
    let table =
        Table::sales().with_cell(1, UNITS, SCRIPT).with(SHOP, |it| it.replace("Lima", class));
    shell.write("sales.csv", &table.text(","));
    for (line, parts) in [
        (
            "train sales.csv --target shop --model m.json".into(),
            [TRAINING, &["Confusion matrix", class]].concat(),
        ),
        (
            format!("train sales.csv --target {SCRIPT} --model m.json"),
            [TRAINING, &["Residuals"]].concat(),
        ),
        ("cluster sales.csv --ignore id,shop,day".into(), CLUSTERING.into()),
    ] {
        shell.succeed(&format!("{line} --report page.html"));
        let page = shell.read("page.html");
        assert!(page.contains("default-src 'none'") && !page.contains("://"));
        let seen = inspect(&shell, &page);
        assert_eq!((&seen["alerts"], &seen["scripts"]), (&0.into(), &1.into()), "{line}");
        assert_says(seen["text"].as_str().unwrap(), &[&parts[..], &[SCRIPT]].concat());
        let widths = seen["pictures"].as_array().unwrap();
        assert!(
            widths.len() >= 3 && widths.iter().all(|it| it.as_f64().unwrap() > 100.0),
            "{widths:?}"
        );
    }
    let unescaped = shell.read("page.html").replace("&lt;", "<").replace("&gt;", ">");
    assert_eq!(inspect(&shell, &unescaped)["alerts"], 1);
}

fn the_matrix_counts_the_predictions(setup: Setup) {
    let shell = Shell::new(setup);
    shell.succeed("train penguins.csv --target species --rounds 1 --depth 1 --model m.json --report page.html");
    let predicted = shell.succeed("predict m.json penguins.csv").out;
    let species = ["Adelie", "Chinstrap", "Gentoo"];
    let count = |truth, guess| {
        let pairs = PENGUINS.lines().zip(predicted.lines());
        pairs
            .filter(|(row, prediction)| row.starts_with(truth) && prediction.starts_with(guess))
            .count()
    };
    let expected = species.map(|truth| species.map(|guess| count(truth, guess))).concat();
    let page = shell.read("page.html");
    let found: Vec<usize> =
        page.split("</td>").filter_map(|it| it.rsplit('>').next()?.parse().ok()).collect();
    assert_eq!(found, expected);
    assert!(found.iter().filter(|&&count| count > 0).count() > 3);
}

fn odd_jobs_get_whole_pages() {
    let shell = Shell::new(Setup::Native);
    shell.write("sales.csv", &Table::sales().text(","));
    shell.write("same.csv", &format!("x,y\n{}", "1,1\n".repeat(9)));
    shell.write("ranks.svm", "2 qid:1 0:3\n0 qid:1 0:1\n1 qid:2 0:2 1:1\n0 qid:2 1:4\n");
    let train = |line: &str| (format!("train {line} --model m.json"), TRAINING);
    for (line, parts) in [
        train("same.csv --target y --rounds 1"),
        train("ranks.svm"),
        train("sales.csv --target day"),
        train("sales.csv --target open --valid sales.csv --metric auc --early-stopping 2"),
        train("sales.csv --continue-from m.json --rounds 2"),
        train("sales.csv --target price --text shop --base-margin units --folds 2"),
        ("cluster same.csv".into(), CLUSTERING),
        ("cluster same.csv --ignore y --allow-single-cluster".into(), CLUSTERING),
        (
            "cluster sales.csv --ignore id,shop,day --weight units --min-cluster-size 9000".into(),
            CLUSTERING,
        ),
    ] {
        shell.succeed(&format!("{line} --report page.html"));
        let page = shell.read("page.html");
        assert_says(&page, parts);
        assert!(
            !page.contains("=\"NaN") && !page.contains(",NaN") && !page.contains("inf,"),
            "{line}"
        );
    }
    shell.assert_refused(&[
        ("cluster same.csv --report same.csv", 2, &["would be overwritten"]),
        ("cluster same.csv --report out.csv", 2, &["two outputs"]),
    ]);
}
