//! Reads a target column, and chooses the rows that are held out.

use std::collections::HashMap;

use num_traits::AsPrimitive;

use crate::data::{BatchSource, ColumnKind, arrow};
use crate::device::tiles::host_index;
use crate::{Error, Result, Rows, host_memory, random, text};

/// Up to so many classes are taken however few rows each has.
const FEW_CLASSES: usize = 20;

pub(super) struct Labels {
    /// For each row: its number, or the index of its class. NaN if it has no target.
    pub values: Vec<f64>,
    /// As they are spelled, in order of appearance. Numbers have none.
    pub classes: Vec<String>,
}

impl Labels {
    pub fn read(table: &dyn BatchSource, column: usize, has_classes: bool) -> Result<Self> {
        let (rows, kind) =
            (Rows::from(table), if has_classes { ColumnKind::Text } else { ColumnKind::Number });
        let mut wanted = vec![None; table.schema().fields().len()];
        wanted[column] = Some(rows.columns().readable_as(column, kind)?);
        let mut values = host_memory::zeroed("labels", host_index(table.rows()))?;
        let (mut classes, mut indices) = (Vec::new(), HashMap::new());
        let mut scratch = String::new();
        for chunk in rows.chunks(&wanted)? {
            let chunk = chunk?;
            let values = &mut values[chunk.range()];
            if !has_classes {
                chunk.numbers(column, 0..values.len(), values);
                continue;
            }
            for (row, value) in values.iter_mut().enumerate() {
                let text = chunk.text(column, row, &mut scratch);
                *value = match text.filter(|it| !it.parse().is_ok_and(f64::is_nan)) {
                    None => f64::NAN,
                    Some(text) => indices.get(text).copied().unwrap_or_else(|| {
                        classes.push(text.to_owned());
                        *indices.entry(text.to_owned()).or_insert((classes.len() - 1) as f64)
                    }),
                };
            }
        }
        Ok(Self { values, classes })
    }

    /// Refuses a column of words, with advice that a fault in its first cell would lack.
    pub fn require_numbers(table: &dyn BatchSource, column: usize) -> Result<()> {
        let field = table.schema().fields()[column].clone();
        match arrow::value_type(field.data_type()).is_string() {
            false => Ok(()),
            true => Err(Error::Data(format!(
                "the target {:?} holds text, and no numbers; set \"Predict\" to \"A class\"",
                field.name()
            ))),
        }
    }

    /// Refuses names or measurements for classes, since a tree would grow for each of them.
    pub fn require_few_classes(&self, target: &str) -> Result<()> {
        let (classes, rows) = (self.classes.len(), self.rows().count());
        if classes <= FEW_CLASSES.max(rows / 3) {
            return Ok(());
        }
        let [classes, rows] = [classes, rows].map(|it| text::count(it as u64));
        Err(Error::Data(format!(
            "the target {target:?} has {classes} different values in {rows} rows, too many for \
             classes; choose another target, or set \"Predict\" to \"A number\""
        )))
    }

    /// Those that have a target.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        (0..self.values.len()).filter(|&row| !self.values[row].is_nan())
    }

    /// The index of a row's class, or 0 among numbers.
    pub fn class(&self, row: usize) -> usize {
        if self.classes.is_empty() { 0 } else { self.values[row].as_() }
    }

    /// The rows to train on and those to hold out, each in ascending order.
    ///
    /// A hash of its number decides a row's side, so a sorted table is sampled evenly and every run has
    /// the same rows. Each class gives its own `share`, and keeps at least one row for training.
    pub fn split(&self, share: f64) -> [Vec<usize>; 2] {
        let mut by_class = vec![Vec::new(); self.classes.len().max(1)];
        self.rows().for_each(|row| by_class[self.class(row)].push(row));
        let (key, mut is_held_out) = (random::key(0, 0), vec![false; self.values.len()]);
        for rows in by_class.iter_mut().filter(|rows| !rows.is_empty()) {
            let count: usize = (share * rows.len() as f64).round().as_();
            let count = count.min(rows.len() - 1);
            rows.select_nth_unstable_by_key(count, |&row| (random::for_row(key, row as u64), row));
            rows[..count].iter().for_each(|&row| is_held_out[row] = true);
        }
        [false, true].map(|side| self.rows().filter(|&row| is_held_out[row] == side).collect())
    }
}
