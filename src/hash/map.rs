//! A map from keys to numbers on a device.

use std::fmt;
use std::marker::PhantomData;

use super::input::require_one_each;
use super::table::{Cursor, Entry, Table, Winner};
use super::{Combine, Input, Number, TableOptions, combine};
use crate::device::raw_column::{Place, RawColumn, width_of};
use crate::device::{DeviceArray, Element};
use crate::{Device, Result};

/// A map on a device, which takes its entries in bulk. Its keys are those of a
/// [`HashSet`](crate::HashSet), and where a call repeats a key the winner is defined.
///
/// If a call is cancelled, or fails because the map cannot grow, some of its keys have been stored with their
/// values, and nothing else has changed.
///
/// ```
/// use tilewise::hash::Combine;
/// use tilewise::{Device, HashMap};
///
/// let mut stock = HashMap::<u32, f64>::new(&Device::auto()?)?;
/// stock.insert(&[1, 2, 1], &[10.0, 20.0, 30.0])?;
/// stock.insert_or_combine(&[1, 3, 1], &[0.5, 4.0, 0.25], Combine::Sum)?;
/// let (values, found) = stock.find(&[1, 3, 9])?;
/// assert_eq!((values, found), (vec![10.75, 4.0, 0.0], vec![true, true, false]));
/// # Ok::<(), tilewise::Error>(())
/// ```
pub struct HashMap<K, V> {
    table: Table,
    types: PhantomData<(K, V)>,
}

