//! A queue's lock, which is let go before a sleep, and before freeing what finished steps were the last to hold.

use std::ops::{Deref, DerefMut};
use std::sync::MutexGuard;

use super::Shared;
use super::slot::Slots;
use crate::launch::Owner;
use crate::runtime::activity::lock;

/// Its fields are dropped in this order.
pub(super) struct Locked<'a> {
    slots: MutexGuard<'a, Slots>,
    released: Released<'a>,
}

struct Released<'a>(&'a Shared, Vec<Owner>);

impl Shared {
    #[inline]
    pub(super) fn lock(&self) -> Locked<'_> {
        Locked { slots: lock(&self.slots), released: Released(self, Vec::new()) }
    }
}

impl Deref for Locked<'_> {
    type Target = Slots;

    #[inline]
    fn deref(&self) -> &Slots {
        &self.slots
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Slots {
        &mut self.slots
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.slots.released.is_empty() {
            self.released.1 = std::mem::take(&mut self.slots.released);
        }
    }
}

impl Drop for Released<'_> {
    /// What a kernel has printed comes before what its module's destructors print.
    #[inline]
    fn drop(&mut self) {
        if !self.1.is_empty() {
            _ = self.0.settle_services(0);
        }
    }
}
