//! Seeded tables with columns of any Arrow type, and the check that one has come back unchanged.

use std::sync::Arc;

use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use rand::Rng;
use rand::seq::IndexedRandom;
use tilewise::arrow_array::cast::AsArray;
use tilewise::arrow_array::types::Int32Type;
use tilewise::arrow_array::*;
use tilewise::arrow_schema::DataType::{self, *};
use tilewise::arrow_schema::TimeUnit::*;
use tilewise::arrow_schema::{Field, Schema, UnionFields};

use super::frames::lines;
use crate::tables::random;

/// The types to draw from.
#[derive(Clone, Copy, PartialEq)]
pub enum Types {
    All,
    /// Those that a Parquet file is read back in.
    OfParquet,
}

/// Its first column, `id`, is unique.
pub fn any_table(seed: u64, types: Types) -> RecordBatch {
    let random = &mut random(seed);
    let rows = random.random_range(0..30_usize);
    let ids = Int64Array::from_iter_values((0..).take(rows).map(|row| i64::MAX - row));
    let mut columns = vec![(Field::new("id", Int64, false), Arc::new(ids) as ArrayRef)];
    columns.extend((0..6).map(|at| column(random, &format!("c{at}"), rows, 2, types)));
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    RecordBatch::try_new(Schema::new(fields).into(), arrays).unwrap()
}

#[track_caller]
pub fn assert_same(found: &[RecordBatch], expected: &RecordBatch) {
    for batch in found {
        assert_eq!(batch.schema().fields(), expected.schema().fields());
        for (at, field) in expected.schema().fields().iter().enumerate() {
            // Fields that differ only in this count as equal.
            assert_eq!(batch.schema().field(at).dict_is_ordered(), field.dict_is_ordered());
            if field.dict_is_ordered() == Some(true) && batch.num_rows() > 0 {
                let [found, expected] =
                    [batch, expected].map(|it| it.column(at).as_any_dictionary().values());
                assert_eq!(found, expected);
            }
        }
    }
    assert_eq!(lines(found), lines(std::slice::from_ref(expected)), "{:?}", expected.schema());
}

fn column(
    random: &mut impl Rng,
    name: &str,
    rows: usize,
    depth: u32,
    types: Types,
) -> (Field, ArrayRef) {
    let kinds = if depth == 0 {
        6
    } else if types == Types::All {
        14
    } else {
        11
    };
    let nulls = NullBuffer::from_iter((0..rows).map(|_| random.random_bool(0.8)));
    let offsets = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| random.random_range(0..3)));
    let (kind, items): (_, usize) = (random.random_range(0..kinds), offsets.lengths().sum());
    let mut inner = |name, rows| column(random, name, rows, depth - 1, types);
    let array: ArrayRef = match kind {
        0..=3 => plain(random, &nulls, types),
        4 => return annotated(random, name, &nulls),
        5 => {
            let indices = (0..rows).map(|_| random.random_range(0..3)).collect();
            let sizes = Arc::new(StringArray::from(vec!["small", "medium", "large", "unused"]));
            let array = DictionaryArray::new(Int32Array::new(indices, Some(nulls)), sizes);
            let index = if types == Types::All {
                [Int8, UInt16].choose(random).unwrap().clone()
            } else {
                Int32
            };
            let array = cast(&array, &Dictionary(index.into(), Utf8.into())).unwrap();
            let field = Field::new(name, array.data_type().clone(), true);
            return (field.with_dict_is_ordered(depth == 2), array);
        }
        6 | 7 | 11 => {
            let (item, values) = inner("element", items);
            let (item, list) =
                (Arc::new(item.clone()), ListArray::new(item.into(), offsets, values, Some(nulls)));
            match kind {
                6 => Arc::new(list),
                7 => Arc::new(LargeListArray::new(
                    item,
                    OffsetBuffer::from_lengths(list.offsets().lengths()),
                    list.values().clone(),
                    list.nulls().cloned(),
                )),
                _ => Arc::new(ListViewArray::from(list)),
            }
        }
        8 => {
            let (item, values) = inner("element", 2 * rows);
            Arc::new(FixedSizeListArray::new(item.into(), 2, values, Some(nulls)))
        }
        9 => {
            let (fields, arrays): (Vec<_>, Vec<_>) =
                [inner("a", rows), inner("b", rows)].into_iter().unzip();
            Arc::new(StructArray::new(fields.into(), arrays, Some(nulls)))
        }
        10 => {
            let keys = Arc::new(StringArray::from_iter_values((0..items).map(|it| it.to_string())));
            let (value, values) = inner("value", items);
            let entries = StructArray::new(
                vec![Field::new("key", Utf8, false), value].into(),
                vec![keys, values],
                None,
            );
            let field = Field::new("key_value", entries.data_type().clone(), false);
            Arc::new(MapArray::new(field.into(), offsets, entries, Some(nulls), false))
        }
        12 => {
            let values = plain(random, &nulls, types);
            Arc::new(
                RunArray::<Int32Type>::try_new(
                    &Int32Array::from_iter_values((1..).take(rows)),
                    &values,
                )
                .unwrap(),
            )
        }
        _ => {
            let variants = vec![plain(random, &nulls, types), plain(random, &nulls, types)];
            let fields = ["a", "b"]
                .iter()
                .zip(&variants)
                .map(|(name, it)| Field::new(*name, it.data_type().clone(), true));
            let ids = (0..rows).map(|_| random.random_range(0..2)).collect();
            Arc::new(
                UnionArray::try_new(UnionFields::from_fields(fields), ids, None, variants).unwrap(),
            )
        }
    };
    (Field::new(name, array.data_type().clone(), true), array)
}

