//! The input of a search or a clustering: a matrix with a row for each point.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use ndarray::{Array2, ArrayView2, CowArray, Ix2};
use rayon::prelude::*;

use super::{origin, single};
use crate::data::{ColumnKind, Whole, arrow};
use crate::device::tiles::host_index;
use crate::primitives::host;
use crate::vectors::vectorised;
use crate::{Device, Error, Result, Rows, host_memory, text};

const MAX_DIMS: usize = 4096;
/// The top of the u32 range marks what is no point, and a tree has twice as many nodes as points.
const MAX_ROWS: usize = (1 << 31) - 1;

/// Points of 1 to 4,096 dimensions. They are made by `into()` from an `ArrayView2` or `Array2` of
/// `f32` or `f64`, from a reference to other `Points`, or by [`Points::from_table`].
#[derive(Clone, Debug)]
pub struct Points<'a> {
    matrix: Matrix<'a>,
    /// What each column of the matrix is measured from. It is empty where all are zero.
    origins: Vec<f64>,
}

#[derive(Clone, Debug)]
enum Matrix<'a> {
    Single(CowArray<'a, f32, Ix2>),
    Double(CowArray<'a, f64, Ix2>),
}

macro_rules! conversions {
    ($($from:ty => $variant:ident),*) => {$(
        impl<'a> From<$from> for Points<'a> {
            fn from(matrix: $from) -> Self {
                Self { matrix: Matrix::$variant(matrix.into()), origins: Vec::new() }
            }
        }
    )*};
}
conversions!(ArrayView2<'a, f32> => Single, ArrayView2<'a, f64> => Double, Array2<f32> => Single, Array2<f64> => Double);

impl<'a> From<&'a Points<'_>> for Points<'a> {
    fn from(points: &'a Points<'_>) -> Self {
        let matrix = match &points.matrix {
            Matrix::Single(matrix) => Matrix::Single(matrix.view().into()),
            Matrix::Double(matrix) => Matrix::Double(matrix.view().into()),
        };
        Self { matrix, origins: points.origins.clone() }
    }
}

impl Points<'_> {
    /// The columns `names` of a table, in that order. A column holds numbers, or in each row a list
    /// of equally many. A null becomes NaN.
    pub fn from_table<'t>(
        device: &Device,
        table: impl Into<Rows<'t>>,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Points<'static>> {
        let rows: Rows<'_> = table.into();
        let columns = rows.columns();
        let wanted: Vec<_> =
            names.into_iter().map(|name| columns.find(name.as_ref())).collect::<Result<_>>()?;
        for &column in &wanted {
            let data_type = element_type(columns.data_type(column));
            if arrow::kind_of(data_type) != Some(ColumnKind::Number) || data_type.is_temporal() {
                let (name, table) = (columns.name(column).into(), rows.name());
                return Err(Error::NotNumeric { table, name });
            }
        }
        let table = Whole::read_as(device, rows, &wanted, ColumnKind::Number)?;
        let widths: Vec<_> =
            wanted.iter().map(|&column| width(&table, column)).collect::<Result<_>>()?;
        let is_single = |&column: &usize| {
            matches!(element_type(table.data_type(column)), DataType::Float16 | DataType::Float32)
        };
        let columns: Vec<_> = wanted.iter().copied().zip(widths).collect();
        if wanted.iter().all(is_single) {
            return device.threads().run(|| gather(&table, &columns, single)).map(Into::into);
        }
        let mut matrix = device.threads().run(|| gather(&table, &columns, |value| value))?;
        let (mut origins, mut dim) = (vec![0.0; matrix.ncols()], 0);
        for (column, width) in columns {
            if width == 1 {
                origins[dim] = origin::subtract(device, rows, column, matrix.column_mut(dim))?;
            }
            dim += width;
        }
        Ok(Points { origins, ..matrix.into() })
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        self.shape().0
    }

    /// The number of coordinates of each.
    pub fn dims(&self) -> usize {
        self.shape().1
    }

    /// One coordinate. It panics if there is no such one.
    #[inline]
    pub fn get(&self, row: usize, dim: usize) -> f64 {
        self.relative(row, dim) + self.origin(dim)
    }

    pub(super) fn origin(&self, dim: usize) -> f64 {
        self.origins.get(dim).copied().unwrap_or(0.0)
    }

    /// A coordinate less its column's origin.
    #[inline]
    pub(super) fn relative(&self, row: usize, dim: usize) -> f64 {
        match &self.matrix {
            Matrix::Single(matrix) => matrix[[row, dim]].into(),
            Matrix::Double(matrix) => matrix[[row, dim]],
        }
    }

    fn shape(&self) -> (usize, usize) {
        match &self.matrix {
            Matrix::Single(matrix) => matrix.dim(),
            Matrix::Double(matrix) => matrix.dim(),
        }
    }

    /// Less the origins.
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = f64> + Clone {
        (0..self.dims()).map(move |dim| self.relative(row, dim))
    }

    /// The same, copied to `out`, where loops over it vectorise.
    #[inline(always)]
    pub(super) fn copy_row(&self, row: usize, out: &mut [f64]) {
        #[inline(always)]
        fn copy<T: Copy + Into<f64>>(row: ndarray::ArrayView1<'_, T>, out: &mut [f64]) {
            match row.as_slice() {
                Some(values) => out.iter_mut().zip(values).for_each(|(out, &it)| *out = it.into()),
                None => out.iter_mut().zip(row).for_each(|(out, &it)| *out = it.into()),
            }
        }
        match &self.matrix {
            Matrix::Single(matrix) => copy(matrix.row(row), out),
            Matrix::Double(matrix) => copy(matrix.row(row), out),
        }
    }

    pub(super) fn is_double(&self) -> bool {
        matches!(self.matrix, Matrix::Double(_))
    }

    pub(super) fn check_shape(&self) -> Result<()> {
        let (rows, dims) = self.shape();
        if !(1..=MAX_DIMS).contains(&dims) {
            return Err(Error::Data(format!(
                "the points have {dims} dimensions, but must have 1 to 4,096"
            )));
        }
        if rows > MAX_ROWS {
            let what = "the count of points".into();
            return Err(Error::Limit { what, needed: rows as u64, limit: MAX_ROWS as u64 });
        }
        Ok(())
    }

    /// For queries, which need the `dims` of the points.
    pub(super) fn check_dims(&self, dims: usize) -> Result<()> {
        match self.dims() {
            given if given == dims => self.check_shape(),
            given => Err(Error::Data(format!(
                "the queries have {given} dimensions, but the points have {dims}"
            ))),
        }
    }

    /// The rows whose coordinates are all finite, of those that `keep` holds for.
    pub(super) fn finite_rows(&self, keep: impl Fn(usize) -> bool + Sync) -> Vec<u32> {
        let of_range = |rows: std::ops::Range<usize>| {
            let (mut values, mut finite) = (vec![0.0; self.dims()], Vec::with_capacity(rows.len()));
            vectorised!(for row in rows {
                self.copy_row(row, &mut values);
                if values.iter().fold(keep(row), |all, it| all & it.is_finite()) {
                    finite.push(super::number(row));
                }
            });
            finite
        };
        host::ranges(self.rows(), 1 << 12).map(of_range).collect::<Vec<_>>().concat()
    }

    /// All rows, or an error that names the first with a coordinate that is not finite.
    pub(super) fn all_rows(&self, what: &str) -> Result<Vec<u32>> {
        self.check_shape()?;
        let rows = self.finite_rows(|_| true);
        match (0..self.rows()).find(|&row| rows.get(row).is_none_or(|&found| found as usize != row))
        {
            Some(row) => Err(Error::Data(format!(
                "{} of the {what} has a missing or infinite coordinate",
                text::row(row as u64)
            ))),
            None => Ok(rows),
        }
    }
}

