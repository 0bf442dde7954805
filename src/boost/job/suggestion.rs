//! The objective that a target column suggests.

use crate::Result;
use crate::boost::loss::objective::Objective;
use crate::data::BatchSource;

/// A target of up to this many different whole numbers is taken for classes, if each has
/// [`ROWS_PER_CLASS`] rows on average.
const NUMBERED_CLASSES: usize = 20;
const ROWS_PER_CLASS: u64 = 5;

impl Objective {
    /// The objective that suits a table's column, and why, in words that follow "the target".
    ///
    /// Two values are binary. Text, or a few whole numbers, are classes, and so is any column that
    /// `is_categorical`. All else is a quantity.
    pub fn suggest(
        table: &dyn BatchSource,
        target: &str,
        is_categorical: bool,
    ) -> Result<(Self, String)> {
        let values = table.few_values(target)?.unwrap_or_default();
        let numbers: Option<Vec<f64>> = values.iter().map(|value| value.parse().ok()).collect();
        let numbers = numbers.map(|mut numbers| {
            numbers.sort_by(f64::total_cmp);
            numbers.dedup();
            numbers
        });
        let count = numbers.as_ref().map_or(values.len(), Vec::len);
        let is_text = is_categorical
            || table.schema().field_with_name(target).is_ok_and(|field| {
                !field.data_type().is_numeric() && !field.data_type().is_temporal()
            });
        let all = |test: fn(&f64) -> bool| {
            numbers.as_ref().is_some_and(|numbers| numbers.iter().all(test))
        };
        let few = (3..=NUMBERED_CLASSES).contains(&count)
            && table.rows() >= count as u64 * ROWS_PER_CLASS;
        Ok(if count == 2 && (is_text || all(|number| number.is_finite())) {
            (Self::Binary, "has two values".into())
        } else if is_text {
            (Self::Multiclass, "is categorical".into())
        } else if few && all(|number| number.fract() == 0.0) {
            (Self::Multiclass, format!("has only {count} different whole numbers"))
        } else {
            (Self::Squared, "is numeric".into())
        })
    }
}
