//! From a table's aggregates to the engine's folds, and from their results to Arrow arrays.

use std::collections::HashMap;

use arrow_array::{ArrayRef, new_null_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;

use super::annotations::{self, Annotations, Heading};
use super::cells::{self, Column, logical_type};
use super::output::CopiedColumn;
use super::quantiles::Quantile;
use super::sources::{Sources, adds_up, orders, picks_a_cell};
use super::sums::Sums;
use super::{Aggregate, categories, keys, measure};
use crate::data::Whole;
use crate::device::array::Encoding;
use crate::device::raw_column::RawColumn;
use crate::device::tiles::host_index;
use crate::hash::aggregate::{self, Function, Recipe};
use crate::hash::group::{Grouped, Numbers, Op, Request, Values};
use crate::hash::lists::Lists;
use crate::host_memory::ensure_room;
use crate::{Device, Error, Result};

/// What an aggregate's result is made of.
enum Form<'t> {
    /// Values of a type, each to be divided by a number if there is one.
    Values(DataType, Option<f64>),
    /// Rows of a column. With a list, the result is an index in that.
    Rows(&'t Whole, usize, Option<Vec<u64>>),
    /// The column has no values.
    Nulls(DataType),
    Done(ArrayRef),
}

impl Form<'_> {
    fn data_type(&self) -> DataType {
        match self {
            Self::Values(data_type, _) | Self::Nulls(data_type) => data_type.clone(),
            Self::Rows(table, column, _) => table.data_type(*column).clone(),
            Self::Done(array) => array.data_type().clone(),
        }
    }
}

/// How an aggregate comes from the engine's results.
enum Way<'t> {
    Folds(Recipe),
    Sums(Sums<usize>),
    Quantile(Quantile<'t>),
}

struct Step<'t> {
    way: Way<'t>,
    form: Form<'t>,
    /// That of the column, if the result is some of its values.
    heading: Option<Heading>,
    /// The fold that counts a group's values, and how many it takes for a result.
    needs: Option<(usize, u64)>,
}

