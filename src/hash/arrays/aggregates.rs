//! The aggregates of a group-by on arrays, each with the type of its result.

use crate::device::array::{Encoding, Sealed};
use crate::device::raw_column::RawColumn;
use crate::hash::aggregate::Function;
use crate::hash::{Input, Number};
use crate::{Device, Result};

/// One aggregate, as the engine sees it.
pub struct Wanted<'a> {
    pub(super) function: Function,
    pub(super) values: Option<(RawColumn<'a>, Encoding)>,
}

type Results = std::vec::IntoIter<RawColumn<'static>>;

/// One aggregate, or a tuple of up to eight, or of tuples, for the keys `I`.
pub trait Aggregates<I: Input + ?Sized>: Send + Sync {
    /// An array for each aggregate, with a row for each group, in a tuple of the same shape.
    type Output;

    #[doc(hidden)]
    fn list<'a>(&'a self, device: &Device, wanted: &mut Vec<Wanted<'a>>) -> Result<()>;
    #[doc(hidden)]
    fn collect(device: &Device, results: &mut Results) -> Result<Self::Output>;
}

fn next(results: &mut Results) -> RawColumn<'static> {
    results.next().expect("each aggregate has a result")
}

/// The number of rows.
#[derive(Clone, Copy, Debug)]
pub struct Count;

impl<I: Input + ?Sized> Aggregates<I> for Count {
    type Output = I::Array<u64>;

    fn list<'a>(&'a self, _: &Device, wanted: &mut Vec<Wanted<'a>>) -> Result<()> {
        wanted.push(Wanted { function: Function::Count, values: None });
        Ok(())
    }

    fn collect(device: &Device, results: &mut Results) -> Result<Self::Output> {
        I::array(device, next(results))
    }
}

macro_rules! aggregates {
    ($($(#[$doc:meta])* $name:ident($bound:path) -> $result:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<'v, V: ?Sized>(
            /// A value for each key.
            pub &'v V,
        );

        impl<I: Input + ?Sized, V: Input<Item: $bound> + ?Sized> Aggregates<I> for $name<'_, V> {
            type Output = I::Array<$result>;

            fn list<'a>(&'a self, device: &Device, wanted: &mut Vec<Wanted<'a>>) -> Result<()> {
                let values = Some((self.0.words(device)?, V::Item::ENCODING));
                wanted.push(Wanted { function: Function::$name, values });
                Ok(())
            }

            fn collect(device: &Device, results: &mut Results) -> Result<Self::Output> {
                I::array(device, next(results))
            }
        }
    )*};
}

aggregates! {
    /// The exact sum. A float is rounded once, and an integer that does not fit is an error.
    Sum(Number) -> <V::Item as Number>::Sum;
    /// The sum over the count.
    Mean(Number) -> f64;
    /// The sample variance, exact and rounded once. It is NaN for one row.
    Variance(Number) -> f64;
    /// The least value. NaN counts as greater than every number, and -0.0 as less than 0.0.
    Min(Number) -> V::Item;
    /// The greatest value, in the order of [`Min`].
    Max(Number) -> V::Item;
    /// The value in the first row.
    First(Number) -> V::Item;
    /// The value in the last row.
    Last(Number) -> V::Item;
    /// The number of different values, which are compared as keys are.
    CountDistinct(crate::device::Element) -> u64;
}

impl<I: Input + ?Sized> Aggregates<I> for () {
    type Output = ();

    fn list<'a>(&'a self, _: &Device, _: &mut Vec<Wanted<'a>>) -> Result<()> {
        Ok(())
    }

    fn collect(_: &Device, _: &mut Results) -> Result<()> {
        Ok(())
    }
}

macro_rules! tuples {
    ($(($($member:ident $place:tt),+))*) => {$(
        impl<I: Input + ?Sized, $($member: Aggregates<I>),+> Aggregates<I> for ($($member,)+) {
            type Output = ($($member::Output,)+);

            fn list<'a>(&'a self, device: &Device, wanted: &mut Vec<Wanted<'a>>) -> Result<()> {
                $(self.$place.list(device, wanted)?;)+
                Ok(())
            }

            fn collect(device: &Device, results: &mut Results) -> Result<Self::Output> {
                Ok(($($member::collect(device, results)?,)+))
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
