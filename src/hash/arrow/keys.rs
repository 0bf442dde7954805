//! Packs key columns into rows of words that are equal exactly when the keys are.

use std::ops::Range;

use super::cells::{self, Column};
use super::key_field::{Field, MAX_INLINE};
use super::numbering::Numbering;
use crate::device::raw_column::RawColumn;
use crate::device::tiles::{halves, host_index, narrow};
use crate::hash::group::{Keys, Numbers};
use crate::primitives::host;
use crate::threads::Threads;
use crate::{Result, Rows};

/// A key of more words is replaced by its number too. A device would gain nothing on it, and a
/// software driver would end the loops over its words early.
const MAX_WIDTH: u32 = 64;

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
        matches!(&self.fields[..], [field] if field.is_plain() && field.bytes() == bytes)
    }

    /// Fills `out`, which is zeroed, from some rows of an array of one table.
    fn write(&self, side: u8, array: usize, rows: Range<usize>, out: &mut [u32]) {
        let (out, mut at): (&mut [u8], _) = (bytemuck::cast_slice_mut(out), 0);
        for (field, column) in self.fields.iter().zip(self.tables[usize::from(side)]) {
            let outs = out.chunks_exact_mut(4 * self.width as usize).map(|key| &mut key[at..]);
            field.write((&column.arrays[array], rows.clone()), (side, array), &self.long, outs);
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
        numbering.check().map(|()| numbered)
    }

    /// Makes the words of one table's keys.
    pub fn maker(&self, side: u8) -> impl Fn(u64, &mut [u32]) + Sync {
        let (starts, width) =
            (&self.tables[usize::from(side)][0].table.starts, self.width as usize);
        move |mut first, mut out| {
            // The words may start and end within a key, which is then packed apart.
            while !out.is_empty() {
                let (array, row) = host::locate(starts, first / width as u64);
                let skipped = host_index(first % width as u64);
                let rows =
                    (out.len() / width).min(host_index(starts[array + 1] - starts[array]) - row);
                let len = if skipped == 0 && rows > 0 {
                    rows * width
                } else {
                    out.len().min(width - skipped)
                };
                let own = out.split_off_mut(..len).unwrap_or_default();
                if len >= width {
                    own.fill(0);
                    self.write(side, array, row..row + rows, own);
                } else {
                    let mut key = [0; MAX_WIDTH as usize];
                    self.write(side, array, row..row + 1, &mut key[..width]);
                    own.copy_from_slice(&key[skipped..][..len]);
                }
                first += len as u64;
            }
        }
    }

    /// The same as [`Self::whole`], but where that is possible the keys are packed by their `makers`, as they are read.
    pub fn streamed<'m>(
        &self,
        makers: &'m [impl Fn(u64, &mut [u32]) + Sync; TABLES],
        threads: &Threads,
    ) -> Result<[RawColumn<'m>; TABLES]>
    where
        'c: 'm,
    {
        if self.width > MAX_WIDTH {
            return self.whole(threads);
        }
        Ok(std::array::from_fn(|side| {
            let column = &self.tables[side][0];
            let own = column.borrow().filter(|_| self.is_plain());
            own.unwrap_or_else(|| RawColumn::made(&makers[side], column.table.len(), self.width))
        }))
    }

    /// The keys of one table, for packing as they are needed.
    pub fn side(&self, side: u8) -> Side<'_, 'c, TABLES> {
        Side { packer: self, side, columns: self.tables[usize::from(side)] }
    }

    /// Fails if the host had no room for the long strings. No key that was packed then means anything.
    pub fn check(&self) -> Result<()> {
        self.long.check()
    }
}

pub(super) struct Side<'p, 'c, const TABLES: usize> {
    packer: &'p Packer<'c, TABLES>,
    side: u8,
    columns: &'c [Column<'c>],
}

impl<const TABLES: usize> Keys for Side<'_, '_, TABLES> {
    fn width(&self) -> u32 {
        self.packer.width
    }

    fn starts(&self) -> &[u64] {
        &self.columns[0].table.starts
    }

    fn rows<'a>(&'a self, array: usize, rows: Range<usize>, room: &'a mut Vec<u32>) -> &'a [u32] {
        let own = self.columns[0].arrays[array].words(rows.clone());
        own.filter(|_| self.packer.is_plain()).unwrap_or_else(|| {
            room.clear();
            room.resize(rows.len() * self.width() as usize, 0);
            self.packer.write(self.side, array, rows, room);
            room
        })
    }

    fn pick(&self, rows: &[(usize, usize)], out: &mut Vec<u32>) {
        out.clear();
        out.resize(rows.len() * self.width() as usize, 0);
        let (out, mut at): (&mut [u8], _) = (bytemuck::cast_slice_mut(out), 0);
        for (field, column) in self.packer.fields.iter().zip(self.columns) {
            // A loop that does nothing else has many rows on their way at once.
            let cells =
                rows.iter().filter_map(|&(array, row)| column.arrays[array].get(row)?.first());
            cells.for_each(host::prefetch);
            for (&(array, row), key) in
                rows.iter().zip(out.chunks_exact_mut(4 * self.width() as usize))
            {
                let (cell, long) = ((&column.arrays[array], row), &self.packer.long);
                field.write_one(cell, (self.side, array), long, &mut key[at..]);
            }
            at += field.bytes();
        }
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
    packer.check().map(|()| packed)
}