pub(super) struct Aggregation<'t> {
    steps: Vec<Step<'t>>,
    keeps_sums: bool,
}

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
    /// Adds the columns and folds for all aggregates to `request`. With `keeps_sums`, those that add
    /// up are left unfinished.
    pub async fn plan(
        device: &Device,
        request: &mut Request<'t>,
        sources: &'t Sources<'_>,
        cells: &'t [Option<Column<'_>>],
        annotations: &Annotations,
        keeps_sums: bool,
    ) -> Result<Self> {
        let (threads, mut steps) = (device.threads(), Vec::new());
        let (mut masks, mut numbers) = (HashMap::new(), HashMap::new());
        for (&(function, column), cells) in sources.aggregates.iter().zip(cells) {
            let counted = Form::Values(DataType::Int64, None);
            let Some(column) = column else {
                steps.push(Step {
                    way: Way::Folds(Recipe::new(request, function, None, None, "")),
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
            let (mut mask, mut values, mut quantile) = (masks.get(&key).cloned(), None, None);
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
            let is_wide = encoding.is_some()
                && cells.as_ref().is_some_and(|it| measure::is_wide(it, threads));
            let (encoding, mut upper) = (encoding.filter(|_| !(is_wide && orders(function))), None);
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
                    if is_wide && !matches!(function, Function::Sum | Function::Mean) {
                        let name = table.describe(column);
                        return Err(Error::Data(format!(
                            "{name} has a decimal whose digits do not fit 64 bits"
                        )));
                    } else if is_wide {
                        upper = Some(Values {
                            column: request.add_column(measure::upper_halves(cells, threads)?),
                            encoding,
                        });
                    }
                    let words = match numbers.remove(&key) {
                        Some(words) => words,
                        None => measure::numbers(cells, encoding, threads)?,
                    };
                    let own = if is_wide { Encoding::Unsigned } else { encoding };
                    if let Function::Quantile(share) = function {
                        let (values, valid, share) =
                            (words.clone(), mask.clone(), f64::from_bits(share));
                        let is_whole = measure::is_time(&data_type);
                        quantile = Some(Quantile { values, encoding, valid, share, is_whole });
                    } else {
                        values = Some(Values {
                            column: request.add_column(words.clone()),
                            encoding: own,
                        });
                    }
                    numbers.insert(key, words);
                    Form::Values(
                        measure::result_type(function, &data_type, encoding),
                        measure::divisor(function, &data_type),
                    )
                }
                (Some(cells), None)
                    if orders(function)
                        && (is_text_or_truth
                            || is_wide
                            || order.is_some()
                            || !cells.has_values()) =>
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
            let way = match (&form, values, quantile) {
                (.., Some(quantile)) => Way::Quantile(quantile),
                (Form::Nulls(_), ..) => {
                    Way::Folds(Recipe::new(request, Function::Count, None, valid, &name))
                }
                (Form::Values(result, divisor), Some(values), _)
                    if adds_up(function) && (keeps_sums || is_wide || measure::is_time(result)) =>
                {
                    let result = (function, result.clone(), *divisor);
                    Way::Sums(Sums::plan(request, result, (values, upper), (valid, &name)))
                }
                (Form::Values(DataType::Decimal128(..), _), ..) if function == Function::Sum => {
                    Way::Folds(Recipe::Fold(request.add_fold(Op::Sum(4), values, valid, &name)))
                }
                _ => Way::Folds(Recipe::new(request, function, values, valid, &name)),
            };
            let least = match function {
                Function::Count | Function::CountDistinct => None,
                Function::Variance | Function::Std => Some(2),
                _ => valid.map(|_| 1),
            };
            let needs = least.map(|least| (request.add_fold(Op::Count, None, valid, &name), least));
            let is_copied = matches!(form, Form::Rows(..))
                || (orders(function) && *heading.field.data_type() == data_type);
            steps.push(Step { way, form, heading: is_copied.then_some(heading), needs });
        }
        Ok(Self { steps, keeps_sums })
    }

    /// Takes results that are on the host, and the aggregates that were planned. An aggregate whose sums
    /// are kept has those beside its cells, which are null.
    pub async fn finish(
        self,
        device: &Device,
        mut grouped: Grouped,
        aggregates: &[Aggregate],
    ) -> Result<(Vec<Cells<'t>>, Vec<Option<Sums>>)> {
        let (groups, threads) = (host_index(grouped.groups), device.threads());
        let (mut parts, mut kept, mut lists) = (Vec::new(), Vec::new(), None);
        for (Step { way, mut form, heading, needs }, aggregate) in
            self.steps.into_iter().zip(aggregates)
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
            let (mut results, mut sums) = (RawColumn::empty(2), None);
            match way {
                Way::Folds(recipe) => results = recipe.result(device, &mut grouped).await?,
                Way::Sums(folds) if self.keeps_sums => {
                    (sums, form) = (Some(folds.take(&grouped)), Form::Nulls(form.data_type()));
                }
                Way::Sums(folds) => {
                    let (sums, same) = (folds.take(&grouped), Vec::from_iter(0..groups));
                    form =
                        Form::Done(Sums::finish(device, &[(&sums, &same)], grouped.groups).await?);
                }
                Way::Quantile(mut quantile) => {
                    quantile.values = quantile.values.on_host(device).await?;
                    let lists = match &mut lists {
                        Some(lists) => lists,
                        none => none
                            .insert(threads.run(|| Lists::new(Numbers::of(&grouped.ids), groups))?),
                    };
                    results = quantile.of_groups(lists, grouped.groups, threads)?;
                }
            }
            parts.push((results, form, heading, nulls));
            kept.push(sums);
        }
        // A result that is still shared would be copied.
        drop(grouped);
        let cells = parts.into_iter().map(|(results, form, heading, nulls)| match form {
            Form::Nulls(data_type) => Ok(Cells::Array(heading, new_null_array(&data_type, groups))),
            Form::Done(array) => Ok(Cells::Array(heading, array)),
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
        Ok((cells.collect::<Result<_>>()?, kept))
    }
}
