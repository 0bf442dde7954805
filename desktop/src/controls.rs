//! The widgets that several panels have.

use std::path::PathBuf;

use eframe::egui::{Button, ComboBox, Key, TextEdit, Ui};
use rfd::FileHandle;

/// A label, and a list of `choices` with their names.
pub fn choice<T: PartialEq + Copy>(ui: &mut Ui, label: &str, value: &mut T, choices: &[(T, &str)]) {
    let mut index = choices.iter().position(|it| it.0 == *value).unwrap_or(0);
    let (id, list) = (ui.label(label).id, ComboBox::from_id_salt(label).width(150.0));
    list.show_index(ui, &mut index, choices.len(), |it| choices[it].1).labelled_by(id);
    *value = choices[index].0;
}

/// The path, if it was just confirmed by its button or by Enter. There is room for one more button.
pub fn path_field(ui: &mut Ui, label: &str, path: &mut String, verb: &str) -> Option<PathBuf> {
    let (label, width) = (ui.label(label), ui.available_width() - 150.0);
    let field = ui.add(TextEdit::singleline(path).desired_width(width)).labelled_by(label.id);
    let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
    let is_named = !path.trim().is_empty();
    let is_confirmed = ui.add_enabled(is_named, Button::new(verb)).clicked() || is_entered;
    (is_named && is_confirmed).then(|| path.trim().into())
}

/// Waits for a file dialog, on a task's thread.
pub fn chosen(dialog: impl Future<Output = Option<FileHandle>>) -> tilewise::Result<PathBuf> {
    pollster::block_on(dialog).map(PathBuf::from).ok_or(tilewise::Error::Cancelled)
}
