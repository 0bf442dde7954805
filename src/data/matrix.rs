//! Matrices of any numeric type, read where they lie.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use half::f16;
use ndarray::{ArrayView2, Axis};

use super::{Rows, Source};

macro_rules! matrices {
    ($($variant:ident: $type:ty, $array:ident => $widen:expr,)*) => {
        #[derive(Clone, Copy)]
        pub(super) enum Matrix<'a> { $($variant(ArrayView2<'a, $type>),)* }

        impl Matrix<'_> {
            /// Rows and columns.
            pub fn dim(&self) -> (usize, usize) {
                match self { $(Self::$variant(matrix) => matrix.dim(),)* }
            }

            pub fn rows(self, rows: Range<usize>) -> Self {
                match self {
                    $(Self::$variant(all) => Self::$variant(all.slice_axis_move(Axis(0), rows.into())),)*
                }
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
                        out.iter_mut().zip(rows).for_each(|(out, row)| *out = $widen(values[row]));
                    }
                )*}
            }
        }

        $(impl<'a> From<ArrayView2<'a, $type>> for Rows<'a> {
            fn from(matrix: ArrayView2<'a, $type>) -> Self {
                Self(Source::Matrix(Matrix::$variant(matrix)))
            }
        })*
    };
}

matrices! {
    F16: f16, Float16Array => f16::to_f64_const,
    F32: f32, Float32Array => f64::from,
    F64: f64, Float64Array => f64::from,
    I8: i8, Int8Array => f64::from,
    I16: i16, Int16Array => f64::from,
    I32: i32, Int32Array => f64::from,
    I64: i64, Int64Array => |value| value as f64,
    U8: u8, UInt8Array => f64::from,
    U16: u16, UInt16Array => f64::from,
    U32: u32, UInt32Array => f64::from,
    U64: u64, UInt64Array => |value| value as f64,
    Bool: bool, BooleanArray => f64::from,
}
