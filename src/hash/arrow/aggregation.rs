//! From a table's aggregates to the engine's folds, and from their results to Arrow arrays.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, new_null_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;

use super::annotations::{self, Annotations, Heading};
use super::cells::{self, Column, logical_type};
use super::output::CopiedColumn;
use super::{Aggregate, categories, keys, measure};
use crate::data::{ColumnKind, Whole};
use crate::device::array::Encoding;
use crate::device::tiles::host_index;
use crate::hash::aggregate::{self, Function, Recipe};
use crate::hash::group::{Grouped, Numbers, Op, Request, Values};
use crate::host_memory::ensure_room;
use crate::{Device, Error, Result, Rows};

/// The column that each aggregate reads.
pub(super) struct Sources<'t> {
    table: &'t Whole,
    /// The same table with its cells as a result shows them.
    copies: &'t Whole,
    aggregates: Vec<(Function, Option<usize>)>,
    /// Columns that were text as the table was read, and that an aggregate needs as numbers.
    parsed: HashMap<usize, Whole>,
}

fn needs_numbers(function: Function) -> bool {
    matches!(function, Function::Sum | Function::Mean | Function::Variance)
}

pub(super) fn picks_a_cell(function: Function) -> bool {
    matches!(function, Function::First | Function::Last)
}

fn orders(function: Function) -> bool {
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

    /// One stray word among numbers must be an error, and not turn their order into that of text.
    fn parses(&self, function: Function, column: usize) -> bool {
        let mostly = self.table.columns.data_type(column);
        let mostly_numbers = mostly.is_numeric() || mostly.is_temporal();
        logical_type(self.table.data_type(column)) == DataType::LargeUtf8
            && (needs_numbers(function) || (orders(function) && mostly_numbers))
    }

    fn table_of(&self, function: Function, column: usize) -> &Whole {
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

/// What an aggregate's result is made of.
enum Form<'t> {
    /// Values of a type, each to be divided by a number if there is one.
    Values(DataType, Option<f64>),
    /// Rows of a column. With a list, the result is an index in that.
    Rows(&'t Whole, usize, Option<Vec<u64>>),
    /// The column has no values.
    Nulls(DataType),
}

impl Form<'_> {
    fn data_type(&self) -> DataType {
        match self {
            Self::Values(data_type, _) | Self::Nulls(data_type) => data_type.clone(),
            Self::Rows(table, column, _) => table.data_type(*column).clone(),
        }
    }
}

struct Step<'t> {
    recipe: Recipe,
    form: Form<'t>,
    /// That of the column, if the result is some of its values.
    heading: Option<Heading>,
    /// The fold that counts a group's values, and how many it takes for a result.
    needs: Option<(usize, u64)>,
}

pub(super) struct Aggregation<'t>(Vec<Step<'t>>);

/// An aggregate's result for all groups.
pub(super) enum Cells<'t> {
    Array(Heading, ArrayRef),
    /// Rows of a column of the table, where one past the end is null.
    Rows(CopiedColumn, &'t Whole, Vec<u64>),
}

impl Cells<'_> {
    pub fn heading(&self) -> &Heading {
        match self {
            Self::Array(heading, _) | Self::Rows(CopiedColumn { heading, .. }, ..) => heading,
        }
    }
}

