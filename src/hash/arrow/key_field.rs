//! One column's share of a packed key.
//!
//! A field is a byte for null if the column has any, and then the value. A string has a byte for its
//! length and is padded to the longest, so the device hashes and compares the string itself. One
//! that is too long for that is replaced by its number among the long ones. The strings of small
//! dictionaries are all numbered at the start.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::cells::{Cells, Column, type_name};
use super::nested::canonical_float;
use super::numbering::Numbering;
use crate::device::tiles::{host_index, saturate};
use crate::host_memory::ensure_room;
use crate::{Error, Result};

/// A UUID in text fits, with its length and a null byte, in ten words.
pub(super) const MAX_INLINE: usize = 38;
/// In place of the length.
const LONG: u8 = u8::MAX;
/// A string field of up to so many bytes is whole words, and is written in one move.
const SHORT: usize = 16;
/// One thread numbers dictionaries, which pays if they have so many rows for each entry.
const ROWS_PER_ENTRY: u64 = 32;

enum Form {
    Bytes,
    Float,
    String,
    Numbered(EntryNumbers),
}

/// For each table and each of its arrays, the number of each entry of the dictionary.
type EntryNumbers = Vec<Vec<Arc<[u32]>>>;

pub(super) struct Field {
    nullable: bool,
    form: Form,
    /// The bytes after the one for null.
    size: usize,
}

