//! The categories of a column whose arrays each have their own dictionary, and their order.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ArrowDictionaryKeyType;
use arrow_array::{Array, ArrayRef, DictionaryArray, PrimitiveArray, downcast_integer};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Field};

use super::cells::{Cells, Column, dictionary_index};
use super::output::arrow_error;
use crate::data::picking;
use crate::host_memory::{cell_bytes, ensure_room};
use crate::{Error, Result};

/// The annotation in which Polars lists the categories of an Enum, each as `LENGTH;TEXT`.
pub(super) const POLARS_ENUM: &str = "_PL_ENUM_VALUES2";
/// A bound on what numbering one category takes.
const ENTRY_BYTES: u64 = 128;

/// One dictionary for several. It keeps the categories that no row has.
pub(super) struct Categories {
    values: ArrayRef,
    /// For each array, the new index of each entry of its dictionary.
    indices: Vec<Arc<[usize]>>,
    /// Whether the order of `values` is the only one that agrees with every dictionary.
    pub has_one_order: bool,
}

impl Categories {
    /// The arrays are dictionaries with one type of values.
    pub fn of(arrays: &[ArrayRef], is_ordered: bool) -> Result<Self> {
        let (mut dictionaries, mut dictionary_of) = (Vec::<&dyn Array>::new(), Vec::new());
        for values in arrays.iter().map(|array| array.as_any_dictionary().values()) {
            if dictionaries.last().is_none_or(|last| !last.to_data().ptr_eq(&values.to_data())) {
                dictionaries.push(values);
            }
            dictionary_of.push(dictionaries.len() - 1);
        }
        let bytes = |it: &&dyn Array| ENTRY_BYTES * it.len() as u64 + cell_bytes(*it, 0..it.len());
        ensure_room(dictionaries.iter().map(bytes).sum(), "categories")?;
        let cells: Vec<_> = dictionaries.iter().map(|it| Cells::new(*it)).collect::<Result<_>>()?;

        let (mut numbers, mut firsts) = (foldhash::HashMap::default(), Vec::new());
        let mut lists: Vec<Vec<usize>> = Vec::new();
        for (dictionary, cells) in cells.iter().enumerate() {
            let number = |entry| {
                *numbers.entry(cells.get(entry)).or_insert_with(|| {
                    firsts.push((dictionary, entry));
                    firsts.len() - 1
                })
            };
            lists.push((0..cells.len).map(number).collect());
        }
        let order = is_ordered.then(|| only_order(&lists, firsts.len())).flatten();
        if let Some(order) = &order {
            let mut ranks = vec![0; order.len()];
            order.iter().enumerate().for_each(|(rank, &number)| ranks[number] = rank);
            lists.iter_mut().flatten().for_each(|number| *number = ranks[*number]);
            firsts = order.iter().map(|&number| firsts[number]).collect();
        }
        let lists: Vec<Arc<[usize]>> = lists.into_iter().map(Arc::from).collect();
        Ok(Self {
            values: picking::interleave(&dictionaries, &firsts).map_err(arrow_error)?,
            indices: dictionary_of.into_iter().map(|it| lists[it].clone()).collect(),
            has_one_order: order.is_some(),
        })
    }

    /// The type of a dictionary of them, with indices of the type `wanted` if it can number them.
    pub fn data_type(&self, wanted: &DataType) -> DataType {
        let numbers_all = |index: &DataType| {
            let bits =
                8 * index.primitive_width().unwrap_or(0) - usize::from(index.is_signed_integer());
            self.values.len() as u128 <= 1 << bits
        };
        let index = [wanted, &DataType::Int32].into_iter().find(|it| numbers_all(it));
        let index = index.cloned().unwrap_or(DataType::Int64);
        DataType::Dictionary(index.into(), self.values.data_type().clone().into())
    }

    /// The picked cells, with indices of the type `index`. A pick past the last array is null.
    pub fn take(
        &self,
        arrays: &[ArrayRef],
        picks: &[(usize, usize)],
        index: &DataType,
    ) -> Result<ArrayRef> {
        fn build<K: ArrowDictionaryKeyType>(
            indices: impl Iterator<Item = Option<usize>>,
            values: &ArrayRef,
        ) -> Result<ArrayRef> {
            let indices: PrimitiveArray<K> =
                indices.map(|it| it.map(K::Native::usize_as)).collect();
            Ok(Arc::new(DictionaryArray::try_new(indices, values.clone()).map_err(arrow_error)?))
        }
        let indices = picks.iter().map(|&(array, row)| {
            dictionary_index(arrays.get(array)?, row).map(|old| self.indices[array][old])
        });
        macro_rules! with_indices {
            ($index:ty) => {
                build::<$index>(indices, &self.values)
            };
        }
        downcast_integer! {
            index => (with_indices),
            other => Err(Error::Data(format!("a dictionary cannot have indices of {other}"))),
        }
    }
}

/// The numbers below `len` in the one order that every list follows, if there is exactly one.
fn only_order(lists: &[Vec<usize>], len: usize) -> Option<Vec<usize>> {
    let (mut followers, mut waits_for) = (vec![Vec::new(); len], vec![0_usize; len]);
    for pair in lists.iter().flat_map(|list| list.windows(2)).filter(|pair| pair[0] != pair[1]) {
        followers[pair[0]].push(pair[1]);
        waits_for[pair[1]] += 1;
    }
    let mut ready: Vec<_> = (0..len).filter(|&it| waits_for[it] == 0).collect();
    let mut order = Vec::new();
    while let [next] = ready[..] {
        ready.clear();
        order.push(next);
        for &follower in &followers[next] {
            waits_for[follower] -= 1;
            ready.extend((waits_for[follower] == 0).then_some(follower));
        }
    }
    (order.len() == len).then_some(order)
}

/// The rank of each category, by the bytes of its value.
pub(super) type Ranks = HashMap<Vec<u8>, u64>;

/// `None` unless the column's categories are ordered.
pub(super) fn ranks(column: &Column<'_>, field: &Field) -> Result<Option<Ranks>> {
    if let Some(names) = field.metadata().get(POLARS_ENUM).and_then(|it| enum_names(it)) {
        return Ok(Some(names.into_iter().map(Vec::from).zip(0..).collect()));
    }
    if field.dict_is_ordered() != Some(true) {
        return Ok(None);
    }
    let categories = Categories::of(column.table.arrays(column.number), true)?;
    if !categories.has_one_order {
        return Err(Error::Data(format!(
            "{} has ordered categories, but its parts do not settle one order; give every part \
             the same categories",
            column.table.describe(column.number)
        )));
    }
    let cells = Cells::new(&categories.values)?;
    let ranked = (0..cells.len).filter_map(|at| Some((cells.get(at)?.to_vec(), at as u64)));
    Ok(Some(ranked.collect()))
}

fn enum_names(mut listed: &str) -> Option<Vec<&str>> {
    let mut names = Vec::new();
    while !listed.is_empty() {
        let (len, rest) = listed.split_once(';')?;
        let (name, rest) = rest.split_at_checked(len.parse().ok()?)?;
        names.push(name);
        listed = rest;
    }
    Some(names)
}
