//! One join of two tables that fit the host's memory.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{LargeBinaryArray, LargeStringArray, new_null_array};
use arrow_schema::DataType;

use super::annotations::{self, Annotations, Heading};
use super::categories::POLARS_ENUM;
use super::cells::{Column, logical_type};
use super::key_types;
use super::keys::Packer;
use super::matched::{Matched, Side};
use super::output::{CopiedColumn, arrow_error};
use crate::data::Whole;
use crate::hash::matches::Matches;
use crate::hash::{JoinKind, group};
use crate::host_memory::{cell_bytes, ensure_room};
use crate::{Device, Result, Rows};

/// It knows columns by their numbers.
pub(super) struct JoinTask {
    pub keys: [Vec<usize>; 2],
    pub kind: JoinKind,
}

impl JoinTask {
    /// Whether the result has only columns of the left table.
    pub fn filters(&self) -> bool {
        matches!(self.kind, JoinKind::Semi | JoinKind::Anti)
    }

    /// It reads at most `most_bytes` of cells from each file.
    pub async fn run(
        &self,
        device: &Device,
        [left, right]: [Rows<'_>; 2],
        most_bytes: u64,
    ) -> Result<Matched> {
        let keys = &self.keys;
        let others = |rows: Rows<'_>, keys: &[usize]| {
            (0..rows.columns().len()).filter(|column| !keys.contains(column)).collect::<Vec<_>>()
        };
        let others = [
            others(left, &keys[0]),
            if self.filters() { Vec::new() } else { others(right, &keys[1]) },
        ];
        let read = |rows, side: usize| {
            let copied = [&keys[side][..], &others[side]].concat();
            Whole::read_copies_and_values(device, rows, [&copied, &keys[side]], most_bytes)
        };
        let [[left_copies, left_values], [right_copies, right_values]] =
            [read(left, 0)?, read(right, 1)?];
        let (mut tables, mut values) = ([left_copies, right_copies], [left_values, right_values]);
        let annotations = [left, right].map(Annotations::of);
        for pair in keys[0].iter().zip(&keys[1]) {
            let key = |side: usize, column: usize| (&annotations[side], &tables[side], column);
            annotations::require_one_meaning([key(0, *pair.0), key(1, *pair.1)])?;
        }
        for pair in keys[0].iter().zip(&keys[1]) {
            key_types::reconcile(device, [left, right], &mut values, [*pair.0, *pair.1])?;
        }

        let [left, right] = key_columns(&values, keys)?;
        let packer = Packer::new([&left, &right], device.threads())?;
        let makers = [0, 1].map(|side| packer.maker(side));
        let matches = match group::look_up_in_place(device, [&packer.side(0), &packer.side(1)])? {
            Some(grouped) => Matches::of(device, grouped, values[1].len(), self.kind)?,
            None => {
                Matches::find(device, packer.streamed(&makers, device.threads())?, false, self.kind)
                    .await?
            }
        };
        packer.check()?;
        drop(makers);

        // Whether a row of the result may have no row of the left table, and none of the right one.
        let may_lack =
            [JoinKind::Right, JoinKind::Left].map(|it| [it, JoinKind::Full].contains(&self.kind));
        for pair in keys[0].iter().zip(&keys[1]).filter(|_| may_lack[0]) {
            key_types::unite(&mut tables, &values, [*pair.0, *pair.1])?;
        }
        let [left, right] = key_columns(&tables, keys)?;
        let heading = |side: usize, column| annotations[side].heading(&tables[side], column);
        let mut columns = Vec::new();
        for (left, right) in left.iter().zip(&right) {
            let headings = [heading(0, left.number), heading(1, right.number)];
            columns.push(match (may_lack[0], headings) {
                (true, headings) => (Side::Either, from_either([left, right], headings)?),
                (false, [own, _]) => {
                    (Side::Left, CopiedColumn::new(own, left.table.arrays(left.number).into())?)
                }
            });
        }
        for (at, side) in [Side::Left, Side::Right].into_iter().enumerate() {
            for &column in &others[at] {
                let own = heading(at, column);
                let own = if may_lack[at] { own.with_gaps() } else { own };
                columns.push((side, CopiedColumn::new(own, tables[at].arrays(column).into())?));
            }
        }
        let headings = columns.iter().map(|(_, source)| source.heading.clone()).collect();
        let schema = annotations::schema(headings, "_right", Default::default());
        Ok(Matched { matches, tables, columns, schema })
    }
}

fn key_columns<'t>(tables: &'t [Whole; 2], keys: &[Vec<usize>; 2]) -> Result<[Vec<Column<'t>>; 2]> {
    let columns = |side: usize| -> Result<Vec<_>> {
        keys[side].iter().map(|&key| Column::new(&tables[side], key)).collect()
    };
    Ok([columns(0)?, columns(1)?])
}

/// A key's columns in both tables as one, in a type that holds all their values.
fn from_either(columns: [&Column<'_>; 2], headings: [Heading; 2]) -> Result<CopiedColumn> {
    let typed = columns.iter().position(|column| column.has_values()).unwrap_or(0);
    let [own, other] = [typed, 1 - typed].map(|side| &headings[side].field);
    let is_alone = !columns[1 - typed].has_values();
    let keeps_type = match (own.data_type(), other.data_type()) {
        (DataType::Dictionary(_, own), DataType::Dictionary(_, other)) if own == other => true,
        (own, other) => is_alone || own == other,
    };
    let common = if keeps_type { own.data_type().clone() } else { logical_type(own.data_type()) };

    let mut heading = headings[typed].clone();
    if columns[1 - typed].has_nulls() {
        heading = heading.with_gaps();
    }
    let is_ordered =
        own.dict_is_ordered() == Some(true) && (is_alone || other.dict_is_ordered() == Some(true));
    heading.field = (heading.field.with_name(headings[0].field.name()))
        .with_data_type(common.clone())
        .with_dict_is_ordered(is_ordered);
    // The list of an Enum would lack the other table's values.
    if !is_alone && own.metadata().get(POLARS_ENUM) != other.metadata().get(POLARS_ENUM) {
        heading.field.metadata_mut().remove(POLARS_ENUM);
    }

    let mut arrays = Vec::new();
    for (side, column) in columns.into_iter().enumerate() {
        for (array, cells) in column.table.arrays(column.number).iter().zip(&column.arrays) {
            let is_blank = is_alone && side != typed;
            if *array.data_type() == common || (keeps_type && !is_blank) {
                arrays.push(array.clone());
                continue;
            }
            // A builder that grows holds up to three times its content for a moment.
            ensure_room(cell_bytes(array, 0..array.len()).saturating_mul(3), "keys")?;
            let bytes = || LargeBinaryArray::from_iter((0..cells.len).map(|row| cells.get(row)));
            arrays.push(match (&common, array.as_any_dictionary_opt()) {
                _ if is_blank => new_null_array(&common, array.len()),
                (DataType::LargeUtf8, _) => {
                    Arc::new(LargeStringArray::try_from_binary(bytes()).map_err(arrow_error)?)
                }
                (DataType::LargeBinary, _) | (_, None) => Arc::new(bytes()),
                (_, Some(it)) => {
                    arrow_select::take::take(it.values(), it.keys(), None).map_err(arrow_error)?
                }
            });
        }
    }
    CopiedColumn::new(heading, arrays)
}