impl<K: Element, V: Number> HashMap<K, V> {
    /// An empty map that grows as it must.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn new(device: &Device) -> Result<Self> {
        crate::device::block_on(Self::new_async(device))
    }

    /// The async twin of [`Self::new`].
    pub async fn new_async(device: &Device) -> Result<Self> {
        Self::with_options_async(device, TableOptions::new()).await
    }

    /// An empty map that holds `capacity` keys before it grows. If the device has no room for it,
    /// the error says how many bytes it needs.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn with_capacity(device: &Device, capacity: u64) -> Result<Self> {
        crate::device::block_on(Self::with_capacity_async(device, capacity))
    }

    /// The async twin of [`Self::with_capacity`].
    pub async fn with_capacity_async(device: &Device, capacity: u64) -> Result<Self> {
        Self::with_options_async(device, TableOptions::new().capacity(capacity)).await
    }

    /// An empty map with a chosen capacity, load factor and growth.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn with_options(device: &Device, options: TableOptions) -> Result<Self> {
        crate::device::block_on(Self::with_options_async(device, options))
    }

    /// The async twin of [`Self::with_options`].
    pub async fn with_options_async(device: &Device, options: TableOptions) -> Result<Self> {
        let table = Table::new(device, Entry::of::<K>(width_of::<V>()), options).await?;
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

    /// Adds the keys that are new, each with its first value, and returns how many those were.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn insert<I, J>(&mut self, keys: &I, values: &J) -> Result<u64>
    where
        I: Input<Item = K> + ?Sized,
        J: Input<Item = V> + ?Sized,
    {
        crate::device::block_on(self.insert_async(keys, values))
    }

    /// The async twin of [`Self::insert`].
    pub async fn insert_async<I, J>(&mut self, keys: &I, values: &J) -> Result<u64>
    where
        I: Input<Item = K> + ?Sized,
        J: Input<Item = V> + ?Sized,
    {
        let (keys, values) = self.entries(keys, values)?;
        Ok(self.table.write(keys, Some(values), Winner::First, None).await?.0)
    }

    /// Adds the keys that are new, each with its first value, and marks the rows that were stored.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn insert_and_mark<I, J>(&mut self, keys: &I, values: &J) -> Result<I::Flags>
    where
        I: Input<Item = K> + ?Sized,
        J: Input<Item = V> + ?Sized,
    {
        crate::device::block_on(self.insert_and_mark_async(keys, values))
    }

    /// The async twin of [`Self::insert_and_mark`].
    pub async fn insert_and_mark_async<I, J>(&mut self, keys: &I, values: &J) -> Result<I::Flags>
    where
        I: Input<Item = K> + ?Sized,
        J: Input<Item = V> + ?Sized,
    {
        let (keys, values) = self.entries(keys, values)?;
        let (_, flags) =
            self.table.write(keys, Some(values), Winner::First, Some(I::PLACE)).await?;
        I::flags(self.table.owner(), flags)
    }

    /// Gives each key its last value, and returns how many keys were new.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn insert_or_assign<I, J>(&mut self, keys: &I, values: &J) -> Result<u64>
    where
        I: Input<Item = K> + ?Sized,
        J: Input<Item = V> + ?Sized,
    {
        crate::device::block_on(self.insert_or_assign_async(keys, values))
    }

    /// The async twin of [`Self::insert_or_assign`].
    pub async fn insert_or_assign_async<I, J>(&mut self, keys: &I, values: &J) -> Result<u64>
    where
        I: Input<Item = K> + ?Sized,
        J: Input<Item = V> + ?Sized,
    {
        let (keys, values) = self.entries(keys, values)?;
        Ok(self.table.write(keys, Some(values), Winner::Last, None).await?.0)
    }

    /// Combines each key's values with the one that it has, and returns how many keys were new.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn insert_or_combine<I, J>(&mut self, keys: &I, values: &J, combine: Combine) -> Result<u64>
    where
        I: Input<Item = K> + ?Sized,
        J: Input<Item = V> + ?Sized,
    {
        crate::device::block_on(self.insert_or_combine_async(keys, values, combine))
    }

    /// The async twin of [`Self::insert_or_combine`].
    pub async fn insert_or_combine_async<I, J>(
        &mut self,
        keys: &I,
        values: &J,
        combine: Combine,
    ) -> Result<u64>
    where
        I: Input<Item = K> + ?Sized,
        J: Input<Item = V> + ?Sized,
    {
        let (keys, values) = self.entries(keys, values)?;
        combine::insert(&mut self.table, keys, values, V::ENCODING, combine).await
    }

    /// For each key its value, or zero, and whether it is there.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn find<I: Input<Item = K> + ?Sized>(&self, keys: &I) -> Result<(I::Array<V>, I::Flags)> {
        crate::device::block_on(self.find_async(keys))
    }

    /// The async twin of [`Self::find`].
    pub async fn find_async<I: Input<Item = K> + ?Sized>(
        &self,
        keys: &I,
    ) -> Result<(I::Array<V>, I::Flags)> {
        let device = self.table.owner();
        let (flags, values) = self.table.find(keys.words(device)?, true, I::PLACE).await?;
        Ok((I::array(device, values)?, I::flags(device, flags)?))
    }

    /// All keys and their values, in an order that differs from run to run.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn retrieve_all(&self) -> Result<(Vec<K>, Vec<V>)> {
        crate::device::block_on(self.retrieve_all_async())
    }

    /// The async twin of [`Self::retrieve_all`].
    pub async fn retrieve_all_async(&self) -> Result<(Vec<K>, Vec<V>)> {
        let (keys, values) = self.table.retrieve_all(Place::Host).await?;
        Ok((keys.into_vec(), values.into_vec()))
    }

    /// All keys and their values, left on the device, in an order that differs from run to run.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn retrieve_on_device(&self) -> Result<(DeviceArray<K>, DeviceArray<V>)> {
        crate::device::block_on(self.retrieve_on_device_async())
    }

    /// The async twin of [`Self::retrieve_on_device`].
    pub async fn retrieve_on_device_async(&self) -> Result<(DeviceArray<K>, DeviceArray<V>)> {
        let ((keys, values), device) =
            (self.table.retrieve_all(Place::Device).await?, self.table.owner());
        Ok((DeviceArray::adopt(device, keys)?, DeviceArray::adopt(device, values)?))
    }

    fn entries<'a>(
        &self,
        keys: &'a (impl Input + ?Sized),
        values: &'a (impl Input + ?Sized),
    ) -> Result<(RawColumn<'a>, RawColumn<'a>)> {
        let (keys, values) = (keys.words(self.table.owner())?, values.words(self.table.owner())?);
        require_one_each(&keys, &values)?;
        Ok((keys, values))
    }

    /// All entries, in no order, in batches of 1 to `rows`.
    pub fn retrieve_batches(&self, rows: u64) -> MapBatches<'_, K, V> {
        MapBatches { table: &self.table, cursor: Some(Cursor::new(rows)), types: PhantomData }
    }
}

/// The entries of a [`HashMap`], a batch at a time.
#[must_use]
pub struct MapBatches<'a, K, V> {
    table: &'a Table,
    cursor: Option<Cursor>,
    types: PhantomData<(K, V)>,
}

impl<K: Element, V: Number> MapBatches<'_, K, V> {
    /// The async twin of [`Iterator::next`].
    pub async fn next_async(&mut self) -> Option<Result<(Vec<K>, Vec<V>)>> {
        let batch = self.table.next_batch(&mut self.cursor).await?;
        Some(batch.map(|(keys, values)| (keys.into_vec(), values.into_vec())))
    }
}

#[cfg(not(target_arch = "wasm32"))]
impl<K: Element, V: Number> Iterator for MapBatches<'_, K, V> {
    type Item = Result<(Vec<K>, Vec<V>)>;

    fn next(&mut self) -> Option<Self::Item> {
        crate::device::block_on(self.next_async())
    }
}

impl<K, V> fmt::Debug for HashMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HashMap({} keys on {})", self.table.len(), self.table.owner())
    }
}

impl<K, V> fmt::Debug for MapBatches<'_, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MapBatches").finish_non_exhaustive()
    }
}
