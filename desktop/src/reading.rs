//! The controls for how a file is read.

use eframe::egui::{Grid, TextEdit, Ui};
use tilewise::data::{DateOrder, DecimalMark};
use tilewise::explore::Reading;

use crate::controls::choice;

const FOUND: &str = "Found from the file";

#[derive(Clone, Default, PartialEq)]
pub struct ReadingForm {
    /// What the lists say.
    chosen: Reading,
    titles: String,
    encoding: String,
    missing: String,
}

impl ReadingForm {
    pub fn reading(&self) -> Reading {
        let typed = |text: &str| Some(text.trim().to_owned()).filter(|it| !it.is_empty());
        Reading {
            skip_lines: self.titles.parse().ok(),
            encoding: typed(&self.encoding),
            missing: typed(&self.missing).map(|it| it.split(',').map(Into::into).collect()),
            ..self.chosen.clone()
        }
    }

    /// Returns whether a field is still being typed in.
    pub fn show(&mut self, ui: &mut Ui) -> bool {
        let grid = Grid::new("reading").spacing([12.0, 6.0]);
        grid.show(ui, |ui| {
            self.show_lists(ui);
            let mut is_typing = field(ui, "Title lines", &mut self.titles, "");
            ui.end_row();
            is_typing |= field(ui, "Encoding", &mut self.encoding, "shift_jis");
            is_typing |= field(ui, "Missing values", &mut self.missing, "-999,unknown");
            self.titles = self.titles.chars().filter(char::is_ascii_digit).take(6).collect();
            is_typing
        })
        .inner
    }

    /// Two in a row.
    fn show_lists(&mut self, ui: &mut Ui) {
        fn either<T>(
            first: (T, &'static str),
            second: (T, &'static str),
        ) -> [(Option<T>, &'static str); 3] {
            [(None, FOUND), (Some(first.0), first.1), (Some(second.0), second.1)]
        }
        let separators = [
            (None, FOUND),
            (Some(','), "Comma"),
            (Some(';'), "Semicolon"),
            (Some('\t'), "Tab"),
            (Some('|'), "Bar"),
            (Some(' '), "Space"),
        ];
        let marks =
            either((DecimalMark::Point, "Point: 1,234.5"), (DecimalMark::Comma, "Comma: 1.234,5"));
        let orders = either(
            (DateOrder::DayFirst, "Day first: 31/12/2025"),
            (DateOrder::MonthFirst, "Month first: 12/31/2025"),
        );
        let truths = |yes, no| either((true, yes), (false, no));
        let it = &mut self.chosen;
        choice(ui, "Separator", &mut it.separator, &separators);
        choice(ui, "Decimal mark", &mut it.decimal, &marks);
        ui.end_row();
        choice(ui, "Dates", &mut it.date_order, &orders);
        choice(ui, "First line", &mut it.header, &truths("Names", "A row"));
        ui.end_row();
        choice(ui, "Blank rows", &mut it.keep_blank_rows, &truths("Keep", "Skip"));
        choice(ui, "Quotes", &mut it.quotes, &truths("Around fields", "Part of the text"));
        ui.end_row();
        choice(ui, "Row of totals", &mut it.keep_totals, &truths("Keep", "Skip"));
    }
}

/// Returns whether it has the focus.
fn field(ui: &mut Ui, label: &str, text: &mut String, hint: &str) -> bool {
    let id = ui.label(label).id;
    ui.add_sized([150.0, 18.0], TextEdit::singleline(text).hint_text(hint))
        .labelled_by(id)
        .has_focus()
}
