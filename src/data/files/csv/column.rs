//! What a column is, decided from its profile, the file's other columns and the caller's options.

use arrow_schema::{DataType, TimeUnit};

use super::profile::{Kind, Profile, Votes, seen};
use crate::data::markers::{self, Marker};
use crate::data::{DateOrder, DecimalMark, ReadOptions};

/// How cells become an array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reading {
    Integers,
    Floats,
    Truths,
    Dates,
    Timestamps {
        in_utc: bool,
    },
    Times,
    /// As they are spelled, with the markers that the column has for missing values left out.
    Texts,
    /// With every marker kept, but for one that its lack of quotes sets apart from the words.
    Spellings,
    /// As `Texts`, but with each spelling of true and of false kept.
    Cells,
    /// Every cell as it is spelled. Only empty ones and those that the caller has listed are missing.
    Verbatim,
}

impl Reading {
    pub fn data_type(self) -> DataType {
        match self {
            Self::Integers => DataType::Int64,
            Self::Floats => DataType::Float64,
            Self::Truths => DataType::Boolean,
            Self::Dates => DataType::Date32,
            Self::Timestamps { in_utc } => {
                DataType::Timestamp(TimeUnit::Microsecond, in_utc.then(|| "+00:00".into()))
            }
            Self::Times => DataType::Time64(TimeUnit::Microsecond),
            Self::Texts | Self::Spellings | Self::Cells | Self::Verbatim => DataType::LargeUtf8,
        }
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Texts | Self::Spellings | Self::Cells | Self::Verbatim)
    }
}

/// Which markers stand for a missing value where a column is read as text.
#[derive(Clone, Copy, Debug)]
pub(super) enum Gaps {
    /// All, in any letter case, since the column holds no words.
    All,
    /// A bit for each marker where it has no quotes, and where it has.
    Some { bare: u16, quoted: u16 },
}

#[derive(Debug)]
pub(super) struct Column {
    pub name: String,
    /// Its index in a record.
    pub field: usize,
    pub profile: Profile,
    /// What nearly all its cells are.
    pub kind: Kind,
    /// `None` if nothing settles it.
    pub mark: Option<DecimalMark>,
    pub order: Option<DateOrder>,
    pub gaps: Gaps,
}

/// What the columns that hold no words say about the program that wrote the file.
#[derive(Default)]
struct Habits {
    marks: Votes,
    orders: Votes,
    markers: u16,
}

/// Takes each column's field, name and profile.
pub(super) fn decide(
    columns: Vec<(usize, String, Profile)>,
    separator: u8,
    options: &ReadOptions,
) -> Vec<Column> {
    let mut habits = Habits::default();
    for (_, _, profile) in columns.iter().filter(|it| kind_of(&it.2) != Kind::Word) {
        habits.marks.merge(profile.marks);
        habits.orders.merge(profile.orders);
        habits.markers |= if profile.filled() > 0 { profile.markers } else { 0 };
    }
    let decide = |(field, name, profile): (usize, String, Profile)| {
        // `1.234` is an ordinary number, unless the file looks as if commas were its marks.
        let is_ordinary = !profile.has(seen::EITHER_COMMA) && separator != b';';
        let mark = settle(DecimalMark::BOTH, profile.marks, habits.marks);
        let mark = mark.or(options.earlier.decimal).or(is_ordinary.then_some(DecimalMark::Point));
        let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
        let order = options.date_order.or(settle(orders, profile.orders, habits.orders));
        let order = order.or(options.earlier.date_order);
        let (kind, mark) = (kind_of(&profile), options.decimal.or(mark));
        let gaps = gaps(&profile, habits.markers, options.missing.is_some());
        Column { name, field, profile, kind, mark, order, gaps }
    };
    columns.into_iter().map(decide).collect()
}

/// The decimal mark and the date order of all columns that depend on them, if those agree.
///
/// Points alone are no convention, so that a plain file gives the same model as any other container.
pub(super) fn settled_forms(columns: &[Column]) -> (Option<DecimalMark>, Option<DateOrder>) {
    fn shared<T: PartialEq>(mut forms: impl Iterator<Item = T>) -> Option<T> {
        forms.next().filter(|first| forms.all(|it| it == *first))
    }
    let of_kind = |kind| columns.iter().filter(move |it| it.kind == kind);
    let numbers = of_kind(Kind::Number).filter(|it| it.profile.marks.matter());
    let dates = of_kind(Kind::Date).filter(|it| it.profile.orders.matter());
    let has_commas =
        |it: &Column| it.mark == Some(DecimalMark::Comma) || it.profile.has(seen::EITHER_COMMA);
    let mark = shared(numbers.clone().filter_map(|it| it.mark));
    (mark.filter(|_| numbers.clone().any(has_commas)), shared(dates.filter_map(|it| it.order)))
}

/// A few stray words leave a column its kind, so that they are reported instead of quietly turning
/// every number into a category.
pub(super) fn kind_of(profile: &Profile) -> Kind {
    let kind = profile.commonest();
    let (count, strays) = (profile.count(kind), profile.filled() - profile.count(kind));
    let holds = match kind {
        // A column of nothing but `F` may well have `M` another time.
        Kind::Truth if profile.truths.contains(&0) => strays == 0 && is_true_and_false(profile),
        Kind::Truth => strays == 0 && !has_letter_codes(profile),
        // `007` beside `7`.
        Kind::Number if profile.has(seen::PADDING) && profile.lengths.count_ones() > 1 => false,
        _ => count >= 4 * strays || (strays == 1 && count == 3),
    };
    if holds { kind } else { Kind::Word }
}

