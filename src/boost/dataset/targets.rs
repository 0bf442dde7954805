//! Reads and checks what a table has beside its features: weights, labels, base margins and queries.

use std::collections::{HashMap, HashSet};

use num_traits::AsPrimitive;
use rayon::prelude::*;

use super::{Target, describe};
use crate::boost::collective::share::{Share, weight_of};
use crate::data::markers::is_missing_marker;
use crate::data::single;
use crate::data::{Chunk, ColumnKind, Columns, spelling};
use crate::device::tiles::narrow;
use crate::host_memory::{SpillBudget, Store};
use crate::{Error, Result, Rows, text};

const EMPTY: &str = "is empty or NaN";
const INFINITE: &str = "is infinite";

/// Where one value for each row comes from.
pub(super) enum SideInput<Column = usize> {
    Column(Column),
    Given(Vec<f64>),
}

/// One number for each row, as far as they have been read.
pub(super) struct Side {
    pub column: Option<usize>,
    description: String,
    pub numbers: Store<f64>,
}

impl Side {
    /// With room for so many `rows` of a column.
    pub fn new(
        origin: SideInput,
        role: &str,
        columns: &Columns,
        rows: usize,
        budget: &SpillBudget,
    ) -> Result<Self> {
        const NAME: &str = "labels and weights";
        let (column, numbers) = match origin {
            SideInput::Column(column) => (Some(column), budget.zeroed(NAME, rows)?),
            SideInput::Given(numbers) => (None, budget.adopt(NAME, numbers)?),
        };
        let description = describe(role, column.map(|column| columns.name(column)));
        Ok(Self { column, description, numbers })
    }

    /// Takes the chunk's values, whatever they are.
    pub fn take(&mut self, chunk: &Chunk<'_>) {
        if let Some(column) = self.column {
            chunk.numbers(column, 0..chunk.range().len(), &mut self.numbers[chunk.range()]);
        }
    }

    /// Takes the chunk's values, each of which must be finite and `valid`.
    pub fn read(
        &mut self,
        rows: &Rows<'_>,
        chunk: &Chunk<'_>,
        valid: fn(f64) -> bool,
    ) -> Result<()> {
        let range = chunk.range();
        self.take(chunk);
        let values = &self.numbers[range.clone()];
        match values.par_iter().position_first(|&value| !(value.is_finite() && valid(value))) {
            None => Ok(()),
            Some(row) if values[row].is_nan() => Err(self.fault(rows, range.start + row, EMPTY)),
            Some(row) if values[row].is_infinite() => {
                Err(self.fault(rows, range.start + row, INFINITE))
            }
            Some(row) if single(values[row]).is_finite() => {
                Err(self.fault(rows, range.start + row, "is negative"))
            }
            Some(row) => {
                Err(self.fault(rows, range.start + row, "is beyond the range of 32-bit floats"))
            }
        }
    }

    fn fault(&self, rows: &Rows<'_>, row: usize, what: &str) -> Error {
        Error::Data(format!("{}: {} {what}", rows.locate(row as u64), self.description))
    }
}

/// The labels, as far as they have been read.
pub(super) struct LabelReader {
    side: Side,
    /// The target column, if it is read as text.
    text_column: Option<usize>,
    /// For each row, the code of its text. Codes are given out in order of appearance.
    codes: Store<u32>,
    /// Each text's code and first row.
    known: HashMap<String, (u32, usize)>,
}

impl LabelReader {
    pub fn new(
        origin: SideInput,
        columns: &Columns,
        kinds: &[Option<ColumnKind>],
        rows: usize,
        budget: &SpillBudget,
    ) -> Result<Self> {
        let text_column = match origin {
            SideInput::Column(column) if kinds[column] == Some(ColumnKind::Text) => Some(column),
            _ => None,
        };
        let [numbers, codes] = if text_column.is_some() { [0, rows] } else { [rows, 0] };
        let side = Side::new(origin, "the target", columns, numbers, budget)?;
        Ok(Self {
            side,
            text_column,
            codes: budget.zeroed("labels", codes)?,
            known: HashMap::new(),
        })
    }

    pub fn column(&self) -> Option<usize> {
        self.side.column
    }

    pub fn read(
        &mut self,
        rows: &Rows<'_>,
        chunk: &Chunk<'_>,
        weights: Option<&[f32]>,
    ) -> Result<()> {
        let Some(column) = self.text_column else { return self.side.read(rows, chunk, |_| true) };
        let mut scratch = String::new();
        for (index, row) in chunk.range().enumerate() {
            let text = chunk.text(column, index, &mut scratch);
            let text = text.ok_or_else(|| self.side.fault(rows, row, EMPTY))?;
            let code = match self.known.get(text) {
                _ if weight_of(weights, row) == 0.0 => 0,
                Some(&(code, _)) => code,
                None => {
                    let code = narrow("different labels", self.known.len())?;
                    self.known.entry(text.into()).or_insert((code, row)).0
                }
            };
            self.codes[row] = code;
        }
        Ok(())
    }

