//! A set of keys on a device.

use std::fmt;
use std::marker::PhantomData;

use super::table::{Cursor, Entry, Table, Winner};
use super::{Input, TableOptions};
use crate::device::raw_column::Place;
use crate::device::{DeviceArray, Element};
use crate::{Device, Result};

/// A set on a device, which takes its keys in bulk. Every value is a valid key, and there may be
/// more than 2^32 of them. Among float keys -0.0 is 0.0, and all NaNs are one.
///
/// If a call fails because the set cannot grow, some first part of its keys has been stored, and
/// nothing else has changed.
///
/// ```
/// use tilewise::{Device, HashSet};
///
/// let mut seen = HashSet::<u64>::with_capacity(&Device::auto()?, 1000)?;
/// assert_eq!(seen.insert(&[7, 0, 7, u64::MAX])?, 3);
/// assert_eq!(seen.insert_and_mark(&[7, 8, 8])?, [false, true, false]);
/// assert_eq!(seen.contains(&[0, 1])?, [true, false]);
/// # Ok::<(), tilewise::Error>(())
/// ```
pub struct HashSet<K> {
    table: Table,
    types: PhantomData<K>,
}

impl<K: Element> HashSet<K> {
    /// An empty set that grows as it must.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn new(device: &Device) -> Result<Self> {
        crate::device::block_on(Self::new_async(device))
    }

    /// The async twin of [`Self::new`].
    pub async fn new_async(device: &Device) -> Result<Self> {
        Self::with_options_async(device, TableOptions::new()).await
    }

    /// An empty set that holds `capacity` keys before it grows. If the device has no room for it,
    /// the error says how many bytes it needs.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn with_capacity(device: &Device, capacity: u64) -> Result<Self> {
        crate::device::block_on(Self::with_capacity_async(device, capacity))
    }

    /// The async twin of [`Self::with_capacity`].
    pub async fn with_capacity_async(device: &Device, capacity: u64) -> Result<Self> {
        Self::with_options_async(device, TableOptions::new().capacity(capacity)).await
    }

    /// An empty set with a chosen capacity, load factor and growth.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn with_options(device: &Device, options: TableOptions) -> Result<Self> {
        crate::device::block_on(Self::with_options_async(device, options))
    }

    /// The async twin of [`Self::with_options`].
    pub async fn with_options_async(device: &Device, options: TableOptions) -> Result<Self> {
        let table = Table::new(device, Entry::of::<K>(0), options).await?;
        Ok(Self { table, types: PhantomData })
    }

    /// The number of keys.
    pub fn len(&self) -> u64 {
        self.table.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The keys that it holds before it grows.
    pub fn capacity(&self) -> u64 {
        self.table.capacity()
    }

    /// Grows, if it must, so that `additional` more keys fit.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn reserve(&mut self, additional: u64) -> Result<()> {
        crate::device::block_on(self.reserve_async(additional))
    }

    /// The async twin of [`Self::reserve`].
    pub async fn reserve_async(&mut self, additional: u64) -> Result<()> {
        self.table.reserve(additional).await
    }

    /// Removes all keys, and keeps the capacity.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn clear(&mut self) -> Result<()> {
        crate::device::block_on(self.clear_async())
    }

    /// The async twin of [`Self::clear`].
    pub async fn clear_async(&mut self) -> Result<()> {
        self.table.clear().await
    }

    /// For each key, whether it is there.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn contains<I: Input<Item = K> + ?Sized>(&self, keys: &I) -> Result<I::Flags> {
        crate::device::block_on(self.contains_async(keys))
    }

    /// The async twin of [`Self::contains`].
    pub async fn contains_async<I: Input<Item = K> + ?Sized>(&self, keys: &I) -> Result<I::Flags> {
        let device = self.table.owner();
        let (flags, _) = self.table.find(keys.words(device)?, false, I::PLACE).await?;
        I::flags(device, flags)
    }

    /// Removes the keys, and returns how many were there.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn erase<I: Input<Item = K> + ?Sized>(&mut self, keys: &I) -> Result<u64> {
        crate::device::block_on(self.erase_async(keys))
    }

    /// The async twin of [`Self::erase`].
    pub async fn erase_async<I: Input<Item = K> + ?Sized>(&mut self, keys: &I) -> Result<u64> {
        let keys = keys.words(self.table.owner())?;
        self.table.erase(keys).await
    }

    /// Adds the keys, and returns how many were new.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn insert<I: Input<Item = K> + ?Sized>(&mut self, keys: &I) -> Result<u64> {
        crate::device::block_on(self.insert_async(keys))
    }

    /// The async twin of [`Self::insert`].
    pub async fn insert_async<I: Input<Item = K> + ?Sized>(&mut self, keys: &I) -> Result<u64> {
        let keys = keys.words(self.table.owner())?;
        Ok(self.table.write(keys, None, Winner::First, None).await?.0)
    }

    /// Adds the keys, and marks the first occurrence of each that was new.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn insert_and_mark<I: Input<Item = K> + ?Sized>(&mut self, keys: &I) -> Result<I::Flags> {
        crate::device::block_on(self.insert_and_mark_async(keys))
    }

    /// The async twin of [`Self::insert_and_mark`].
    pub async fn insert_and_mark_async<I: Input<Item = K> + ?Sized>(
        &mut self,
        keys: &I,
    ) -> Result<I::Flags> {
        let keys = keys.words(self.table.owner())?;
        let (_, flags) = self.table.write(keys, None, Winner::First, Some(I::PLACE)).await?;
        I::flags(self.table.owner(), flags)
    }

    /// All keys, in an order that differs from run to run.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn retrieve_all(&self) -> Result<Vec<K>> {
        crate::device::block_on(self.retrieve_all_async())
    }

    /// The async twin of [`Self::retrieve_all`].
    pub async fn retrieve_all_async(&self) -> Result<Vec<K>> {
        Ok(self.table.retrieve_all(Place::Host).await?.0.into_vec())
    }

    /// All keys, left on the device, in an order that differs from run to run.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn retrieve_on_device(&self) -> Result<DeviceArray<K>> {
        crate::device::block_on(self.retrieve_on_device_async())
    }

    /// The async twin of [`Self::retrieve_on_device`].
    pub async fn retrieve_on_device_async(&self) -> Result<DeviceArray<K>> {
        DeviceArray::adopt(self.table.owner(), self.table.retrieve_all(Place::Device).await?.0)
    }

    /// All keys, in no order, in batches of 1 to `rows`.
    pub fn retrieve_batches(&self, rows: u64) -> SetBatches<'_, K> {
        SetBatches { table: &self.table, cursor: Some(Cursor::new(rows)), types: PhantomData }
    }
}

/// The keys of a [`HashSet`], a batch at a time.
#[must_use]
pub struct SetBatches<'a, K> {
    table: &'a Table,
    cursor: Option<Cursor>,
    types: PhantomData<(K,)>,
}

impl<K: Element> SetBatches<'_, K> {
    /// The async twin of [`Iterator::next`].
    pub async fn next_async(&mut self) -> Option<Result<Vec<K>>> {
        let batch = self.table.next_batch(&mut self.cursor).await?;
        Some(batch.map(|(keys, _)| keys.into_vec()))
    }
}

#[cfg(not(target_arch = "wasm32"))]
impl<K: Element> Iterator for SetBatches<'_, K> {
    type Item = Result<Vec<K>>;

    fn next(&mut self) -> Option<Self::Item> {
        crate::device::block_on(self.next_async())
    }
}

impl<K> fmt::Debug for HashSet<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HashSet({} keys on {})", self.table.len(), self.table.owner())
    }
}

impl<K> fmt::Debug for SetBatches<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SetBatches").finish_non_exhaustive()
    }
}
