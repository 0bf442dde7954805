//! Keeps the data's control characters from steering a terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

/// Whether a terminal would obey the character, or reorder the line for it.
fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replaced(text: &str, kept: &[char], escape: impl Fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match is_control(character) && !kept.contains(&character) {
            true => shown.push_str(&escape(character)),
            false => shown.push(character),
        }
    }
    shown
}

/// A message as one line, with escapes such as `\n` and `\u{1b}`.
pub fn escaped(message: &str) -> String {
    replaced(message, &[], |it| it.escape_default().to_string())
}

/// The same JSON. Its writer escapes only the control characters below the space.
pub fn escaped_json(json: &str) -> String {
    replaced(json, &[], |it| format!("\\u{:04x}", u32::from(it)))
}

/// Whether an output that is named by its path is a terminal, as `/dev/tty` is.
pub fn is_at(path: &Path) -> bool {
    #[cfg(unix)]
    let is_device = path
        .metadata()
        .is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_char_device(&it.file_type()));
    #[cfg(not(unix))]
    let is_device = path.as_os_str().eq_ignore_ascii_case("con");
    is_device && File::options().write(true).open(path).is_ok_and(|file| file.is_terminal())
}

/// Escapes the lines that pass through it. Each write must end with a whole character.
pub struct Escaping<W>(pub W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let shown = replaced(&String::from_utf8_lossy(bytes), &['\n', '\t'], |it| {
            it.escape_default().to_string()
        });
        self.0.write_all(shown.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
