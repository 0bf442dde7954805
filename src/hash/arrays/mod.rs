//! Group-by and join on plain arrays of numbers: slices, `Vec`s and
//! [`DeviceArray`](crate::device::DeviceArray)s.
//!
//! Results come back where the keys were. Groups are in order of first appearance. Among float keys
//! -0.0 is 0.0, and all NaNs are one. For strings, nulls and several key columns there are
//! [`crate::GroupBy`] and [`crate::Join`].
//!
//! ```
//! use tilewise::Device;
//! use tilewise::hash::arrays::{self, Count, GroupBy, Sum};
//!
//! let device = Device::auto()?;
//! let (shops, sales) = ([7_i64, 3, 7, 7], [1e30_f32, 2.0, 1.0, -1e30]);
//! assert_eq!(arrays::distinct(&device, &shops)?, [7, 3]);
//!
//! let (keys, (counts, sums)) = GroupBy::new(&shops).run(&device, (Count, Sum(&sales)))?;
//! assert_eq!((keys, counts, sums), (vec![7, 3], vec![3, 1], vec![1.0, 2.0]));
//! # Ok::<(), tilewise::Error>(())
//! ```

mod aggregates;
mod group_by;
mod join;

pub use aggregates::{
    Aggregates, Count, CountDistinct, First, Last, Max, Mean, Min, Sum, Variance,
};
pub use group_by::GroupBy;
#[cfg(not(target_arch = "wasm32"))]
pub use join::join;
pub use join::{Pairs, join_async};

use super::Input;
use super::aggregate::is_float;
use super::group::{self, Request};
pub use super::matches::NO_MATCH;
use crate::{Device, Result};

/// The keys of the groups, in the place of the keys `I`.
pub type Keys<I> = <I as Input>::Array<<I as Input>::Item>;
/// Counts, row numbers or group numbers, in the place of the keys `I`.
pub type Numbers<I> = <I as Input>::Array<u64>;

/// Each key once.
#[cfg(not(target_arch = "wasm32"))]
pub fn distinct<I: Input + ?Sized>(device: &Device, keys: &I) -> Result<Keys<I>> {
    crate::device::block_on(distinct_async(device, keys))
}

/// The async twin of [`distinct`].
pub async fn distinct_async<I: Input + ?Sized>(device: &Device, keys: &I) -> Result<Keys<I>> {
    Ok(GroupBy::new(keys).run_async(device, ()).await?.0)
}

/// Each key once, and how often it occurs.
#[cfg(not(target_arch = "wasm32"))]
pub fn value_counts<I: Input + ?Sized>(device: &Device, keys: &I) -> Result<(Keys<I>, Numbers<I>)> {
    crate::device::block_on(value_counts_async(device, keys))
}

/// The async twin of [`value_counts`].
pub async fn value_counts_async<I: Input + ?Sized>(
    device: &Device,
    keys: &I,
) -> Result<(Keys<I>, Numbers<I>)> {
    GroupBy::new(keys).run_async(device, Count).await
}

/// For each row the place of its key among the distinct keys, and those keys.
#[cfg(not(target_arch = "wasm32"))]
pub fn factorize<I: Input + ?Sized>(device: &Device, keys: &I) -> Result<(Numbers<I>, Keys<I>)> {
    crate::device::block_on(factorize_async(device, keys))
}

/// The async twin of [`factorize`].
pub async fn factorize_async<I: Input + ?Sized>(
    device: &Device,
    keys: &I,
) -> Result<(Numbers<I>, Keys<I>)> {
    let request = Request::new(keys.words(device)?, is_float::<I::Item>(), I::PLACE);
    let grouped =
        group::run(device, Request { wants_keys: true, id_width: Some(2), ..request }).await?;
    let (codes, keys) =
        (grouped.ids.at(I::PLACE, device).await?, grouped.keys.at(I::PLACE, device).await?);
    Ok((I::array(device, codes)?, I::array(device, keys)?))
}
