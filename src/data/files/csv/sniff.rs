//! Finds a file's separator, titles and header from its first lines.

use std::cmp::Reverse;

use super::column::kind_of;
use super::layout::Layout;
use super::number;
use super::profile::{Kind, Profile, seen};
use super::records::{self, Dialect, Fault, NO_SEPARATOR, Quoting, Records, Span};
use crate::data::ReadOptions;

/// In order of preference where several fit equally well, since text seldom holds the first.
const SEPARATORS: [u8; 4] = *b"\t;|,";
const SAMPLE_RECORDS: usize = 400;
const MOST_TITLES: usize = 50;
const AMBIGUOUS_TITLE: &str = "this line is ambiguous, since it may be a title above a table of \
    words or the name of a single column; give --skip-lines with the number of titles, which may be 0";

struct Record {
    start: usize,
    end: usize,
    cells: Vec<Span>,
    follows_a_blank: bool,
}

impl Record {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn has_quoted_names(&self) -> bool {
        self.cells.len() > 1 && self.cells.iter().all(|it| it.quoting != Quoting::Bare)
    }

    /// Without the empty fields at its end.
    fn used(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// The first records that are not blank, as one separator cuts them.
struct Sample<'t> {
    text: &'t [u8],
    dialect: Dialect,
    records: Vec<Record>,
    /// What ended it early.
    fault: Option<Fault>,
    /// The commonest number of fields.
    width: usize,
    listed: &'t [String],
}

/// What a record is, by the records below it.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It has a word above a column of numbers or dates.
    Header,
    /// Such as years, or the column numbers that a data frame starts with.
    NumberedHeader,
    Row,
    Unclear,
}

/// `start` is all of the file if `is_whole`. `None` if it has no record.
pub(super) fn sniff(
    start: &[u8],
    is_whole: bool,
    options: &ReadOptions,
) -> Result<Option<Layout>, Fault> {
    let mut offset = 0;
    for _ in 0..options.skip_lines.unwrap_or(0).min(start.len()) {
        offset = next_line(start, offset);
    }
    // Excel's way to name the separator.
    let named = match start[offset..next_line(start, offset)].trim_ascii_start() {
        [b's', b'e', b'p', b'=', separator @ (b'\t' | b' '..=b'~'), rest @ ..]
            if rest.trim_ascii().is_empty() && *separator != b'"' =>
        {
            offset = next_line(start, offset);
            Some(*separator)
        }
        _ => None,
    };
    let sample = |separator| {
        let dialect = Dialect { separator, has_quotes: options.has_quotes != Some(false) };
        let sample = Sample::new(&start[offset..], is_whole, dialect, options.listed());
        let titles = if options.skip_lines.is_some() { 0 } else { sample.titles(options.header) };
        (sample, titles)
    };
    let (sample, titles) = match options.separator_byte().or(named) {
        Some(separator) => sample(separator),
        None => {
            let earlier = options.earlier.separator.and_then(|it| u8::try_from(it).ok());
            let candidates = earlier.into_iter().chain(SEPARATORS).map(sample);
            let candidates = candidates.filter(|(it, titles)| it.parts(*titles));
            let best = candidates.min_by_key(|(sample, titles)| Reverse(sample.fit(*titles)));
            let by_r = || Some(sample(b' ')).filter(|(it, _)| it.starts_with_quoted_names());
            match best.or_else(by_r) {
                Some((best, titles))
                    if options.header != Some(false) && best.may_be_one_column(titles) =>
                {
                    if best.records.len() > 2 * titles + 1 {
                        return Err(Fault { at: offset, problem: AMBIGUOUS_TITLE.into() });
                    }
                    sample(NO_SEPARATOR)
                }
                best => best.unwrap_or_else(|| sample(NO_SEPARATOR)),
            }
        }
    };
    if sample.records.is_empty() {
        return sample.fault.map_or(Ok(None), |it| Err(Fault { at: offset + it.at, ..it }));
    }
    let mut layout = sample.layout(titles, options);
    layout.preamble.splice(..0, start[..offset].iter().copied());
    Ok(Some(layout))
}

fn next_line(text: &[u8], from: usize) -> usize {
    let Some(end) = memchr::memchr2(b'\n', b'\r', &text[from..]) else { return text.len() };
    from + end + if text[from + end..].starts_with(b"\r\n") { 2 } else { 1 }
}

impl<'t> Sample<'t> {
    fn new(text: &'t [u8], is_whole: bool, dialect: Dialect, listed: &'t [String]) -> Self {
        let mut sample = Self { text, dialect, records: Vec::new(), fault: None, width: 0, listed };
        let (mut reader, mut follows_a_blank) = (Records::new(text, dialect), false);
        while sample.records.len() < SAMPLE_RECORDS {
            let (start, mut cells) = (reader.at, Vec::new());
            let outcome = reader.next(&mut cells);
            if !matches!(outcome, Ok(1..)) || (reader.at >= text.len() && !is_whole) {
                sample.fault = outcome.err();
                break;
            }
            let record = Record { start, end: reader.at.min(text.len()), cells, follows_a_blank };
            follows_a_blank = record.filled() == 0;
            sample.records.extend((!follows_a_blank).then_some(record));
        }
        // Titles may outnumber the rows of a short file, so the later half counts.
        let widths = sample.later().iter().map(|it| it.cells.len());
        let count = |width: &usize| widths.clone().filter(|other| other == width).count();
        sample.width = widths.clone().max_by_key(|width| (count(width), *width)).unwrap_or(0);
        sample
    }

