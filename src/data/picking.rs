//! Copies chosen cells out of Arrow arrays of any type.
//!
//! Arrow's kernels for that have a copy for each type, which a page would have to download. A browser
//! therefore gets one slower loop that serves all types.

use arrow_array::{Array, ArrayRef, UInt64Array, make_array};
use arrow_data::transform::MutableArrayData;
use arrow_schema::ArrowError;

const IS_BROWSER: bool = cfg!(target_arch = "wasm32");

/// The cells of these rows. `None` gives a null.
pub(crate) fn take(
    array: &dyn Array,
    rows: impl Iterator<Item = Option<usize>>,
) -> Result<ArrayRef, ArrowError> {
    if IS_BROWSER {
        return cell_by_cell(&[array], &mut rows.map(|row| Some((0, row?))));
    }
    let rows = UInt64Array::from_iter(rows.map(|row| Some(row? as u64)));
    arrow_select::take::take(array, &rows, None)
}

/// The picked cells, each given as an array and a row in it.
pub(crate) fn interleave(
    arrays: &[&dyn Array],
    picks: &[(usize, usize)],
) -> Result<ArrayRef, ArrowError> {
    if IS_BROWSER {
        return cell_by_cell(arrays, &mut picks.iter().copied().map(Some));
    }
    arrow_select::interleave::interleave(arrays, picks)
}

fn cell_by_cell(
    arrays: &[&dyn Array],
    picks: &mut dyn Iterator<Item = Option<(usize, usize)>>,
) -> Result<ArrayRef, ArrowError> {
    let sources = Vec::from_iter(arrays.iter().map(|it| it.to_data()));
    let mut cells = MutableArrayData::try_new(sources.iter().collect(), true, picks.size_hint().0)?;
    for pick in picks {
        match pick {
            Some((array, row)) => cells.try_extend(array, row, row + 1)?,
            None => cells.try_extend_nulls(1)?,
        }
    }
    Ok(make_array(cells.freeze()))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::types::{Int8Type, Int32Type};
    use arrow_array::{BooleanArray, DictionaryArray, LargeStringArray, ListArray, NullArray};

    use super::*;

    #[test]
    fn the_browsers_loop_picks_what_arrows_kernels_do() {
        let lists = [Some(vec![Some(1)]), None, Some(vec![]), Some(vec![None, Some(2)])];
        let columns: [ArrayRef; 5] = [
            Arc::new(LargeStringArray::from(vec![Some("a"), None, Some(""), Some("dd")])),
            Arc::new(BooleanArray::from(vec![true, false, false, true])),
            Arc::new(DictionaryArray::<Int8Type>::from_iter(["x", "y", "x", "z"])),
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists)),
            Arc::new(NullArray::new(4)),
        ];
        for whole in columns {
            let (rest, rows) = (whole.slice(1, 3), [Some(2), None, Some(0), Some(2)]);
            let taken = cell_by_cell(&[&rest], &mut rows.into_iter().map(|row| Some((0, row?))));
            assert_eq!(&taken.unwrap(), &take(&rest, rows.into_iter()).unwrap());
            let (arrays, picks) = ([&*whole, &*rest], [(1, 2), (0, 0), (1, 0), (0, 2)]);
            let mixed = cell_by_cell(&arrays, &mut picks.into_iter().map(Some));
            assert_eq!(&mixed.unwrap(), &interleave(&arrays, &picks).unwrap());
        }
    }
}
