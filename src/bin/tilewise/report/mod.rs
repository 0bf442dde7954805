//! The pages of `--report`: one file each, with no script and nothing loaded from elsewhere.
//!
//! All markup comes from `maud`, which escapes every name that the data supplies.

mod chart;
pub mod clustering;
mod condensed;
mod fit;
mod sample;
mod shap;
pub mod training;

use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use tilewise::TableFile;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// What a page starts with: names and their values.
type Facts = Vec<(String, String)>;

fn write(path: &Path, title: &str, facts: &Facts, sections: Markup) -> tilewise::Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header { h1 { (title) } (list(facts)) }
                main { (sections) }
                footer { "Made by Tilewise " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    let _writing = crate::interrupt::defer();
    tilewise::data::write_atomically(path, |out| out.write_all(page.0.as_bytes()))
}

fn list(facts: &Facts) -> Markup {
    html! { dl { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } } }
}

fn section(title: &str, caption: &str, content: Markup) -> Markup {
    html! { section { h2 { (title) } p { (caption) } (content) } }
}

/// Without its folder, since pages are passed on.
fn name_of(table: &TableFile) -> String {
    table.name().rsplit(std::path::is_separator).next().unwrap_or_default().into()
}

fn fact(name: &str, value: impl ToString) -> (String, String) {
    (name.into(), value.to_string())
}