impl Field {
    /// For one key's column in each table. A column of nulls goes with any type.
    pub fn new(columns: &[&Column<'_>]) -> Result<Self> {
        let nullable = columns.iter().any(|column| column.has_nulls());
        let typed: Vec<_> = columns.iter().filter(|column| column.has_values()).collect();
        let Some(first) = typed.first() else {
            return Ok(Self { nullable, form: Form::Bytes, size: 0 });
        };
        if let Some(other) = typed.iter().find(|it| it.logical_type() != first.logical_type()) {
            let [a, b] = [first, other]
                .map(|it| (it.table.describe(it.number), type_name(&it.logical_type())));
            return Err(Error::Data(format!(
                "the keys differ in type: {} is {}, but {} is {}",
                a.0, a.1, b.0, b.1
            )));
        }
        if let Some(size) = first.size() {
            let form = if first.logical_type().is_floating() { Form::Float } else { Form::Bytes };
            return Ok(Self { nullable, form, size });
        }
        if let Some(numbers) = number_dictionaries(columns)? {
            return Ok(Self { nullable, form: Form::Numbered(numbers), size: 4 });
        }
        let room = |len: u64| if len <= MAX_INLINE as u64 { len } else { size_of::<u64>() as u64 };
        let arrays = typed.par_iter().flat_map(|column| &column.arrays);
        let longest = arrays.map(|cells| cells.greatest(room)).max().unwrap_or(0);
        let size = 1 + host_index(longest);
        let size = if size <= SHORT { size.next_multiple_of(4) } else { size };
        Ok(Self { nullable, form: Form::String, size })
    }

    /// Fills the start of each of `outs`, which are zeroed, from some rows of an `array`. Nulls of
    /// different `side`s differ.
    pub fn write<'a, 'o>(
        &self,
        (cells, rows): (&'a Cells, Range<usize>),
        (side, array): (u8, usize),
        long: &Numbering<'a>,
        outs: impl Iterator<Item = &'o mut [u8]>,
    ) {
        let skipped = usize::from(self.nullable);
        macro_rules! each {
            (|$cell:ident, $out:ident| $value:expr) => {
                cells.zip(
                    rows,
                    outs,
                    #[inline(always)]
                    |cell, out| {
                        let Some($cell) = cell else { return out[0] = 1 + side };
                        let $out = &mut out[skipped..];
                        $value
                    },
                )
            };
        }
        macro_rules! short {
            ($size:literal) => {
                cells.zip_heads(
                    rows,
                    outs,
                    #[inline(always)]
                    |cell, head, out| match cell {
                        Some(cell) if cell.len() < $size => {
                            let field = (head << 8 | cell.len() as u128) & MASKS[cell.len()];
                            out[skipped..][..$size].copy_from_slice(&field.to_le_bytes()[..$size]);
                        }
                        Some(cell) => write_string(cell, long, &mut out[skipped..]),
                        None => out[0] = 1 + side,
                    },
                )
            };
        }
        match (&self.form, self.size) {
            (Form::Bytes, 4) => each!(|cell, out| out[..4].copy_from_slice(&cell[..4])),
            (Form::Bytes, 8) => each!(|cell, out| out[..8].copy_from_slice(&cell[..8])),
            (Form::Bytes, _) => each!(|cell, out| copy(cell, out)),
            (Form::Float, size) => each!(|cell, out| copy(&canonical_float(cell)[..size], out)),
            (Form::String, 4) => short!(4),
            (Form::String, 8) => short!(8),
            (Form::String, 12) => short!(12),
            (Form::String, 16) => short!(16),
            (Form::String, _) => each!(|cell, out| write_string(cell, long, out)),
            (Form::Numbered(numbers), _) => {
                let numbers = &numbers[usize::from(side)][array];
                for (row, out) in rows.zip(outs) {
                    match cells.place(row) {
                        Some(at) => out[skipped..][..4].copy_from_slice(&numbers[at].to_le_bytes()),
                        None => out[0] = 1 + side,
                    }
                }
            }
        }
    }

    /// The same for one row.
    #[inline(always)]
    pub fn write_one<'a>(
        &self,
        (cells, row): (&'a Cells, usize),
        (side, array): (u8, usize),
        long: &Numbering<'a>,
        out: &mut [u8],
    ) {
        let Some(at) = cells.place(row) else { return out[0] = 1 + side };
        let Some(cell) = cells.stored(at) else { return out[0] = 1 + side };
        let out = &mut out[usize::from(self.nullable)..];
        match &self.form {
            Form::Bytes => copy(cell, out),
            Form::Float => copy(&canonical_float(cell)[..self.size], out),
            Form::String => write_string(cell, long, out),
            Form::Numbered(it) => copy(&it[usize::from(side)][array][at].to_le_bytes(), out),
        }
    }

    /// Whether it is just the bytes of a cell.
    pub fn is_plain(&self) -> bool {
        !self.nullable && matches!(self.form, Form::Bytes)
    }

    pub fn bytes(&self) -> usize {
        usize::from(self.nullable) + self.size
    }
}

/// For each length of a short string, the bits that it and that length take.
const MASKS: [u128; SHORT] = {
    let (mut masks, mut len) = ([0; SHORT], 0);
    while len < SHORT {
        masks[len] = u128::MAX >> (8 * (SHORT - 1 - len));
        len += 1;
    }
    masks
};

#[inline(always)]
fn write_string<'a>(cell: &'a [u8], long: &Numbering<'a>, out: &mut [u8]) {
    match u8::try_from(cell.len()) {
        Ok(len) if cell.len() <= MAX_INLINE => {
            out[0] = len;
            copy(cell, &mut out[1..]);
        }
        _ => {
            out[0] = LONG;
            copy(&long.number(cell).to_le_bytes(), &mut out[1..]);
        }
    }
}

/// `None` unless all arrays are dictionaries and those are small.
fn number_dictionaries(columns: &[&Column<'_>]) -> Result<Option<EntryNumbers>> {
    let arrays = || columns.iter().flat_map(|it| &it.arrays);
    let Some(mut all) = arrays().map(Cells::dictionary).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    all.dedup();
    let entries = all.iter().map(|it| it.entries as u64).sum::<u64>();
    let rows = columns.iter().map(|it| it.table.len()).sum::<u64>();
    if entries > (rows / ROWS_PER_ENTRY).min(u32::MAX.into()) {
        return Ok(None);
    }
    ensure_room(entries * 64, "categories")?;
    let (mut numbers, mut last) = (foldhash::HashMap::default(), (None, Arc::<[u32]>::default()));
    let mut tables = Vec::new();
    for column in columns {
        let lists = tables.push_mut(Vec::new());
        for cells in &column.arrays {
            if let own @ Some(dictionary) = cells.dictionary()
                && own != last.0
            {
                let number = |entry| {
                    let next = saturate(numbers.len() as u64);
                    *numbers.entry(cells.stored(entry)).or_insert(next)
                };
                last = (own, (0..dictionary.entries).map(number).collect());
            }
            lists.push(last.1.clone());
        }
    }
    Ok(Some(tables))
}

/// To the start of `out`. Most keys are short enough for two moves that overlap, with no call.
#[inline(always)]
fn copy(bytes: &[u8], out: &mut [u8]) {
    #[inline(always)]
    fn ends<const SIZE: usize>(bytes: &[u8], out: &mut [u8]) {
        for start in [0, bytes.len() - SIZE] {
            out[start..][..SIZE].copy_from_slice(&bytes[start..][..SIZE]);
        }
    }
    let out = &mut out[..bytes.len()];
    match bytes.len() {
        8..=16 => ends::<8>(bytes, out),
        4..8 => ends::<4>(bytes, out),
        2..4 => ends::<2>(bytes, out),
        1 => out[0] = bytes[0],
        _ => out.copy_from_slice(bytes),
    }
}
