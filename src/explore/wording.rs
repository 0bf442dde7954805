//! Messages and figures as the apps show them.

use crate::Error;

/// Each piece of advice that names a flag or a setting which the apps lack, and what they say instead.
/// Whole phrases are matched, so that a cell or a column that is spelled like a flag stays as it is.
const ADVICE: [(&str, &str); 24] = [
    (
        "give --no-quotes if quotes are part of the text, or --quotes if this is one row",
        "set \"Quotes\" to \"Part of the text\", or if this is one row to \"Around fields\"",
    ),
    ("text, give --no-quotes", "text, say so under \"Quotes\""),
    ("give --skip-lines with the number", "set \"Title lines\" to the number"),
    ("or give --separator or --skip-lines", "or set \"Separator\" or \"Title lines\""),
    ("; --skip-lines sets that", "; \"Title lines\" sets that"),
    (
        "list it in --missing, or in training name the column in --categorical",
        "list it under \"Missing values\", or untick the column",
    ),
    ("or in training name the column in --categorical", "or untick the column"),
    ("; --missing lists what", "; \"Missing values\" lists what"),
    ("give --decimal point or --decimal comma", "set \"Decimal mark\""),
    ("or give --decimal", "or set \"Decimal mark\""),
    ("; --decimal", "; \"Decimal mark\""),
    ("give --date-order dmy or --date-order mdy", "set their order under \"Dates\""),
    ("or give --date-order", "or set the order under \"Dates\""),
    ("; --date-order", "; \"Dates\""),
    ("that --encoding must name", "that must be named under \"Encoding\""),
    ("encoding with --encoding", "encoding under \"Encoding\""),
    ("; --header makes it their names", "; \"First line\" can make it their names"),
    ("; --no-header makes it a row", "; \"First line\" can make it a row"),
    (
        "give --blank-rows keep if it is a missing value, or else --blank-rows skip",
        "set \"Blank rows\" to \"Keep\" if it is a missing value, or else to \"Skip\"",
    ),
    ("; --blank-rows keep keeps them", "; \"Blank rows\" can keep them"),
    ("; --totals keep keeps it", "; \"Row of totals\" can keep it"),
    ("; --totals skip leaves it out", "; \"Row of totals\" can leave it out"),
    ("min_samples is ", "\"Neighbours\" is "),
    ("; name it as categorical or as text to decide that yourself", ""),
];

/// A message or a note of this crate, with the apps' controls in place of the command's flags.
pub fn in_app_terms(message: &str) -> String {
    ADVICE.iter().fold(message.into(), |message, (flag, control)| message.replace(flag, control))
}

/// An error and any help for it, in the apps' terms.
pub fn explain(error: &Error) -> String {
    let help = error.help().map(|help| format!("\n  help: {help}"));
    in_app_terms(&format!("{error}{}", help.unwrap_or_default()))
}

/// A figure to four digits, or to all of those before its point.
pub fn rounded(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        1e-4..1e15 => {
            let decimals = (0..7).take_while(|&it| value.abs() * 10_f64.powi(it) < 1e3).count();
            format!("{value:.decimals$}")
        }
        _ => format!("{value:.3e}"),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// The code of a folder, without its comments and with continued strings joined.
    fn code(folder: &Path) -> String {
        if folder.is_dir() {
            return folder.read_dir().unwrap().map(|it| code(&it.unwrap().path())).collect();
        }
        let text = std::fs::read_to_string(folder).unwrap();
        let lines = text.split("#[cfg(test)]").next().unwrap().lines().map(str::trim);
        let joined = |line: &str| line.strip_suffix('\\').map_or(format!("{line}\n"), Into::into);
        lines.filter(|line| !line.starts_with("//")).map(joined).collect()
    }

    #[test]
    fn every_flag_that_the_library_names_has_a_control() {
        let folders = ["src/data", "src/boost", "src/cluster", "src/hash"];
        let code = String::from_iter(folders.map(|it| code(it.as_ref())));
        for (advice, _) in ADVICE {
            assert!(code.contains(advice), "no message says {advice:?}");
        }
        let names_a_flag = |line: &&str| {
            line.split(" --").skip(1).any(|rest| rest.starts_with(char::is_lowercase))
        };
        assert_eq!(in_app_terms(&code).lines().find(names_a_flag), None);
    }

    #[test]
    fn figures_have_four_digits() {
        let figures = [0.0, 0.000_123_44, -2.5, 31.256, 123_456.7, 3e-9].map(rounded);
        assert_eq!(figures, ["0", "0.0001234", "-2.500", "31.26", "123457", "3.000e-9"]);
    }
}
