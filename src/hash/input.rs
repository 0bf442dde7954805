//! The arrays that hash jobs take, and those that they give back.

use rayon::prelude::*;

use crate::device::raw_column::{Place, RawColumn};
use crate::device::{DeviceArray, Element};
use crate::{Device, Result};

/// An [`Element`] that can be summed and ordered: the integers and floats of 32 and 64 bits.
pub trait Number: Element + Default {
    /// The type of a sum: `u64`, `i64` or `f64`.
    type Sum: Element;
}

macro_rules! numbers {
    ($($type:ty => $sum:ty),*) => {$(
        impl Number for $type {
            type Sum = $sum;
        }
    )*};
}
numbers!(u32 => u64, u64 => u64, i32 => i64, i64 => i64, f32 => f64, f64 => f64);

/// A slice, an array, a `Vec` or a [`DeviceArray`].
///
/// Results come back where the keys were: in `Vec`s for keys on the host, and in device arrays for
/// keys on the device.
pub trait Input: Sync {
    /// The type of its elements.
    type Item: Element;
    /// A result: `Vec<T>` or `DeviceArray<T>`.
    type Array<T: Element>: Send;
    /// A yes or no for each key: `Vec<bool>`, or a `DeviceArray<u32>` of ones and zeros.
    type Flags: Send;

    #[doc(hidden)]
    const PLACE: Place;
    #[doc(hidden)]
    fn words(&self, device: &Device) -> Result<RawColumn<'_>>;
    /// Takes a column that is at `PLACE`.
    #[doc(hidden)]
    fn array<T: Element>(device: &Device, words: RawColumn<'static>) -> Result<Self::Array<T>>;
    #[doc(hidden)]
    fn flags(device: &Device, words: RawColumn<'static>) -> Result<Self::Flags>;
}

macro_rules! host_input {
    ($type:ty $(, $len:ident)?) => {
        impl<E: Element $(, const $len: usize)?> Input for $type {
            type Item = E;
            type Array<T: Element> = Vec<T>;
            type Flags = Vec<bool>;
            const PLACE: Place = Place::Host;

            fn words(&self, _: &Device) -> Result<RawColumn<'_>> {
                Ok(RawColumn::from_slice(self))
            }

            fn array<T: Element>(_: &Device, words: RawColumn<'static>) -> Result<Vec<T>> {
                Ok(words.into_vec())
            }

            fn flags(device: &Device, words: RawColumn<'static>) -> Result<Vec<bool>> {
                Ok(booleans(device, words.host()))
            }
        }
    };
}
host_input!([E]);
host_input!(Vec<E>);
host_input!([E; N], N);

fn booleans(device: &Device, flags: &[u32]) -> Vec<bool> {
    let flags = flags.par_iter().with_min_len(1 << 16);
    device.threads().run(|| flags.map(|&flag| flag != 0).collect())
}

impl<E: Element> Input for DeviceArray<E> {
    type Item = E;
    type Array<T: Element> = DeviceArray<T>;
    type Flags = DeviceArray<u32>;
    const PLACE: Place = Place::Device;

    fn words(&self, device: &Device) -> Result<RawColumn<'_>> {
        self.content(device)
    }

    fn array<T: Element>(device: &Device, words: RawColumn<'static>) -> Result<DeviceArray<T>> {
        DeviceArray::adopt(device, words)
    }

    fn flags(device: &Device, words: RawColumn<'static>) -> Result<DeviceArray<u32>> {
        DeviceArray::adopt(device, words)
    }
}

/// Fails unless there is a value for each key.
pub(super) fn require_one_each(keys: &RawColumn<'_>, values: &RawColumn<'_>) -> Result<()> {
    if keys.len() == values.len() {
        return Ok(());
    }
    let [keys, values] = [keys, values].map(|column| crate::text::count(column.len()));
    Err(crate::Error::Data(format!("there are {keys} keys, but {values} values")))
}
