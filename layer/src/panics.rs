//! Keeps a panic inside this library, and keeps the library usable after one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// `None` if `work` panics. The panic's own message has then gone to standard error.
#[inline(always)]
pub fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Ignores poisoning. What our locks guard is maps and counts, which a panic leaves incomplete at worst.
#[inline(always)]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_under_a_lock_stops_here_and_leaves_the_lock_usable() {
        let counts = Mutex::new(vec![7]);
        assert_eq!(contained(|| lock(&counts)[1]), None);
        assert_eq!(contained(|| lock(&counts)[0]), Some(7));
    }
}
