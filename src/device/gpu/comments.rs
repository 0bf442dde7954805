//! Takes the comments out of a shader as the crate is compiled, so that a page need not download them.

/// The bytes of `text` without its indentation and comments, padded with zeros, and their number.
/// Imports stay, and so does every line's number. `N` is the length of `text`.
pub(crate) const fn stripped<const N: usize>(text: &str) -> ([u8; N], usize) {
    let (mut rest, mut kept, mut len) = (text.as_bytes(), [0; N], 0);
    let (mut is_comment, mut is_indentation) = (false, true);
    while let [byte, after @ ..] = rest {
        is_indentation &= *byte == b' ';
        is_comment = match rest {
            [b'\n', ..] => false,
            [b'/', b'/', b' ', b'i', b'm', b'p', b'o', b'r', b't', b' ', ..] => is_comment,
            [b'/', b'/', ..] => true,
            _ => is_comment,
        };
        if !is_comment && !is_indentation {
            kept[len] = *byte;
            len += 1;
        }
        is_indentation |= *byte == b'\n';
        rest = after;
    }
    (kept, len)
}

#[cfg(test)]
#[test]
fn code_and_imports_stay_on_their_lines() {
    const TEXT: &str = "// Halves ±x.\n// import common/wide\nfn f() {\n    x / 2; // Exact.\n}";
    let (kept, len) = stripped::<{ TEXT.len() }>(TEXT);
    assert_eq!(&kept[..len], b"\n// import common/wide\nfn f() {\nx / 2; \n}");
}
