//! An array that stays on a device between calls.

use super::Device;
use super::budget::Reservation;
use super::gpu::TiledBuffer;
use super::tiles::Tiling;
use crate::Result;

mod sealed {
    pub trait Sealed: bytemuck::Pod + Send + Sync {}
}

/// A type that a [`DeviceArray`] can hold: the integers and floats of 32 and 64 bits.
pub trait Element: sealed::Sealed {}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {}
        impl Element for $type {}
    )*};
}
elements!(u32, i32, f32, u64, i64, f64);

/// An array in a device's memory, counted in its budget. It may span many buffers.
///
/// ```
/// use tilewise::{Device, DeviceArray};
///
/// let device = Device::auto()?;
/// let array = DeviceArray::from_slice(&device, &[1_u64, 2, 3])?;
/// assert_eq!(array.to_vec()?, [1, 2, 3]);
/// # Ok::<(), tilewise::Error>(())
/// ```
pub struct DeviceArray<T> {
    device: Device,
    storage: Storage<T>,
}

enum Storage<T> {
    Host { values: Vec<T>, _reservation: Reservation },
    Gpu(TiledBuffer<T>),
}

const NAME: &str = "a device array";

impl<T: Element> DeviceArray<T> {
    /// Copies `values` to the device.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn from_slice(device: &Device, values: &[T]) -> Result<Self> {
        pollster::block_on(Self::from_slice_async(device, values))
    }

    /// The async twin of [`DeviceArray::from_slice`].
    pub async fn from_slice_async(device: &Device, values: &[T]) -> Result<Self> {
        let bytes = size_of_val(values) as u64;
        let Some(gpu) = device.gpu() else {
            let _reservation = device.budget().reserve(NAME, bytes)?;
            let storage = Storage::Host { values: values.to_vec(), _reservation };
            return Ok(Self { device: device.clone(), storage });
        };
        let tiling = Tiling::new(NAME, values.len() as u64, size_of::<T>() as u64, gpu.limits())?;
        let mut stream = gpu.stream(NAME, bytes).await?;
        let buffer = gpu.allocate_tiled(NAME, tiling, 1).await?;
        stream.upload_tiled(&buffer, values).await?;
        stream.finish().await?;
        Ok(Self { device: device.clone(), storage: Storage::Gpu(buffer) })
    }

    /// Copies the array to the host.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        pollster::block_on(self.to_vec_async())
    }

    /// The async twin of [`DeviceArray::to_vec`].
    pub async fn to_vec_async(&self) -> Result<Vec<T>> {
        let buffer = match &self.storage {
            Storage::Host { values, .. } => return Ok(values.clone()),
            Storage::Gpu(buffer) => buffer,
        };
        let gpu = self.device.gpu().expect("a buffer comes from a GPU");
        let mut stream = gpu.stream(NAME, 0).await?;
        let mut values = Vec::with_capacity(super::tiles::host_index(self.len()));
        for tile in buffer.tiling().tiles() {
            let ticket = stream.download(&buffer[tile], tile.len.into()).await?;
            values.extend(stream.take(ticket).await?);
        }
        stream.finish().await?;
        Ok(values)
    }

    /// The number of elements.
    pub fn len(&self) -> u64 {
        match &self.storage {
            Storage::Host { values, .. } => values.len() as u64,
            Storage::Gpu(buffer) => buffer.tiling().items(),
        }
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