fn plain(random: &mut impl Rng, nulls: &NullBuffer, types: Types) -> ArrayRef {
    let zone = || Some("Europe/Oslo".into());
    let mut choices: Vec<DataType> = vec![
        Null,
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Decimal32(9, 2),
        Decimal64(18, 0),
        Decimal128(38, 9),
        Decimal256(60, 3),
        Date32,
        Time64(Nanosecond),
        Timestamp(Nanosecond, None),
        Timestamp(Microsecond, zone()),
        Duration(Millisecond),
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        LargeBinary,
        BinaryView,
    ];
    if types == Types::All {
        choices.extend([Date64, Timestamp(Second, zone()), Duration(Second)]);
    }
    let data_type = choices.choose(random).unwrap();
    let is_wide =
        matches!(data_type, Int64 | UInt64 | Float64 | Decimal128(..) | Timestamp(Nanosecond, _));
    let numbers =
        (0..nulls.len()).map(|_| random.random_range(0..if is_wide { i64::MAX } else { 100 }));
    let numbers = Int64Array::new(numbers.collect(), Some(nulls.clone()));
    match data_type {
        Null => Arc::new(NullArray::new(nulls.len())),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
            let texts = numbers
                .iter()
                .map(|it| it.map(|len| "é=\0".repeat(usize::try_from(len % 20).unwrap())));
            cast(&StringArray::from_iter(texts), data_type).unwrap()
        }
        _ => cast(&numbers, data_type).unwrap(),
    }
}

fn annotated(random: &mut impl Rng, name: &str, nulls: &NullBuffer) -> (Field, ArrayRef) {
    let (array, extension, parameters): (ArrayRef, _, _) = if random.random() {
        let months = (0..nulls.len()).map(|_| random.random_range(0..700)).collect();
        (
            Arc::new(Int64Array::new(months, Some(nulls.clone()))),
            "pandas.period",
            r#"{"freq": "M"}"#,
        )
    } else {
        let bytes = (0..16 * nulls.len()).map(|_| random.random::<u8>()).collect();
        (Arc::new(FixedSizeBinaryArray::new(16, bytes, Some(nulls.clone()))), "arrow.uuid", "")
    };
    let notes = [
        ("ARROW:extension:name", extension),
        ("ARROW:extension:metadata", parameters),
        ("unit", "none"),
    ];
    (Field::new(name, array.data_type().clone(), true).with_metadata(notes), array)
}
