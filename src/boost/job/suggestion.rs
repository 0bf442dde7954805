//! The objective that a target column suggests.

use crate::Result;
use crate::boost::loss::objective::Objective;
use crate::data::{BatchSource, ColumnKind, arrow};

/// A target of up to this many different whole numbers is taken for classes, if each has
/// [`ROWS_PER_CLASS`] rows on average.
const NUMBERED_CLASSES: usize = 20;
const ROWS_PER_CLASS: u64 = 5;

impl Objective {
    /// The objective that suits a table's column, and why, in words that follow "the target".
    ///
    /// Two values are binary. Text is classes, and so is any column that `is_categorical`. So are a few whole
    /// numbers, unless they run on and thin out as counts and grades do. All else is a quantity.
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
            match looks_counted(table, target, &numbers.unwrap_or_default())? {
                true => {
                    (Self::Squared, format!("has {count} whole numbers that thin out as counts do"))
                }
                false => (Self::Multiclass, format!("has only {count} different whole numbers")),
            }
        } else {
            (Self::Squared, "is numeric".into())
        })
    }
}

/// Whether the column's ascending `values` lie close together, with one peak and a thin upper tail. Codes have no such shape.
fn looks_counted(table: &dyn BatchSource, target: &str, values: &[f64]) -> Result<bool> {
    let (schema, mut numbers) = (table.schema(), Vec::new());
    let (Ok(index), &[least, .., most]) = (schema.index_of(target), values) else {
        return Ok(false);
    };
    if least < 0.0 || values[1] != least + 1.0 || most - least > 3.0 * values.len() as f64 {
        return Ok(false);
    }
    let wanted = Vec::from_iter(
        (0..schema.fields().len()).map(|it| (it == index).then_some(ColumnKind::Number)),
    );
    let mut counts = vec![0.0_f64; values.len()];
    for batch in table.batches(&wanted)? {
        let batch = batch?;
        numbers.resize(batch.num_rows(), 0.0);
        arrow::numbers(batch.column(index), 0..numbers.len(), &mut numbers);
        let known = numbers.iter().filter_map(|number| values.iter().position(|it| it == number));
        known.for_each(|at| counts[at] += 1.0);
    }
    let peak = (0..counts.len()).max_by(|&a, &b| counts[a].total_cmp(&counts[b])).unwrap_or(0);
    // Chance lets a count exceed its neighbour by a few times its root.
    let falls = |near: f64, far: f64| far <= near + 3.0 * (near + far).sqrt();
    Ok(counts[peak..].is_sorted_by(|&a, &b| falls(a, b))
        && counts[..=peak].is_sorted_by(|&a, &b| falls(b, a))
        && 10.0 * counts[counts.len() - 1] < counts[peak])
}