impl<'t> Aggregation<'t> {
    /// Adds the columns and folds for all aggregates to `request`.
    pub async fn plan(
        device: &Device,
        request: &mut Request<'t>,
        sources: &'t Sources<'_>,
        cells: &'t [Option<Column<'_>>],
        annotations: &Annotations,
    ) -> Result<Self> {
        let (threads, mut steps) = (device.threads(), Vec::new());
        let (mut masks, mut numbers) = (HashMap::new(), HashMap::new());
        for (&(function, column), cells) in sources.aggregates.iter().zip(cells) {
            let counted = Form::Values(DataType::Int64, None);
            let Some(column) = column else {
                steps.push(Step {
                    recipe: Recipe::new(request, function, None, None, ""),
                    form: counted,
                    heading: None,
                    needs: None,
                });
                continue;
            };
            let table = sources.table_of(function, column);
            let key = (column, std::ptr::eq(table, sources.table));
            if table.null_count(column) > 0 && !masks.contains_key(&key) {
                let nulls: Vec<_> =
                    table.arrays(column).iter().map(|array| array.logical_nulls()).collect();
                let is_valid =
                    |array: usize, row| nulls[array].as_ref().is_none_or(|it| it.is_valid(row));
                masks.insert(
                    key,
                    cells::generate(table, 1, threads, |array, row, out| {
                        out[0] = is_valid(array, row).into()
                    })?,
                );
            }
            let (mut mask, mut values) = (masks.get(&key).cloned(), None);
            let data_type = logical_type(table.data_type(column));
            let shown = if picks_a_cell(function) { sources.copies } else { table };
            let heading = annotations.heading(shown, column);
            let meaning = annotations::meaning(&heading.field);
            let order = match cells.as_ref().filter(|_| orders(function)) {
                Some(cells) => categories::ranks(cells, &heading.field)?,
                None => None,
            };
            let encoding = measure::encoding(&data_type, function)
                .filter(|_| order.is_none() && (meaning.is_none() || orders(function)));
            let is_text_or_truth = matches!(
                data_type,
                DataType::LargeUtf8
                    | DataType::LargeBinary
                    | DataType::FixedSizeBinary(_)
                    | DataType::Boolean
            );
            let form = match (cells, encoding) {
                (None, _) if function == Function::Count => counted,
                (None, _) => Form::Rows(sources.copies, column, None),
                (Some(cells), _) if function == Function::CountDistinct => {
                    let [packed] = keys::pack([std::slice::from_ref(cells)], threads)?;
                    let pair = [(request.keys.clone(), false), (packed, false)];
                    let firsts = aggregate::first_occurrences(device, pair, mask.as_ref()).await;
                    mask = Some(request.postpone_refusal(firsts)?);
                    counted
                }
                (Some(cells), Some(encoding)) => {
                    let words = match numbers.remove(&key) {
                        Some(words) => words,
                        None => measure::numbers(cells, encoding, threads)?,
                    };
                    values = Some(Values { column: request.add_column(words.clone()), encoding });
                    numbers.insert(key, words);
                    Form::Values(
                        measure::result_type(function, &data_type, encoding),
                        measure::divisor(function, &data_type),
                    )
                }
                (Some(cells), None)
                    if orders(function)
                        && (is_text_or_truth || order.is_some() || !cells.has_values()) =>
                {
                    let (ranks, rows) = measure::ranks(cells, order.as_ref(), threads)?;
                    values = Some(Values {
                        column: request.add_column(ranks),
                        encoding: Encoding::Unsigned,
                    });
                    Form::Rows(table, column, Some(rows))
                }
                (Some(_), None) if data_type.is_null() => Form::Nulls(DataType::Float64),
                (Some(cells), None) => return Err(measure::refusal(cells, meaning, function)),
            };

            let (valid, name) = (mask.map(|mask| request.add_column(mask)), table.describe(column));
            let recipe = match form {
                Form::Nulls(_) => Recipe::new(request, Function::Count, None, valid, &name),
                Form::Values(DataType::Decimal128(..), _) if function == Function::Sum => {
                    Recipe::Fold(request.add_fold(Op::Sum(4), values, valid, &name))
                }
                _ => Recipe::new(request, function, values, valid, &name),
            };
            let least = match function {
                Function::Count | Function::CountDistinct => None,
                Function::Variance => Some(2),
                _ => valid.map(|_| 1),
            };
            let needs = least.map(|least| (request.add_fold(Op::Count, None, valid, &name), least));
            let is_copied = matches!(form, Form::Rows(..))
                || (orders(function) && *heading.field.data_type() == data_type);
            steps.push(Step { recipe, form, heading: is_copied.then_some(heading), needs });
        }
        Ok(Self(steps))
    }

    /// Takes results that are on the host, and the aggregates that were planned.
    pub async fn finish(
        self,
        device: &Device,
        mut grouped: Grouped,
        aggregates: &[Aggregate],
    ) -> Result<Vec<Cells<'t>>> {
        let (groups, mut parts) = (host_index(grouped.groups), Vec::new());
        for (Step { recipe, form, heading, needs }, aggregate) in self.0.into_iter().zip(aggregates)
        {
            let nulls = needs.map(|(fold, least)| {
                let counts = Numbers::of(&grouped.results[fold]);
                NullBuffer::new(BooleanBuffer::collect_bool(groups, |group| {
                    counts.get(group) >= least
                }))
            });
            let mut heading = heading.unwrap_or_else(|| Heading::plain("", form.data_type()));
            if nulls.as_ref().is_some_and(|nulls| nulls.null_count() > 0) {
                heading = heading.with_gaps();
            }
            heading.field.set_name(&aggregate.name);
            parts.push((recipe.result(device, &mut grouped).await?, form, heading, nulls));
        }
        // A result that is still shared would be copied.
        drop(grouped);
        let cells = parts.into_iter().map(|(results, form, heading, nulls)| match form {
            Form::Nulls(data_type) => Ok(Cells::Array(heading, new_null_array(&data_type, groups))),
            Form::Values(data_type, divisor) => measure::array(results, &data_type, divisor, nulls)
                .map(|it| Cells::Array(heading, it)),
            Form::Rows(table, column, list) => {
                let row = |(group, found): (usize, u64)| match &list {
                    _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(group)) => u64::MAX,
                    Some(rows) => rows[host_index(found)],
                    None => found,
                };
                ensure_room(results.bytes(), "aggregates")?;
                Ok(Cells::Rows(
                    CopiedColumn::new(heading, table.arrays(column).into())?,
                    table,
                    results.into_vec().into_iter().enumerate().map(row).collect(),
                ))
            }
        });
        cells.collect()
    }
}
