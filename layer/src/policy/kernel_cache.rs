//! What one queue has learnt about kernel addresses, since the last change to the loaded kernels.

use foldhash::HashMap;

pub(crate) const DESCRIPTOR_ALIGNMENT: u64 = 64;
const PLACES: usize = 64;

pub(crate) struct KernelCache<T> {
    epoch: u64,
    /// Each place keeps the first address that falls on it, which is then found with no hashing. An object's
    /// descriptors lie side by side, so they spread evenly.
    first: [Option<(u64, T)>; PLACES],
    others: HashMap<u64, T>,
}

impl<T> Default for KernelCache<T> {
    fn default() -> Self {
        Self { epoch: 0, first: [const { None }; PLACES], others: HashMap::default() }
    }
}

impl<T> KernelCache<T> {
    /// Calls `find` once for each address and epoch.
    #[inline(always)]
    pub(crate) fn get(&mut self, epoch: u64, address: u64, find: impl Fn() -> T) -> &T {
        if epoch != self.epoch {
            self.begin(epoch);
        }
        let place = &mut self.first[(address / DESCRIPTOR_ALIGNMENT) as usize % PLACES];
        match place.get_or_insert_with(|| (address, find())) {
            (first, found) if *first == address => found,
            _ => hashed(&mut self.others, address, find),
        }
    }

    #[cold]
    fn begin(&mut self, epoch: u64) {
        self.epoch = epoch;
        self.first.fill_with(|| None);
        self.others.clear();
    }
}

#[inline(never)]
fn hashed<T>(known: &mut HashMap<u64, T>, address: u64, find: impl Fn() -> T) -> &T {
    known.entry(address).or_insert_with(find)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn addresses_that_share_a_place_keep_their_own_answers_for_one_epoch() {
        let (mut known, asked) = (KernelCache::default(), Cell::new(0));
        for (epoch, asked_by_then) in [(0, 4), (0, 4), (1, 8), (1, 8)] {
            for address in [0, 1, DESCRIPTOR_ALIGNMENT, DESCRIPTOR_ALIGNMENT * PLACES as u64] {
                let answer = format!("{address} in {epoch}");
                let found = known.get(epoch, address, || {
                    asked.set(asked.get() + 1);
                    answer.clone()
                });
                assert_eq!(*found, answer);
            }
            assert_eq!(asked.get(), asked_by_then);
        }
    }
}
