//! What workers do together, all built on one sum. For a worker alone, each step is trivial.

use std::sync::Arc;

use bytemuck::Pod;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Workers;
use crate::device::tiles::host_index;
use crate::{Error, Result};

/// The most values in one call of [`Workers::sum`].
const SUM_VALUES: usize = 1 << 22;
/// Three such limbs hold 128 bits, and each leaves room for the carries of all workers.
const LIMB_BITS: usize = 43;
const MAX_WORKERS: usize = 1 << 20;

#[derive(Clone, Default)]
pub(crate) struct Team(Option<Arc<dyn Workers>>);

impl Team {
    pub fn new(workers: Arc<dyn Workers>) -> Result<Self> {
        let (count, place) = (workers.count(), workers.place());
        let expected = format_args!("from 1 to {MAX_WORKERS}");
        Error::require((1..=MAX_WORKERS).contains(&count), "the workers", expected, count)?;
        Error::require(place < count, "a worker's place", format_args!("below {count}"), place)?;
        Ok(Self(Some(workers)))
    }

    pub fn is_spread(&self) -> bool {
        self.0.is_some()
    }

    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |workers| workers.count())
    }

    /// 32 bits by which workers can compare a value. A worker alone spends no time on it.
    pub fn fingerprint(&self, value: &impl Serialize) -> u64 {
        let checksum = |_| crc32fast::hash(&serde_json::to_vec(value).unwrap_or_default());
        self.0.as_ref().map_or(0, checksum).into()
    }

    /// Fails, and names `feature`, if the rows are spread.
    pub fn refuse(&self, feature: &str) -> Result<()> {
        match self.is_spread() {
            true => Err(Error::Data(format!("{feature} cannot be spread over workers"))),
            false => Ok(()),
        }
    }

    pub fn sum(&self, values: &mut [u64]) -> Result<()> {
        let Some(workers) = &self.0 else { return Ok(()) };
        values.chunks_mut(SUM_VALUES).try_for_each(|it| workers.sum(it)).map_err(Error::Workers)
    }

    /// How many items of so many `values` each are worth one sum.
    pub fn batch(values: usize) -> usize {
        (SUM_VALUES / values.max(1)).max(1)
    }

    pub fn sum_wide(&self, values: &mut [i128]) -> Result<()> {
        if !self.is_spread() {
            return Ok(());
        }
        let limb = |bits: i128| u64::try_from(bits & ((1 << LIMB_BITS) - 1)).unwrap_or_default();
        let limbs = |&value: &i128| [0, 1, 2].map(|at| limb(value >> (at * LIMB_BITS)));
        let mut all: Vec<_> = values.iter().map(limbs).collect();
        self.sum(all.as_flattened_mut())?;
        for (value, limbs) in values.iter_mut().zip(all) {
            let push = |sum: i128, &limb: &u64| (sum << LIMB_BITS).wrapping_add(limb.into());
            *value = limbs.iter().rev().fold(0, push);
        }
        Ok(())
    }

    pub fn any(&self, flag: bool) -> Result<bool> {
        let mut count = [flag.into()];
        self.sum(&mut count).map(|()| count[0] > 0)
    }

    /// Replaces each value by the one that `choose` prefers among those of all workers.
    pub fn reduce<T: Pod>(&self, values: &mut [T], choose: fn(T, T) -> T) -> Result<()> {
        for other in self.gather(values)? {
            values.iter_mut().zip(other).for_each(|(it, other)| *it = choose(*it, other));
        }
        Ok(())
    }

    /// Each worker's values, of which they may have different numbers.
    pub fn gather<T: Pod>(&self, values: &[T]) -> Result<Vec<Vec<T>>> {
        let parts = self.gather_bytes(bytemuck::cast_slice(values))?;
        Ok(parts.iter().map(|part| bytemuck::pod_collect_to_vec(part)).collect())
    }

    fn gather_bytes(&self, bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
        let Some(workers) = &self.0 else { return Ok(vec![bytes.into()]) };
        let mut lengths = vec![0; workers.count()];
        lengths[workers.place()] = bytes.len() as u64;
        self.sum(&mut lengths)?;
        let total = |lengths: &[u64]| host_index(lengths.iter().sum());
        // Each byte is set by one worker, so no sum carries.
        let mut words = vec![0_u64; total(&lengths).div_ceil(8)];
        let start = total(&lengths[..workers.place()]);
        bytemuck::cast_slice_mut(&mut words)[start..][..bytes.len()].copy_from_slice(bytes);
        self.sum(&mut words)?;
        let mut rest: &[u8] = bytemuck::cast_slice(&words);
        let part = |len| rest.split_off(..host_index(len)).unwrap_or_default().into();
        Ok(lengths.into_iter().map(part).collect())
    }

    /// The same for any one value.
    pub fn gather_any<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<Vec<T>> {
        if !self.is_spread() {
            return Ok(vec![value]);
        }
        let garbled = |error: serde_json::Error| Error::Workers(error.into());
        let parts = self.gather_bytes(&serde_json::to_vec(&value).map_err(garbled)?)?;
        parts.iter().map(|part| serde_json::from_slice(part).map_err(garbled)).collect()
    }

    /// The values of the worker at `place`.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn broadcast<T: Pod>(&self, place: usize, values: Vec<T>) -> Result<Vec<T>> {
        let Some(workers) = &self.0 else { return Ok(values) };
        let own = if workers.place() == place { &values[..] } else { &[] };
        Ok(self.gather(own)?.swap_remove(place))
    }

    /// Fails unless all workers have the same `value`, which stands for `what`.
    pub fn agree(&self, what: &str, value: &impl Serialize) -> Result<()> {
        let checksum = [self.fingerprint(value)];
        match self.gather(&checksum)?.windows(2).position(|pair| pair[0] != pair[1]) {
            None => Ok(()),
            Some(at) => Err(Error::Data(format!("workers {at} and {} differ in {what}", at + 1))),
        }
    }

    /// Maps on all threads; but in order where `work` has to meet the other workers.
    pub fn flat_map<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> Result<Vec<T>> + Send + Sync,
    ) -> Result<Vec<T>> {
        let parts: Result<Vec<_>> = match self.is_spread() {
            true => items.into_iter().map(work).collect(),
            false => Vec::from_iter(items).into_par_iter().map(work).collect(),
        };
        Ok(parts?.into_iter().flatten().collect())
    }
}