    fn later(&self) -> &[Record] {
        &self.records[self.records.len() / 2..]
    }

    /// Whether the separator parts the first record of the table, or there are too many fields to tell.
    fn parts(&self, titles: usize) -> bool {
        let is_unread = self.fault.as_ref().is_some_and(|it| it.problem.contains("columns"));
        self.records.get(titles).map_or(is_unread, |first| first.cells.len() > 1)
    }

    /// The records that agree with the first, less those that do not; then the share of cells that
    /// are no words, in percent.
    fn fit(&self, titles: usize) -> (isize, u64) {
        let Some((first, rows)) = self.records[titles..].split_first() else { return (0, 0) };
        let agrees = |row: &&Record| {
            row.cells.len() == first.cells.len()
                || (row.used() <= first.cells.len() && first.used() <= row.cells.len())
                || self.has_row_names(first, row)
        };
        let agreeing = rows.iter().filter(agrees).count().cast_signed();
        let profiles = (0..first.cells.len().min(100)).map(|field| self.profile(field, rows));
        let (words, all) =
            profiles.fold((0, 1), |sum, it| (sum.0 + it.count(Kind::Word), sum.1 + it.filled()));
        (2 * agreeing - rows.len().cast_signed(), 100 - 100 * words / all)
    }

    /// Whether the supposed titles may be the first cells of a single column, whose later cells happen
    /// to hold the separator: no blank line sets them apart, and no numbers show a header below them.
    fn may_be_one_column(&self, titles: usize) -> bool {
        let is_cell = |record: &Record| record.cells.len() == 1;
        titles > 0
            && self.records[..titles].iter().all(is_cell)
            && !self.records[1..=titles].iter().any(|it| it.follows_a_blank)
            && !self.records[titles].has_quoted_names()
            && self.role(titles) == Role::Unclear
    }

    /// R's `write.table` parts fields with spaces unless it is told otherwise.
    fn starts_with_quoted_names(&self) -> bool {
        self.records.first().is_some_and(Record::has_quoted_names)
    }

    /// R's `write.table` starts each row with its name, and has no field for that in the header.
    fn has_row_names(&self, header: &Record, row: &Record) -> bool {
        row.cells.len() == header.cells.len() + 1
            && header.has_quoted_names()
            && row.cells[0].quoting != Quoting::Bare
            && (row.used() == row.cells.len()
                || number::integer(row.cells[0].of(self.text)).is_some())
    }

    fn profile(&self, field: usize, rows: &[Record]) -> Profile {
        let (mut profile, cells) =
            (Profile::default(), rows.iter().filter_map(|it| it.cells.get(field)));
        profile.add(self.text, (0, cells.copied()), self.listed, &mut Vec::new());
        profile
    }

    /// The records above the table. They are passed over only where a header is seen to follow.
    fn titles(&self, has_header: Option<bool>) -> usize {
        let filled = self.later().iter().map(Record::filled).max().unwrap_or(0);
        let is_full = |record: &Record| {
            // A data frame's index has no name.
            let named = record.filled() + usize::from(record.cells[0].is_empty());
            (record.cells.len().abs_diff(self.width) <= 1 && record.used() <= self.width)
                && 2 * named > filled
                && named >= filled.min(2)
                && record.cells.len() >= filled
        };
        let mut full =
            (0..self.records.len().min(MOST_TITLES)).filter(|&it| is_full(&self.records[it]));
        let Some(first) = full.next() else { return 0 };
        let are_captions = self.records[..first].iter().all(|it| it.filled() == 1);
        if has_header == Some(false) {
            return if are_captions { first } else { 0 };
        }
        // A title may have as many fields as the table, if a blank line parts it from the header.
        let is_apart = |&index: &usize| self.records[index].follows_a_blank;
        if let Some(header) = full.find(is_apart).filter(|&it| self.role(it) == Role::Header)
            && header + 1 < self.records.len()
            && !is_apart(&(header + 1))
            && self.records[..header].iter().all(|it| self.is_word(it.cells[0]))
            && header <= self.records.len() / 2
            && self.has_only_words(header)
        {
            return header;
        }
        let is_table_below = match self.role(first) {
            Role::Header | Role::NumberedHeader => true,
            Role::Unclear => {
                are_captions && self.records[first..].iter().all(|it| it.cells.len() > 1)
            }
            Role::Row => false,
        };
        if is_table_below { first } else { 0 }
    }

