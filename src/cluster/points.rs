//! The input of a search or a clustering: a matrix with a row for each point.

use std::fmt;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2, CowArray, Ix2};
use rayon::prelude::*;

use crate::host_memory::Store;
use crate::primitives::host;
use crate::vectors::vectorised;
use crate::{Error, Result, host_memory, text};

const MAX_DIMS: usize = 4096;
/// The top of the u32 range marks what is no point, and a tree has twice as many nodes as points.
const MAX_ROWS: usize = (1 << 31) - 1;

/// Points of 1 to 4,096 dimensions. They are made by `into()` from an `ArrayView2` or `Array2` of
/// `f32` or `f64`, from a reference to other `Points`, or by [`Points::from_table`].
#[derive(Clone)]
pub struct Points<'a> {
    pub(super) matrix: Matrix<'a>,
    /// What each column of the matrix is measured from. It is empty where all are zero.
    pub(super) origins: Vec<f64>,
}

#[derive(Clone)]
pub(super) enum Matrix<'a> {
    Single(Cells<'a, f32>),
    Double(Cells<'a, f64>),
}

#[derive(Clone)]
pub(super) enum Cells<'a, T> {
    Array(CowArray<'a, T, Ix2>),
    /// Row after row, in memory or in a file, with their shape.
    Kept(Arc<Store<T>>, (usize, usize)),
}

impl<T> Cells<'_, T> {
    #[inline(always)]
    fn view(&self) -> ArrayView2<'_, T> {
        match self {
            Self::Array(array) => array.view(),
            Self::Kept(cells, shape) => ArrayView2::from_shape(*shape, cells).expect("it fits"),
        }
    }
}

impl fmt::Debug for Points<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Points({} rows, {} dimensions)", self.rows(), self.dims())
    }
}

macro_rules! conversions {
    ($($from:ty => $variant:ident),*) => {$(
        impl<'a> From<$from> for Points<'a> {
            fn from(matrix: $from) -> Self {
                Self { matrix: Matrix::$variant(Cells::Array(matrix.into())), origins: Vec::new() }
            }
        }
    )*};
}
conversions!(ArrayView2<'a, f32> => Single, ArrayView2<'a, f64> => Double, Array2<f32> => Single, Array2<f64> => Double);

impl<'a> From<&'a Points<'_>> for Points<'a> {
    fn from(points: &'a Points<'_>) -> Self {
        let matrix = match &points.matrix {
            Matrix::Single(matrix) => Matrix::Single(Cells::Array(matrix.view().into())),
            Matrix::Double(matrix) => Matrix::Double(Cells::Array(matrix.view().into())),
        };
        Self { matrix, origins: points.origins.clone() }
    }
}

impl Points<'_> {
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
            Matrix::Single(matrix) => matrix.view()[[row, dim]].into(),
            Matrix::Double(matrix) => matrix.view()[[row, dim]],
        }
    }

    fn shape(&self) -> (usize, usize) {
        match &self.matrix {
            Matrix::Single(matrix) => matrix.view().dim(),
            Matrix::Double(matrix) => matrix.view().dim(),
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
            Matrix::Single(matrix) => copy(matrix.view().row(row), out),
            Matrix::Double(matrix) => copy(matrix.view().row(row), out),
        }
    }

    /// A copy of some rows.
    pub(super) fn select(&self, rows: &[u32]) -> Result<Points<'static>> {
        fn copy<T: bytemuck::Pod + Send + Sync>(
            all: ArrayView2<'_, T>,
            rows: &[u32],
        ) -> Result<Cells<'static, T>> {
            let mut values = host_memory::zeroed("points", rows.len() * all.ncols())?;
            let lines = values.par_chunks_mut(all.ncols()).zip(rows);
            lines.for_each(|(to, &row)| ndarray::aview_mut1(to).assign(&all.row(row as usize)));
            let array = Array2::from_shape_vec((rows.len(), all.ncols()), values);
            Ok(Cells::Array(array.expect("the sizes agree").into()))
        }
        let matrix = match &self.matrix {
            Matrix::Single(all) => Matrix::Single(copy(all.view(), rows)?),
            Matrix::Double(all) => Matrix::Double(copy(all.view(), rows)?),
        };
        Ok(Points { matrix, origins: self.origins.clone() })
    }

    /// Those of its cells, if they lie row after row.
    pub(super) fn bytes(&self) -> Option<&[u8]> {
        match &self.matrix {
            Matrix::Single(all) => all.view().to_slice().map(bytemuck::cast_slice),
            Matrix::Double(all) => all.view().to_slice().map(bytemuck::cast_slice),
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
        let parts: Vec<_> = host::ranges(self.rows(), 1 << 12).map(of_range).collect();
        let mut rows = host_memory::filled(0, parts.iter().map(Vec::len).sum());
        let outs = host::split(&mut rows, parts.iter().map(Vec::len));
        outs.into_par_iter().zip(parts).for_each(|(out, part)| out.copy_from_slice(&part));
        rows
    }

    /// All rows, or an error that names the first with a coordinate that is not finite.
    pub(super) fn all_rows(&self, what: &str) -> Result<Vec<u32>> {
        self.check_shape()?;
        let rows = self.finite_rows(|_| true);
        let is_left_out = |&row: &usize| rows.get(row).is_none_or(|&found| found as usize != row);
        match (rows.len() < self.rows()).then(|| (0..self.rows()).find(is_left_out)).flatten() {
            Some(row) => Err(Error::Data(format!(
                "{} of the {what} has a missing or infinite coordinate",
                text::row(row as u64)
            ))),
            None => Ok(rows),
        }
    }
}