/// The name for a column that has none, unless it is empty.
pub(super) fn stand_in(field: usize, profile: &Profile) -> Option<String> {
    (profile.filled() > 0 || profile.markers != 0).then(|| format!("unnamed_{field}"))
}

/// Whether it holds only integers, as a data frame's index does unless it has been given other labels.
pub(super) fn may_number_rows(profile: &Profile) -> bool {
    profile.count(Kind::Number) == profile.filled()
        && !seen::FRACTION.into_iter().any(|it| profile.has(it))
}

/// Single letters are truths only as one pair, `T` and `F` or `Y` and `N`. Any more are codes.
fn has_letter_codes(profile: &Profile) -> bool {
    let all = profile.truths[0] | profile.truths[1];
    let is_one_pair = [markers::T_OR_F, markers::Y_OR_N].into_iter().any(|pair| all & !pair == 0)
        && profile.truths.iter().all(|spellings| spellings.count_ones() == 1);
    all & (markers::T_OR_F | markers::Y_OR_N) != 0 && !is_one_pair
}

fn is_true_and_false(profile: &Profile) -> bool {
    profile.truths.iter().all(|spellings| spellings >> 3 == 0)
}

/// By the column's own cells, or else by the file's if those agree.
fn settle<T: Copy>(forms: [T; 2], own: Votes, file: Votes) -> Option<T> {
    match (own.only, file.only) {
        ([0, 0], _) if own.either == 0 => Some(forms[0]),
        ([0, 0], [0, 0] | [(1..), (1..)]) => None,
        ([0, 0], [first, second]) | ([first, second], _) => {
            Some(forms[usize::from(second > first)])
        }
    }
}

fn gaps(profile: &Profile, among_numbers: u16, are_listed: bool) -> Gaps {
    let words = profile.count(Kind::Word) + profile.count(Kind::Truth);
    if profile.filled() > 0 && (words == 0 || kind_of(profile) != Kind::Word) {
        return Gaps::All;
    }
    let is_gap = |marker: &Marker| {
        let may_be_a_code = *marker == Marker::NA && profile.has(seen::CODE);
        !marker.may_be_a_name() || (among_numbers & marker.bit() != 0 && !may_be_a_code)
    };
    let usual = Marker::all().filter(is_gap).map(Marker::bit).sum();
    match words > 0 && !profile.has(seen::BARE_WORD) {
        _ if are_listed => Gaps::Some { bare: 0, quoted: 0 },
        // R quotes every word, and leaves a missing one bare.
        true => Gaps::Some { bare: u16::MAX, quoted: usual },
        false => Gaps::Some { bare: usual, quoted: usual },
    }
}

impl Column {
    /// Unless a job asks for another.
    pub fn reading(&self) -> Reading {
        if self.kind == Kind::Word { Reading::Texts } else { self.as_quantities() }
    }

    pub fn as_quantities(&self) -> Reading {
        match self.profile.commonest() {
            Kind::Date if self.profile.has(seen::CLOCK) => {
                Reading::Timestamps { in_utc: self.profile.has(seen::ZONE) }
            }
            Kind::Date => Reading::Dates,
            Kind::Time => Reading::Times,
            Kind::Truth => Reading::Truths,
            Kind::Number | Kind::Word => Reading::Floats,
        }
    }

    /// The reading for cells that a job copies, and tells apart by what it copies.
    pub fn for_copying(&self, keeps_spelling: bool) -> Reading {
        let (profile, by_value) = (&self.profile, self.by_value());
        let has_spaces = profile.has(seen::SPACES);
        let text = if self.mixes_truths() { Reading::Cells } else { Reading::Texts };
        match by_value {
            _ if keeps_spelling && (profile.markers != 0 || has_spaces) => Reading::Verbatim,
            Reading::Integers | Reading::Dates if keeps_spelling => {
                // Among integers, what looks like a fraction is a group of thousands.
                let mut signs = seen::FRACTION.into_iter().chain([seen::OWN_SPELLING]);
                if signs.any(|it| profile.has(it)) { Reading::Verbatim } else { by_value }
            }
            Reading::Texts => text,
            _ if keeps_spelling => Reading::Verbatim,
            Reading::Truths if !is_true_and_false(profile) => text,
            _ if has_spaces || profile.has(seen::NUANCE) => text,
            _ => by_value,
        }
    }

    /// The reading that tells apart all values that a person would, however they are spelled.
    pub fn by_value(&self) -> Reading {
        let profile = &self.profile;
        let is_pure = profile.filled() > 0 && profile.count(self.kind) == profile.filled();
        match (self.kind, self.mark, self.order) {
            _ if !is_pure || profile.has(seen::LOSS) || profile.has(seen::PADDING) => {
                Reading::Texts
            }
            (Kind::Number, Some(mark), _) if profile.marks.only[1 - mark as usize] == 0 => {
                match profile.has(seen::FRACTION[mark as usize]) {
                    false => Reading::Integers,
                    true if profile.has(seen::LONG_INTEGER) => Reading::Texts,
                    true if profile.has_telling_zeros() => Reading::Texts,
                    true => Reading::Floats,
                }
            }
            (Kind::Date, _, Some(order))
                if profile.orders.only[1 - order as usize] == 0
                    && !profile.has(seen::ZONE | seen::NO_ZONE) =>
            {
                self.as_quantities()
            }
            (Kind::Truth, ..) if is_true_and_false(profile) || self.mixes_truths() => {
                Reading::Truths
            }
            (Kind::Time, ..) => Reading::Times,
            _ => Reading::Texts,
        }
    }

    /// Whether it spells true, or false, in several ways.
    pub fn mixes_truths(&self) -> bool {
        self.kind == Kind::Truth && self.profile.truths.iter().any(|it| it.count_ones() > 1)
    }
}