    fn is_word(&self, cell: Span) -> bool {
        let mut profile = Profile::default();
        profile.add(self.text, (0, [cell].into_iter()), self.listed, &mut Vec::new());
        profile.count(Kind::Word) + profile.count(Kind::Truth) > 0
    }

    fn has_only_words(&self, index: usize) -> bool {
        self.records[index].cells.iter().all(|&it| it.is_empty() || self.is_word(it))
    }

    fn role(&self, index: usize) -> Role {
        let (top, rows) = (&self.records[index], &self.records[index + 1..]);
        let (mut values, mut words, mut has_fractions) = (0, 0, false);
        for field in 0..top.cells.len() {
            let (own, below) =
                (self.profile(field, std::slice::from_ref(top)), self.profile(field, rows));
            let (kind, is_alone) = (kind_of(&below), below.filled() == 0);
            if own.filled() == 0 || kind == Kind::Word {
                words += usize::from(own.filled() > 0);
            } else if is_alone {
                let is_word = self.is_word(top.cells[field]);
                (values, words) = (values + usize::from(!is_word), words + usize::from(is_word));
            } else if own.count(kind) == 0 || is_a_letter_apart(&own, &below) {
                return Role::Header;
            } else {
                values += 1;
                has_fractions |= seen::FRACTION.into_iter().all(|it| !own.has(it))
                    && seen::FRACTION.into_iter().any(|it| below.has(it));
            }
        }
        let recurs = |&(field, cell): &(usize, &Span)| {
            let is_same = |row: &&Record| {
                row.cells.get(field).is_some_and(|it| it.of(self.text) == cell.of(self.text))
            };
            !cell.is_empty() && rows.iter().filter(is_same).count() > 1
        };
        match values {
            0 if 2 * top.cells.iter().enumerate().filter(recurs).count() > words => Role::Row,
            0 => Role::Unclear,
            _ if self.is_numbered(top, rows, has_fractions) => Role::NumberedHeader,
            _ => Role::Row,
        }
    }

    /// Whether a record's numbers rise in even steps from 0 or from a year, unlike the next one's.
    fn is_numbered(&self, top: &Record, rows: &[Record], is_above_fractions: bool) -> bool {
        let rises = |record: &Record| {
            let cells = record.cells.iter().filter(|&&it| !it.is_empty() && !self.is_word(it));
            let numbers: Vec<_> =
                cells.map(|it| number::integer(it.of(self.text))).collect::<Option<_>>()?;
            let (first, step) = (*numbers.first()?, numbers.get(1)?.checked_sub(numbers[0])?);
            let is_even = numbers.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(step));
            let is_telling = numbers.len() > 3 || is_above_fractions || top.cells[0].is_empty();
            let are_columns = (first, step) == (0, 1) && is_telling;
            let are_years = (1800..2200).contains(&first) && [1, 5, 10].contains(&step);
            (is_even && (are_columns || are_years)).then_some(())
        };
        rises(top).is_some() && rows.first().is_some_and(|next| rises(next).is_none())
    }

    fn layout(&self, titles: usize, options: &ReadOptions) -> Layout {
        let (top, rows) = (&self.records[titles], &self.records[titles + 1..]);
        let has_row_names = !rows.is_empty() && rows.iter().all(|row| self.has_row_names(top, row));
        let role = if has_row_names { Role::Header } else { self.role(titles) };
        let starts_at_x0 = top.cells[0].of(self.text) == b"x0";
        let earlier = options.earlier.header.filter(|_| role != Role::Header && !starts_at_x0);
        let has_header = options.header.or(earlier);
        let names = has_header.unwrap_or(role != Role::Row).then(|| {
            let name = |cell: &Span| {
                let mut name = Vec::new();
                cell.copy(self.text, &mut name);
                name
            };
            has_row_names
                .then(Vec::new)
                .into_iter()
                .chain(top.cells.iter().map(name))
                .collect::<Vec<_>>()
        });
        let may_be_a_row = match role {
            Role::Unclear => !rows.is_empty(),
            Role::Header => !self.has_only_words(titles),
            _ => role != Role::Row,
        };
        let width = names.as_ref().map_or(top.cells.len(), Vec::len);
        let ends_in_separators = !rows.is_empty() && rows.iter().all(|it| it.cells.len() > width);
        Layout {
            dialect: self.dialect,
            doubts_quotes: options.has_quotes.is_none(),
            preamble: self.text[..if names.is_some() { top.end } else { top.start }].into(),
            titles: if titles > 0 { records::lines(&self.text[..top.start]) } else { 0 },
            is_header_doubtful: has_header.is_none() && may_be_a_row,
            width,
            fewest: if names.is_some() && !has_row_names { top.used() } else { width },
            most: if ends_in_separators { self.width } else { width },
            names,
            keeps_blank_rows: options.keeps_blank_rows == Some(true),
        }
    }
}

/// A column of `true` and `false` may be called `y` or `t`.
fn is_a_letter_apart(top: &Profile, below: &Profile) -> bool {
    let letters = |profile: &Profile| (profile.truths[0] | profile.truths[1]) >> 6;
    letters(top) & !letters(below) != 0
}
