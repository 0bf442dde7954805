//! An array that stays on a device between calls.

use std::marker::PhantomData;

use super::Device;
use super::budget::Reservation;
use super::raw_column::RawColumn;
use crate::{Error, Result};

/// What the bits of an element mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Unsigned,
    Signed,
    Float,
}

pub trait Sealed: bytemuck::Pod + Send + Sync {
    const ENCODING: Encoding;
}

/// A type that a [`DeviceArray`] can hold, and that can be a key: the integers and floats of 32 and
/// 64 bits, and 128 bits as `u128`, `i128`, `[u8; 16]`, `[u32; 4]` or `[i32; 4]`.
pub trait Element: Sealed {}

macro_rules! elements {
    ($encoding:ident: $($type:ty),*) => {$(
        impl Sealed for $type {
            const ENCODING: Encoding = Encoding::$encoding;
        }
        impl Element for $type {}
    )*};
}
elements!(Unsigned: u32, u64, u128, [u8; 16], [u32; 4], [i32; 4]);
elements!(Signed: i32, i64, i128);
elements!(Float: f32, f64);

/// An array in a device's memory, counted in its budget. It may span many buffers.
///
/// ```
/// use tilewise::device::DeviceArray;
/// use tilewise::Device;
///
/// let device = Device::auto()?;
/// let array = DeviceArray::from_slice(&device, &[1_u64, 2, 3])?;
/// assert_eq!(array.to_vec()?, [1, 2, 3]);
/// # Ok::<(), tilewise::Error>(())
/// ```
pub struct DeviceArray<T> {
    device: Device,
    words: RawColumn<'static>,
    /// On the native back end. A GPU's buffers carry their own.
    _reservation: Option<Reservation>,
    element: PhantomData<T>,
}

const NAME: &str = "a device array";

impl<T: Element> DeviceArray<T> {
    /// Copies `values` to the device.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn from_slice(device: &Device, values: &[T]) -> Result<Self> {
        crate::device::block_on(Self::from_slice_async(device, values))
    }

    /// The async twin of [`DeviceArray::from_slice`].
    pub async fn from_slice_async(device: &Device, values: &[T]) -> Result<Self> {
        Self::adopt(device, RawColumn::from_slice(values).on_device(device, NAME).await?)
    }

    /// Wraps a column that is on the device.
    pub(crate) fn adopt(device: &Device, words: RawColumn<'static>) -> Result<Self> {
        let reserve = || device.budget().reserve(NAME, words.bytes());
        let _reservation = device.gpu().is_none().then(reserve).transpose()?;
        Ok(Self { device: device.clone(), words, _reservation, element: PhantomData })
    }

    /// The content, for a job on `device`.
    pub(crate) fn content(&self, device: &Device) -> Result<RawColumn<'static>> {
        if !self.device.is(device) {
            return Err(Error::Data(format!("{self:?} was made on another Device than the job's")));
        }
        Ok(self.words.clone())
    }

    /// The parts of it that are on a GPU.
    #[cfg(feature = "wgpu-31")]
    pub(crate) fn slices(&self) -> Vec<wgpu::BufferSlice<'_>> {
        let (pieces, width) = (self.words.gpu_pieces().into_iter(), u64::from(self.words.width()));
        pieces.map(|(buffer, rows)| buffer.lend(u64::from(rows) * width)).collect()
    }

    /// Copies the array to the host.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        crate::device::block_on(self.to_vec_async())
    }

    /// The async twin of [`DeviceArray::to_vec`].
    pub async fn to_vec_async(&self) -> Result<Vec<T>> {
        Ok(self.words.clone().on_host(&self.device).await?.into_vec())
    }

    /// The number of elements.
    pub fn len(&self) -> u64 {
        self.words.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: Element> std::fmt::Debug for DeviceArray<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "DeviceArray({} elements on {})", self.len(), self.device)
    }
}
