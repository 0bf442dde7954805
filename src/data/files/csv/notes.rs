//! Says what was made of a file wherever a person might have meant something else.

use super::builder::{AMBIGUOUS_DATE, AMBIGUOUS_NUMBER};
use super::column::{Column, Gaps};
use super::layout::Layout;
use super::profile::{Kind, Votes, seen};
use super::scan::Scan;
use crate::data::markers::Marker;
use crate::data::{BatchSource, DecimalMark, ReadOptions};
use crate::text;

pub(super) fn about_file(
    name: &str,
    layout: &Layout,
    scan: &Scan,
    options: &ReadOptions,
) -> Vec<String> {
    let mut notes = Vec::new();
    if layout.titles > 0 {
        let titles = layout.titles;
        notes.push(format!(
            "{titles} line(s) above the table are passed over; --skip-lines sets that"
        ));
    }
    if layout.names.is_none() && options.header.is_none() {
        let note = "the first line looks like a row, so the columns are called x0, x1 and so on; \
            --header makes it their names";
        notes.push(note.into());
    }
    if layout.is_header_doubtful {
        notes.push("the first line is taken for names; --no-header makes it a row".into());
    }
    let is_unasked = layout.width > 1 && options.keeps_blank_rows.is_none();
    if let Some((rows, line)) = scan.blank_rows.filter(|_| is_unasked) {
        let [rows, line] = [rows, line].map(text::count);
        notes.push(format!(
            "{rows} row(s) with only empty cells, the first in line {line}, are passed over; \
             --blank-rows keep keeps them"
        ));
    }
    notes.into_iter().map(|note| format!("{name}: {note}")).collect()
}

/// For a last row with a label such as `Total`.
pub(super) fn about_totals(index: &str, is_left_out: bool) -> String {
    match is_left_out {
        true => format!(
            "{index}: the last row holds the totals of the others, and is left out; --totals keep \
             keeps it"
        ),
        false => format!(
            "{index}: the last row has a label for totals but not the sums of the others, and is \
             read as data; --totals skip leaves it out"
        ),
    }
}

/// For a column that was read as text without the job's asking for that.
pub(super) fn about_type(file: &dyn BatchSource, column: &Column) -> Option<String> {
    let Column { name, profile, .. } = column;
    let kind = profile.commonest();
    let what = match kind {
        Kind::Number => "numbers",
        Kind::Date => "dates",
        Kind::Time => "times",
        _ => return None,
    };
    let (count, others) = (profile.count(kind), profile.filled() - profile.count(kind));
    let stray =
        Kind::ALL.into_iter().filter(|&it| it != kind).filter_map(|it| profile.first_row(it)).min();
    let is_mixed = |only: [u64; 2]| !only.contains(&0);
    let reason = match stray {
        _ if count <= others => return None,
        Some(row) => {
            let [count, others] = [count, others].map(text::count);
            return Some(format!(
                "{}: the column {name:?} is read as text, since beside {count} {what} it has \
                 {others} other cell(s), the first here",
                file.locate(row)
            ));
        }
        // They are in another part.
        None if others > 0 => return None,
        None if column.mark.is_none() => AMBIGUOUS_NUMBER,
        None if column.order.is_none() => AMBIGUOUS_DATE,
        None if is_mixed(profile.marks.only) => "has both decimal points and decimal commas",
        None if is_mixed(profile.orders.only) => "has dates in both orders of day and month",
        None if column.kind == Kind::Word && profile.has(seen::PADDING) => "has leading zeros",
        None => return None,
    };
    Some(format!("{}: the column {name:?} is read as text, for it {reason}", file.name()))
}

/// For a column whose values were read, though its own cells leave their form open.
pub(super) fn about_form(file: &str, column: &Column, options: &ReadOptions) -> Option<String> {
    let Column { name, profile, mark, order, .. } = column;
    let is_open = |votes: Votes| votes.only == [0, 0] && votes.either > 0;
    let guess = if is_open(profile.orders) && options.date_order.is_none() {
        format!("in the order {}, as the other columns are; --date-order", (*order)?)
    } else {
        // Nothing is odd about a column in which every number is like 1.234.
        let is_plain = !profile.has(seen::EITHER_COMMA) && profile.lengths == 0;
        let is_odd = *mark == Some(DecimalMark::Comma) || !is_plain;
        let is_guessed = is_open(profile.marks) && options.decimal.is_none();
        format!("with a decimal {}; --decimal", mark.filter(|_| is_guessed && is_odd)?)
    };
    Some(format!("{file}: the column {name:?} is read {guess} sets that"))
}

/// For a column of words that has markers among them.
pub(super) fn about_markers(file: &str, column: &Column, options: &ReadOptions) -> Vec<String> {
    let (Gaps::Some { bare, quoted }, None) = (column.gaps, &options.missing) else {
        return Vec::new();
    };
    let note = |marker: Marker| {
        let fate = match [bare, quoted].map(|it| it & marker.bit() != 0) {
            [false, _] => "is kept as a word",
            [true, false] => "is missing unless it has quotes",
            [true, true] => "is missing",
        };
        let (spelling, name) = (marker.spelling(), &column.name);
        format!(
            "{file}: {spelling:?} in the column {name:?} {fate}; --missing lists what is missing"
        )
    };
    Marker::all().filter(|marker| column.profile.markers & marker.bit() != 0).map(note).collect()
}
