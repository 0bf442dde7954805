//! Matrices of any numeric type, read where they lie.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use half::f16;
use ndarray::{ArrayView2, Axis};

use super::scalar::sealed::Widen;
use super::{Container, Rows, single};
use crate::primitives::host::prefetch;
use crate::vectors::vectorised;

fn singles_by_rows<T: Widen, const N: usize>(
    matrix: ArrayView2<'_, T>,
    columns: &[Option<usize>; N],
    rows: Range<usize>,
    out: &mut [[f32; N]],
) -> bool {
    if matrix.strides()[1] != 1 {
        return false;
    }
    let mut wanted = columns.iter().enumerate().filter_map(|(lane, it)| Some((lane, (*it)?)));
    let first = wanted.next().and_then(|(lane, column)| column.checked_sub(lane));
    let first = first.filter(|first| wanted.all(|(lane, column)| column == first + lane));
    let indices = columns.map(Option::unwrap_or_default);
    vectorised!(for (out, row) in out.iter_mut().zip(rows) {
        let row = matrix.row(row).to_slice().expect("the stride is 1");
        match first.and_then(|first| row[first..].first_chunk::<N>()) {
            Some(values) => (0..N).for_each(|lane| out[lane] = single(values[lane].widen())),
            None => (0..N).for_each(|lane| out[lane] = single(row[indices[lane]].widen())),
        }
    });
    true
}

macro_rules! matrices {
    ($($variant:ident: $type:ty, $array:ident,)*) => {
        #[derive(Clone, Copy)]
        pub(super) enum Matrix<'a> { $($variant(ArrayView2<'a, $type>),)* }

        impl<'a> Matrix<'a> {
            pub fn reborrow<'b>(self) -> Matrix<'b> where 'a: 'b {
                match self { $(Self::$variant(matrix) => Matrix::$variant(matrix.reborrow()),)* }
            }

            /// Rows and columns.
            pub fn dim(&self) -> (usize, usize) {
                match self { $(Self::$variant(matrix) => matrix.dim(),)* }
            }

            pub fn rows(self, rows: Range<usize>) -> Self {
                match self {
                    $(Self::$variant(all) => Self::$variant(all.slice_axis_move(Axis(0), rows.into())),)*
                }
            }

            pub fn prefetch(&self, row: usize, column: usize) {
                match self { $(Self::$variant(all) => prefetch(&all[[row, column]]),)* }
            }

            /// A copy of a column, in its own type.
            pub fn array(&self, column: usize) -> ArrayRef {
                match self {
                    $(Self::$variant(all) => Arc::new(arrow_array::$array::from(all.column(column).to_vec())),)*
                }
            }

            /// Writes the values of `rows` to the start of `out`.
            pub fn numbers(&self, column: usize, rows: impl Iterator<Item = usize>, out: &mut [f64]) {
                match self {$(
                    Self::$variant(matrix) => {
                        let values = matrix.column(column);
                        out.iter_mut().zip(rows).for_each(|(out, row)| *out = values[row].widen());
                    }
                )*}
            }

            /// As [`super::Chunk::singles`], if the values of a row lie side by side. Returns whether
            /// they do.
            pub fn singles_by_rows<const N: usize>(
                &self,
                columns: &[Option<usize>; N],
                rows: Range<usize>,
                out: &mut [[f32; N]],
            ) -> bool {
                match self {
                    $(Self::$variant(all) => singles_by_rows(*all, columns, rows, out),)*
                }
            }
        }

        $(impl<'a> From<ArrayView2<'a, $type>> for Rows<'a> {
            fn from(matrix: ArrayView2<'a, $type>) -> Self {
                Self(Container::Matrix(Matrix::$variant(matrix)), None)
            }
        })*
    };
}

matrices! {
    F16: f16, Float16Array,
    F32: f32, Float32Array,
    F64: f64, Float64Array,
    I8: i8, Int8Array,
    I16: i16, Int16Array,
    I32: i32, Int32Array,
    I64: i64, Int64Array,
    U8: u8, UInt8Array,
    U16: u16, UInt16Array,
    U32: u32, UInt32Array,
    U64: u64, UInt64Array,
    Bool: bool, BooleanArray,
}
