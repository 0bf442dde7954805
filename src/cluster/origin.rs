//! Keeps the differences of integers that are too large for f64, such as nanoseconds since 1970.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt64Type};
use arrow_schema::DataType;
use ndarray::ArrayViewMut1;
use num_traits::AsPrimitive;

use crate::data::Whole;
use crate::{Device, Result, Rows};

/// From here on, f64 does not hold every integer.
const EXACT: f64 = (1_u64 << 53) as f64;

/// If `values` are the rounded integers of a column that lie close together, it replaces them by
/// their exact differences from an origin. It returns that origin, or else 0.
pub(super) fn subtract(
    device: &Device,
    rows: Rows<'_>,
    column: usize,
    mut values: ArrayViewMut1<'_, f64>,
) -> Result<f64> {
    // A text file tells whether its numbers are integers only when they are read exactly.
    let is_long = matches!(rows.columns().data_type(column), DataType::Int64 | DataType::UInt64);
    if !is_long && !rows.parses_text() {
        return Ok(0.0);
    }
    // Most columns are settled by their first value, which spares them a pass.
    if values.iter().find(|it| !it.is_nan()).is_none_or(|it| it.abs() < EXACT / 2.0) {
        return Ok(0.0);
    }
    let (low, high) = values.fold((f64::MAX, f64::MIN), |all, &it| (all.0.min(it), all.1.max(it)));
    if high.max(-low) < EXACT || high - low > EXACT / 2.0 {
        return Ok(0.0);
    }
    let (table, origin): (_, i128) = (Whole::read(device, rows, &[column])?, low.as_());
    let mut integers = Vec::new();
    for array in table.arrays(column) {
        if let Some(array) = array.as_primitive_opt::<Int64Type>() {
            integers.extend(array.iter().map(|it| it.map(i128::from)));
        } else if let Some(array) = array.as_primitive_opt::<UInt64Type>() {
            integers.extend(array.iter().map(|it| it.map(i128::from)));
        } else {
            return Ok(0.0);
        }
    }
    for (value, integer) in values.iter_mut().zip(integers) {
        *value = integer.map_or(f64::NAN, |integer| (integer - origin) as f64);
    }
    Ok(low)
}
