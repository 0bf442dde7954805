//! A join of two arrays of keys.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use super::Numbers;
use crate::device::raw_column::{Block, RawColumn};
use crate::hash::aggregate::is_float;
use crate::hash::matches::Matches;
use crate::hash::{Input, JoinKind};
use crate::{Device, Result};

/// Finds the pairs of rows with equal keys. It is fastest with the smaller side on the right.
///
/// ```
/// use tilewise::hash::arrays::{self, NO_MATCH};
/// use tilewise::hash::JoinKind;
/// use tilewise::Device;
///
/// let pairs = arrays::join(&Device::auto()?, &[5_u32, 6], &[4, 5, 5], JoinKind::Left)?;
/// assert_eq!(pairs.len(), 3);
/// assert_eq!(pairs.slice(0..3)?, (vec![0, 0, 1], vec![1, 2, NO_MATCH]));
/// # Ok::<(), tilewise::Error>(())
/// ```
#[cfg(not(target_arch = "wasm32"))]
pub fn join<L, R>(device: &Device, left: &L, right: &R, kind: JoinKind) -> Result<Pairs<L>>
where
    L: Input + ?Sized,
    R: Input<Item = L::Item> + ?Sized,
{
    crate::device::block_on(join_async(device, left, right, kind))
}

/// The async twin of [`join()`].
pub async fn join_async<L, R>(
    device: &Device,
    left: &L,
    right: &R,
    kind: JoinKind,
) -> Result<Pairs<L>>
where
    L: Input + ?Sized,
    R: Input<Item = L::Item> + ?Sized,
{
    let keys = [left.words(device)?, right.words(device)?];
    Ok(Pairs {
        matches: Matches::find(device, keys, is_float::<L::Item>(), kind).await?,
        place: PhantomData,
    })
}

/// The result of a join as pairs of row numbers, which are written out only when asked for.
///
/// They are in the order of the left rows, and for each in the order of the right ones. Right rows
/// with no match come last. A side with no match is [`NO_MATCH`](super::NO_MATCH), and a semi join
/// gives each row's first match.
pub struct Pairs<I: ?Sized> {
    matches: Matches,
    place: PhantomData<fn(&I)>,
}

impl<I: Input + ?Sized> Pairs<I> {
    /// The number of pairs.
    pub fn len(&self) -> u64 {
        self.matches.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// All pairs, `rows` at a time.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn batches(&self, rows: u64) -> impl Iterator<Item = Result<(Numbers<I>, Numbers<I>)>> {
        self.matches.ranges(rows).map(|range| self.slice(range))
    }

    /// The left rows and the right rows of some pairs.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn slice(&self, range: Range<u64>) -> Result<(Numbers<I>, Numbers<I>)> {
        crate::device::block_on(self.slice_async(range))
    }

    /// The async twin of [`Self::slice`].
    pub async fn slice_async(&self, range: Range<u64>) -> Result<(Numbers<I>, Numbers<I>)> {
        let [left, right] =
            self.matches.pairs(range)?.map(|rows| RawColumn::from_block(Block::Double(rows), 2));
        let device = &self.matches.device;
        let (left, right) = (left.at(I::PLACE, device).await?, right.at(I::PLACE, device).await?);
        Ok((I::array(device, left)?, I::array(device, right)?))
    }
}

impl<I: ?Sized> fmt::Debug for Pairs<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pairs({})", self.matches.len())
    }
}
