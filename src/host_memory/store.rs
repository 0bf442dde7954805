//! An array that does not care what holds it: a vector, a mapped file, or a part of either.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

/// No two of these overlap, so each is as exclusive as a `Box<[T]>`.
pub(crate) struct Store<T> {
    items: NonNull<[T]>,
    owner: Arc<dyn Send + Sync>,
}

// SAFETY: a store is the only way to its items, and the owner may go to any thread.
unsafe impl<T: Send> Send for Store<T> {}
// SAFETY: a shared store gives only shared items.
unsafe impl<T: Sync> Sync for Store<T> {}

impl<T> Store<T> {
    /// # Safety
    ///
    /// The items must be valid and stay in place for as long as `owner` lives, wherever that moves,
    /// and nothing else may read or write them.
    pub(super) unsafe fn new(items: NonNull<[T]>, owner: impl Send + Sync + 'static) -> Self {
        Self { items, owner: Arc::new(owner) }
    }

    /// Its first items, in parts of these lengths. The memory is freed with the last part.
    pub fn split(mut self, lens: impl IntoIterator<Item = usize>) -> Vec<Self> {
        let (owner, mut rest) = (self.owner.clone(), &mut *self);
        let part = |len| Self {
            items: NonNull::from(rest.split_off_mut(..len).expect("the lengths fit")),
            owner: owner.clone(),
        };
        lens.into_iter().map(part).collect()
    }
}

/// Outside of any limit, for a few items.
impl<T: Send + Sync + 'static> From<Vec<T>> for Store<T> {
    fn from(mut items: Vec<T>) -> Self {
        // SAFETY: a vector's items stay in place when it moves, and it is only dropped from here on.
        unsafe { Self::new(NonNull::from(&mut items[..]), items) }
    }
}

impl<T> Deref for Store<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the owner keeps the items valid, and only this store reaches them.
        unsafe { self.items.as_ref() }
    }
}

impl<T> DerefMut for Store<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: likewise, and the store is borrowed exclusively.
        unsafe { self.items.as_mut() }
    }
}
