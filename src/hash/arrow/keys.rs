//! Packs key columns into rows of words that are equal exactly when the keys are.
//!
//! A field is a byte for null if the column has any, and then the value. A string has a byte for its
//! length and is padded to the longest, so the device hashes and compares the string itself. One
//! that is too long for that is replaced by its number among the long ones.

use std::ops::Range;

use rayon::prelude::*;

use super::cells::{self, Cells, Column, type_name};
use super::nested::canonical_float;
use super::numbering::Numbering;
use crate::device::raw_column::RawColumn;
use crate::device::tiles::{halves, host_index, narrow};
use crate::hash::group::{Keys, Numbers};
use crate::primitives::host;
use crate::threads::Threads;
use crate::{Error, Result, Rows};

/// A UUID in text fits, with its length and a null byte, in ten words.
const MAX_INLINE: usize = 38;
/// A key of more words is replaced by its number too. A device would gain nothing on it, and a
/// software driver would end the loops over its words early.
const MAX_WIDTH: u32 = 64;
/// In place of the length.
const LONG: u8 = u8::MAX;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Bytes,
    Float,
    String,
}

struct Field {
    nullable: bool,
    form: Form,
    /// The bytes after the one for null.
    size: usize,
}

impl Field {
    /// For one key's column in each table. A column of nulls goes with any type.
    fn new(columns: &[&Column<'_>]) -> Result<Self> {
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
        let room = |len: u64| if len <= MAX_INLINE as u64 { len } else { size_of::<u64>() as u64 };
        let arrays = typed.par_iter().flat_map(|column| &column.arrays);
        let longest = arrays.map(|cells| cells.greatest(room)).max().unwrap_or(0);
        Ok(Self { nullable, form: Form::String, size: 1 + host_index(longest) })
    }

    /// Fills the start of each of `outs`, which are zeroed. Nulls of different `side`s differ.
    fn write<'a, 'o>(
        &self,
        (cells, rows): (&'a Cells, Range<usize>),
        side: u8,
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
        match (self.form, self.size) {
            (Form::Bytes, 4) => each!(|cell, out| out[..4].copy_from_slice(&cell[..4])),
            (Form::Bytes, 8) => each!(|cell, out| out[..8].copy_from_slice(&cell[..8])),
            (Form::Bytes, _) => each!(|cell, out| copy(cell, out)),
            (Form::Float, size) => each!(|cell, out| copy(&canonical_float(cell)[..size], out)),
            (Form::String, _) => each!(|cell, out| match u8::try_from(cell.len()) {
                Ok(len) if cell.len() <= MAX_INLINE => {
                    out[0] = len;
                    copy(cell, &mut out[1..]);
                }
                _ => {
                    out[0] = LONG;
                    copy(&long.number(cell).to_le_bytes(), &mut out[1..]);
                }
            }),
        }
    }

    fn bytes(&self) -> usize {
        usize::from(self.nullable) + self.size
    }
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

/// The keys of some tables, from as many columns in each. A null equals only one of the same table.
pub(super) struct Packer<'c, const TABLES: usize> {
    tables: [&'c [Column<'c>]; TABLES],
    fields: Vec<Field>,
    width: u32,
    long: Numbering<'c>,
}

impl<'c, const TABLES: usize> Packer<'c, TABLES> {
    pub fn new(tables: [&'c [Column<'c>]; TABLES], threads: &Threads) -> Result<Self> {
        let field = |key: usize| Field::new(&tables.map(|columns| &columns[key]));
        let fields: Vec<_> =
            threads.run(|| (0..tables[0].len()).map(field).collect::<Result<_>>())?;
        let words = fields.iter().map(Field::bytes).sum::<usize>().div_ceil(4).max(1);
        Ok(Self { tables, fields, width: narrow("words in a key", words)?, long: Numbering::new() })
    }

    /// Whether a key is just the bytes of a cell.
    fn is_plain(&self) -> bool {
        let bytes = 4 * self.width as usize;
        matches!(self.fields[..], [Field { nullable: false, form: Form::Bytes, size }] if size == bytes)
    }

    /// Fills `out`, which is zeroed, from some rows of an array of one table.
    fn write(&self, side: u8, array: usize, rows: Range<usize>, out: &mut [u32]) {
        let (out, mut at): (&mut [u8], _) = (bytemuck::cast_slice_mut(out), 0);
        for (field, column) in self.fields.iter().zip(self.tables[usize::from(side)]) {
            let outs = out.chunks_exact_mut(4 * self.width as usize).map(|key| &mut key[at..]);
            field.write((&column.arrays[array], rows.clone()), side, &self.long, outs);
            at += field.bytes();
        }
    }

    /// The keys of all rows of each table.
    pub fn whole(&self, threads: &Threads) -> Result<[RawColumn<'c>; TABLES]> {
        let mut packed = [(); TABLES].map(|()| RawColumn::empty(self.width));
        for ((columns, side), packed) in self.tables.into_iter().zip(0..).zip(&mut packed) {
            let write = |array, rows, out: &mut [u32]| self.write(side, array, rows, out);
            *packed = match columns[0].borrow().filter(|_| self.is_plain()) {
                Some(words) => words,
                None => cells::generate_runs(columns[0].table, self.width, threads, &write)?,
            };
        }
        if self.width <= MAX_WIDTH {
            return Ok(packed);
        }
        let mut numbered = [(); TABLES].map(|()| RawColumn::empty(2));
        let numbering = Numbering::new();
        for (numbered, packed) in numbered.iter_mut().zip(&packed) {
            let keys = Numbers::of(packed);
            let write = |row, out: &mut [u32]| {
                out.copy_from_slice(&halves(numbering.number(bytemuck::cast_slice(keys.row(row)))))
            };
            *numbered = host::generate(keys.len(), 2, threads, write)?;
        }
        numbering.finish().map(|()| numbered)
    }

    /// Fails if the host had no room for the long strings. No key that was packed then means anything.
    pub fn finish(self) -> Result<()> {
        self.long.finish()
    }
}

impl Keys for Packer<'_, 1> {
    fn width(&self) -> u32 {
        self.width
    }

    fn starts(&self) -> &[u64] {
        &self.tables[0][0].table.starts
    }

    fn rows<'a>(&'a self, array: usize, rows: Range<usize>, room: &'a mut Vec<u32>) -> &'a [u32] {
        let own = self.tables[0][0].arrays[array].words(rows.clone());
        own.filter(|_| self.is_plain()).unwrap_or_else(|| {
            room.clear();
            room.resize(rows.len() * self.width as usize, 0);
            self.write(0, array, rows, room);
            room
        })
    }
}

/// A bound on the bytes of a packed key of these `columns`.
pub(super) fn most_bytes(rows: Rows<'_>, columns: &[usize]) -> u64 {
    let schema = rows.schema();
    let size = |column: usize| {
        schema.as_ref().map_or(Some(8), |it| it.field(column).data_type().primitive_width())
    };
    columns.iter().map(|&it| 1 + size(it).unwrap_or(1 + MAX_INLINE) as u64).sum()
}

/// What [`Packer::whole`] gives.
pub(super) fn pack<'c, const TABLES: usize>(
    tables: [&'c [Column<'_>]; TABLES],
    threads: &Threads,
) -> Result<[RawColumn<'c>; TABLES]> {
    let packer = Packer::new(tables, threads)?;
    let packed = packer.whole(threads)?;
    packer.finish().map(|()| packed)
}