fn element_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::FixedSizeList(field, _) | DataType::List(field) | DataType::LargeList(field) => {
            field.data_type()
        }
        other => other,
    }
}

/// The array that holds a cell's numbers, and where they are in it.
fn cell(array: &dyn Array, row: usize) -> (&dyn Array, std::ops::Range<usize>) {
    let span =
        |start: i64, end: i64| host_index(start.unsigned_abs())..host_index(end.unsigned_abs());
    if let Some(lists) = array.as_fixed_size_list_opt() {
        let size = lists.value_length().unsigned_abs() as usize;
        (lists.values(), row * size..(row + 1) * size)
    } else if let Some(lists) = array.as_list_opt::<i32>() {
        (lists.values(), span(lists.offsets()[row].into(), lists.offsets()[row + 1].into()))
    } else if let Some(lists) = array.as_list_opt::<i64>() {
        (lists.values(), span(lists.offsets()[row], lists.offsets()[row + 1]))
    } else {
        (array, row..row + 1)
    }
}

/// The numbers in each cell of a column.
fn width(table: &Whole, column: usize) -> Result<usize> {
    if element_type(table.data_type(column)) == table.data_type(column) {
        return Ok(1);
    }
    let cells =
        table.arrays(column).iter().flat_map(|array| (0..array.len()).map(move |row| (array, row)));
    let mut lens = (0..)
        .zip(cells)
        .filter(|(_, (array, row))| array.is_valid(*row))
        .map(|(at, (array, row))| (at, cell(array, row).1.len()));
    let width = lens.next().map_or(1, |(_, len)| len);
    match lens.find(|&(_, len)| len != width) {
        Some((row, len)) => Err(Error::Data(format!(
            "{} has {len} numbers in {}, but {width} before",
            table.describe(column),
            text::row(row)
        ))),
        None => Ok(width),
    }
}

fn gather<T: bytemuck::Pod + Send>(
    table: &Whole,
    columns: &[(usize, usize)],
    convert: impl Fn(f64) -> T + Sync,
) -> Result<Array2<T>> {
    let (rows, dims) =
        (host_index(table.len()), columns.iter().map(|column| column.1).sum::<usize>());
    let mut values = host_memory::zeroed("points", rows.saturating_mul(dims))?;
    let lens = table.starts.windows(2).map(|ends| host_index(ends[1] - ends[0]) * dims);
    host::split(&mut values, lens).into_par_iter().enumerate().for_each(|(batch, values)| {
        let rows = values.par_chunks_exact_mut(dims.max(1)).enumerate();
        rows.for_each_init(
            || vec![0.0; dims],
            |numbers, (row, out)| {
                let mut rest = &mut numbers[..];
                for &(column, width) in columns {
                    let (array, numbers) = (
                        &table.arrays(column)[batch],
                        rest.split_off_mut(..width).unwrap_or_default(),
                    );
                    match array.is_valid(row).then(|| cell(array, row)) {
                        Some((values, range)) => arrow::numbers(values, range, numbers),
                        None => numbers.fill(f64::NAN),
                    }
                }
                out.iter_mut().zip(numbers).for_each(|(out, number)| *out = convert(*number));
            },
        );
    });
    Array2::from_shape_vec((rows, dims), values).map_err(|error| Error::Data(error.to_string()))
}