    pub fn finish(mut self, rows: &Rows<'_>, share: &Share) -> Result<Target> {
        if self.text_column.is_none() {
            return Ok(Target::Numbers(self.side.numbers));
        }
        let own = self.known.iter().map(|(text, &(_, row))| (share.number(row), text.clone()));
        let mut firsts = share.team.gather_any(Vec::from_iter(own))?.concat();
        firsts.sort_unstable();
        let mut seen = HashSet::new();
        let texts: Vec<_> =
            firsts.into_iter().map(|it| it.1).filter(|text| seen.insert(text.clone())).collect();
        // Among words, `NA` or `inf` may be a class. Among numbers they are faults, as NaN always is.
        let numeric = texts.iter().all(|it| it.parse::<f64>().is_ok() || is_missing_marker(it));
        // Other workers may have met the texts in another order.
        let mut new_codes = vec![0; self.known.len().max(1)];
        for (index, text) in texts.iter().enumerate() {
            let Some(&(code, row)) = self.known.get(text) else { continue };
            new_codes[code as usize] = narrow("different labels", index)?;
            let fault = match text.parse::<f64>() {
                Ok(number) if number.is_nan() => EMPTY,
                Ok(number) if numeric && number.is_infinite() => INFINITE,
                Err(_) if numeric => EMPTY,
                _ => continue,
            };
            return Err(self.side.fault(rows, row, fault));
        }
        self.codes.par_iter_mut().for_each(|code| *code = new_codes[*code as usize]);
        Ok(Target::Texts { codes: self.codes, texts, is_ordered: false })
    }
}

impl Target {
    /// Takes the labels for indices among `classes`.
    pub(super) fn named(
        &self,
        rows: &Rows<'_>,
        classes: Vec<String>,
        budget: &SpillBudget,
    ) -> Result<Self> {
        let Self::Numbers(indices) = self else {
            return Err(Error::Data("labels that are places among classes must be numbers".into()));
        };
        let mut seen = HashSet::new();
        if let Some(class) = classes.iter().find(|&class| !seen.insert(class)) {
            return Err(Error::Data(format!("the class {class:?} is listed twice")));
        }
        let is_index = |it: f64| it.fract() == 0.0 && (0.0..classes.len() as f64).contains(&it);
        if let Some(row) = indices.par_iter().position_first(|&index| !is_index(index)) {
            let (at, label, count) = (rows.locate(row as u64), indices[row], classes.len());
            return Err(Error::Data(format!("{at}: {label} is no place among {count} classes")));
        }
        let codes = budget.filled("labels", indices.len(), |row| indices[row].as_())?;
        Ok(Self::Texts { codes, texts: classes, is_ordered: true })
    }
}

/// Finds where each query's rows start.
pub(super) struct QueryReader {
    origin: SideInput,
    starts: Vec<usize>,
    current: String,
    /// Each query's first row.
    seen: HashMap<String, usize>,
}

impl QueryReader {
    pub fn new(origin: SideInput) -> Self {
        Self { origin, starts: Vec::new(), current: String::new(), seen: HashMap::new() }
    }

    pub fn read(&mut self, rows: &Rows<'_>, chunk: &Chunk<'_>) -> Result<()> {
        let mut scratch = String::new();
        for (index, row) in chunk.range().enumerate() {
            let fault = |what: &str| Error::Data(format!("{}: {what}", rows.locate(row as u64)));
            let query = match &self.origin {
                SideInput::Column(column) => chunk.text(*column, index, &mut scratch),
                SideInput::Given(numbers) if row > 0 && numbers[row] == numbers[row - 1] => {
                    continue;
                }
                SideInput::Given(numbers) => spelling::double(numbers[row], &mut scratch),
            };
            let query = query.ok_or_else(|| fault("the query is empty"))?;
            if row == 0 || query != self.current {
                if self.seen.insert(query.into(), row).is_some() {
                    return Err(fault(&format!(
                        "the query {query:?} came earlier too; sort the rows by their query"
                    )));
                }
                query.clone_into(&mut self.current);
                self.starts.push(row);
            }
        }
        Ok(())
    }

    /// The starts, and the end of the last query.
    pub fn finish(mut self, rows: usize, share: &Share) -> Result<Vec<usize>> {
        self.starts.push(rows);
        if share.team.is_spread() {
            self.check_edges(share)?;
        }
        Ok(self.starts)
    }

    /// Makes sure that no query goes on where a worker's rows end.
    fn check_edges(&self, share: &Share) -> Result<()> {
        let refusal = |query: &str| {
            let rule = "a query's rows must be neighbours, and all on one worker";
            Err(Error::Data(format!("the query {query} is divided; {rule}")))
        };
        let mut edges = HashSet::new();
        for run in share.runs().filter(|_| !share.is_empty()) {
            let Ok(next) = self.starts.binary_search(&run.end) else {
                return refusal(&format!("of {}", text::row(run.end as u64)));
            };
            edges.extend([run.start, self.starts[next - 1]]);
        }
        // Queries that were given by their sizes have no names.
        let are_named = matches!(self.origin, SideInput::Column(_));
        let own = self.seen.iter().filter(|it| are_named && edges.contains(it.1));
        let mut names = share.team.gather_any(Vec::from_iter(own.map(|it| it.0.clone())))?.concat();
        names.sort_unstable();
        names
            .windows(2)
            .find(|it| it[0] == it[1])
            .map_or(Ok(()), |it| refusal(&format!("{:?}", it[0])))
    }
}
