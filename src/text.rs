//! How counts and lists of names are spelled in messages.

/// `1204` as `1,204`.
pub(crate) fn count(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", count(value / 1000), value % 1000),
    }
}

/// A row as messages name it.
pub(crate) fn row(number: u64) -> String {
    format!("row {} (counted from 0)", count(number))
}

/// The first few names in quotes, and how many more there are.
pub(crate) fn list(names: &[String]) -> String {
    const SHOWN: usize = 20;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("{name:?}")).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), count(more as u64)),
    }
}

/// The name that `typed` is likeliest to be a slip for, if any is near.
pub(crate) fn nearest<'a>(typed: &str, names: &'a [String]) -> Option<&'a String> {
    let folded = |name: &str| name.to_lowercase().chars().take(100).collect::<String>();
    let typed = folded(typed);
    let likeness = |name: &String| match folded(name) {
        name if typed.len() > 2 && name.starts_with(&typed) => 0.7,
        name => strsim::normalized_damerau_levenshtein(&typed, &name),
    };
    let near = names.iter().rev().map(|name| (name, likeness(name))).filter(|it| it.1 >= 0.6);
    near.max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0)
}

/// A saved file's bytes as UTF-8, whatever byte-order mark an editor has put before them.
pub(crate) fn decoded(bytes: impl std::io::Read) -> impl std::io::Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// The start of a cell.
#[cfg(feature = "csv")]
pub(crate) fn shortened(cell: &[u8]) -> String {
    const SHOWN: usize = 40;
    let text = String::from_utf8_lossy(&cell[..cell.len().min(4 * SHOWN + 4)]);
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}
