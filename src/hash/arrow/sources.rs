//! The cells that each aggregate of a table reads.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;

use super::Aggregate;
use super::cells::{Column, logical_type};
use crate::data::{ColumnKind, Whole};
use crate::hash::aggregate::Function;
use crate::{Device, Error, Result, Rows};

pub(super) struct Sources<'t> {
    pub table: &'t Whole,
    /// The same table with its cells as a result shows them.
    pub copies: &'t Whole,
    pub aggregates: Vec<(Function, Option<usize>)>,
    /// Columns that were text as the table was read, and that an aggregate needs as numbers.
    parsed: HashMap<usize, Whole>,
}

pub(super) fn adds_up(function: Function) -> bool {
    matches!(function, Function::Sum | Function::Mean | Function::Variance | Function::Std)
}

/// Whether a text file's column is read again as numbers, if its values have come as text. One stray
/// word among numbers must be an error, and not turn their order into that of text.
pub(super) fn needs_numbers(function: Function, stated: &DataType) -> bool {
    let mostly_numbers = stated.is_numeric() || stated.is_temporal();
    adds_up(function)
        || matches!(function, Function::Quantile(_))
        || (orders(function) && mostly_numbers)
}

pub(super) fn picks_a_cell(function: Function) -> bool {
    matches!(function, Function::First | Function::Last)
}

pub(super) fn orders(function: Function) -> bool {
    matches!(function, Function::Min | Function::Max)
}

impl<'t> Sources<'t> {
    pub fn new(
        device: &Device,
        rows: Rows<'_>,
        [copies, table]: [&'t Whole; 2],
        aggregates: &[Aggregate],
        columns: &[Option<usize>],
    ) -> Result<Self> {
        let aggregates: Vec<_> =
            aggregates.iter().map(|it| it.function).zip(columns.iter().copied()).collect();
        let mut sources = Self { table, copies, aggregates, parsed: HashMap::new() };
        for (function, column) in
            sources.aggregates.clone().into_iter().filter(|_| rows.parses_text())
        {
            if let Some(column) = column
                .filter(|&it| sources.parses(function, it) && !sources.parsed.contains_key(&it))
            {
                let parsed = Whole::read_as(device, rows, &[column], ColumnKind::Number)?;
                let arrays = parsed
                    .arrays(column)
                    .iter()
                    .filter_map(|it| it.as_primitive_opt::<Float64Type>());
                if arrays.flatten().flatten().any(|number| number.abs() >= (1_u64 << 53) as f64) {
                    let column = table.describe(column);
                    return Err(Error::Data(format!(
                        "{column} has numbers with too many digits to aggregate exactly"
                    )));
                }
                sources.parsed.insert(column, parsed);
            }
        }
        Ok(sources)
    }

    fn parses(&self, function: Function, column: usize) -> bool {
        logical_type(self.table.data_type(column)) == DataType::LargeUtf8
            && needs_numbers(function, self.table.columns.data_type(column))
    }

    pub fn table_of(&self, function: Function, column: usize) -> &Whole {
        self.parsed.get(&column).filter(|_| self.parses(function, column)).unwrap_or(self.table)
    }

    /// The cells for each aggregate that looks at values, and not only at which are null.
    pub fn cells(&self) -> Result<Vec<Option<Column<'_>>>> {
        let cells = |&(function, column): &(Function, Option<usize>)| {
            let looks = !matches!(function, Function::Count | Function::First | Function::Last);
            column
                .filter(|_| looks)
                .map(|it| Column::new(self.table_of(function, it), it))
                .transpose()
        };
        self.aggregates.iter().map(cells).collect()
    }
}
