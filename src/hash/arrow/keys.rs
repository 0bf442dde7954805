//! Packs key columns into rows of words that are equal exactly when the keys are.
//!
//! A field is a byte for null if the column has any, and then the value. A string has a byte for its
//! length and is padded to the longest, so the device hashes and compares the string itself. One
//! that is too long for that is replaced by its number among the long ones.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Mutex, OnceLock};

use foldhash::fast::RandomState;
use rayon::prelude::*;

use super::cells::{self, Column, type_name};
use super::nested::canonical_float;
use crate::device::raw_column::RawColumn;
use crate::device::tiles::{halves, host_index, narrow};
use crate::hash::group::Numbers;
use crate::host_memory::ensure_room;
use crate::primitives::host;
use crate::threads::Threads;
use crate::{Error, Result};

/// A UUID in text fits, with its length and a null byte, in ten words.
const MAX_INLINE: usize = 38;
/// A key of more words is replaced by its number too. A device would gain nothing on it, and a
/// software driver would end the loops over its words early.
const MAX_WIDTH: u32 = 64;
/// In place of the length.
const LONG: u8 = u8::MAX;

/// Numbers long strings as they come, on all threads.
struct Numbering<'a> {
    hasher: RandomState,
    shards: Vec<Mutex<HashMap<&'a [u8], u64, RandomState>>>,
    /// Once the host has no room for more strings, the numbers mean nothing.
    refusal: OnceLock<Error>,
}

impl<'a> Numbering<'a> {
    const SHARDS: u64 = 256;

    fn new() -> Self {
        Self {
            hasher: RandomState::default(),
            shards: (0..Self::SHARDS).map(|_| Mutex::default()).collect(),
            refusal: OnceLock::new(),
        }
    }

    fn number(&self, string: &'a [u8]) -> u64 {
        let shard = self.hasher.hash_one(string) % Self::SHARDS;
        let mut numbers =
            self.shards[host_index(shard)].lock().unwrap_or_else(|it| it.into_inner());
        if numbers.len() == numbers.capacity() {
            // A map that doubles takes up to three entries for each that it has.
            let growth = (3 * numbers.len() * size_of::<(&[u8], u64)>()) as u64;
            if self.refusal.get().is_some() {
                return 0;
            }
            if let Err(error) = ensure_room(growth, "long keys") {
                _ = self.refusal.set(error);
                return 0;
            }
        }
        let next = numbers.len() as u64 * Self::SHARDS + shard;
        *numbers.entry(string).or_insert(next)
    }

    fn finish(self) -> Result<()> {
        self.refusal.into_inner().map_or(Ok(()), Err)
    }
}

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
        let room = |string: &[u8]| {
            if string.len() <= MAX_INLINE { string.len() } else { size_of::<u64>() }
        };
        let longest = typed.par_iter().flat_map(|column| column.values()).map(room).max();
        Ok(Self { nullable, form: Form::String, size: 1 + longest.unwrap_or(0) })
    }

    /// Fills `out`, which is zeroed. Nulls of different `side`s differ.
    #[inline]
    fn write<'a>(&self, cell: Option<&'a [u8]>, side: u8, long: &Numbering<'a>, out: &mut [u8]) {
        let Some(cell) = cell else { return out[0] = 1 + side };
        let out = &mut out[usize::from(self.nullable)..][..self.size];
        match self.form {
            Form::Bytes => out.copy_from_slice(cell),
            Form::Float => out.copy_from_slice(&canonical_float(cell)[..cell.len()]),
            Form::String => {
                let number;
                let (mark, bytes) = match u8::try_from(cell.len()) {
                    Ok(len) if cell.len() <= MAX_INLINE => (len, cell),
                    _ => {
                        number = long.number(cell).to_le_bytes();
                        (LONG, &number[..])
                    }
                };
                out[0] = mark;
                out[1..=bytes.len()].copy_from_slice(bytes);
            }
        }
    }

    fn bytes(&self) -> usize {
        usize::from(self.nullable) + self.size
    }
}

/// The keys of each table, from as many columns in each. A null equals only one of the same table.
pub(super) fn pack<'c, const TABLES: usize>(
    tables: [&'c [Column<'_>]; TABLES],
    threads: &Threads,
) -> Result<[RawColumn<'c>; TABLES]> {
    let field = |key: usize| Field::new(&tables.map(|columns| &columns[key]));
    let fields: Vec<_> = threads.run(|| (0..tables[0].len()).map(field).collect::<Result<_>>())?;
    let width = narrow(
        "words in a key",
        fields.iter().map(Field::bytes).sum::<usize>().div_ceil(4).max(1),
    )?;
    let is_plain = matches!(fields[..], [Field { nullable: false, form: Form::Bytes, .. }]);
    let (long, mut packed) = (Numbering::new(), [(); TABLES].map(|()| RawColumn::empty(width)));
    for ((columns, side), packed) in tables.into_iter().zip(0..).zip(&mut packed) {
        let write = |array: usize, row: usize, out: &mut [u32]| {
            let (out, mut at) = (bytemuck::cast_slice_mut(out), 0);
            for (field, column) in fields.iter().zip(columns) {
                field.write(column.arrays[array].get(row), side, &long, &mut out[at..]);
                at += field.bytes();
            }
        };
        *packed = match columns[0].borrow().filter(|words| is_plain && words.width() == width) {
            Some(words) => words,
            None => cells::generate(columns[0].table, width, threads, write)?,
        };
    }
    long.finish()?;
    if width <= MAX_WIDTH {
        return Ok(packed);
    }
    let (numbering, mut numbered) = (Numbering::new(), [(); TABLES].map(|()| RawColumn::empty(2)));
    for (numbered, packed) in numbered.iter_mut().zip(&packed) {
        let keys = Numbers::of(packed);
        let write = |row, out: &mut [u32]| {
            out.copy_from_slice(&halves(numbering.number(bytemuck::cast_slice(keys.row(row)))))
        };
        *numbered = host::generate(keys.len(), 2, threads, write)?;
    }
    numbering.finish().map(|()| numbered)
}
