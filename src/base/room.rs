//! Bounds the memory that the threads of one call fill at once, however many they are.
//!
//! What is taken out of a container may be opened in turn, so each level of nesting has a room of its own. Work that
//! holds room waits only for a deeper one, and so never for itself. That is also true of whatever a thread takes on
//! while it waits for others, because a thread's level stays with it.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The size of each room. A larger part has it to itself.
pub(crate) const ROOM_BYTES: u64 = 256 << 20;

/// A smaller part needs no room.
pub(crate) const COUNTED_FROM: u64 = 1 << 20;

/// The last level, which is for the objects that are being checked. Containers at this depth are not counted.
const OBJECTS: usize = 3;

/// A caller's visitor may hand work to our threads, which then has no level. Room is taken anyway if none has come free
/// for so long.
const PATIENCE: Duration = Duration::from_secs(60);

thread_local! {
    static LEVEL: Cell<usize> = const { Cell::new(0) };
    static IS_HELPING: Cell<bool> = const { Cell::new(false) };
}

/// How many parts that hold room lie around a piece of work.
#[derive(Clone, Copy)]
pub(super) struct Level(usize);

impl Level {
    pub(super) fn current() -> Self {
        Self(LEVEL.get())
    }

    /// Runs `work` on this thread, at this level or the thread's own if that is deeper.
    pub(super) fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(usize);
        impl Drop for Restore {
            fn drop(&mut self) {
                LEVEL.set(self.0);
            }
        }
        let _before = Restore(LEVEL.replace(LEVEL.get().max(self.0)));
        work()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Rooms {
    filled: Mutex<[u64; OBJECTS + 1]>,
    freed: Condvar,
}

/// Room that is given back when this is dropped.
pub(crate) struct Taken<'r> {
    rooms: &'r Rooms,
    level: usize,
    bytes: u64,
}

impl Rooms {
    /// Waits for room for the contents of a container.
    pub(crate) fn for_contents(&self, bytes: u64) -> Taken<'_> {
        self.take(LEVEL.get(), if LEVEL.get() < OBJECTS { bytes } else { 0 })
    }

    /// Waits for room for the check of an object.
    pub(crate) fn for_object(&self, bytes: u64) -> Taken<'_> {
        self.take(OBJECTS, if LEVEL.get() <= OBJECTS { bytes } else { 0 })
    }

    /// For a part whose size is known only once it has been read. It may overfill the room.
    pub(crate) fn for_next<P>(
        &self,
        read: impl FnOnce() -> P,
        size: impl FnOnce(&P) -> u64,
    ) -> (P, Taken<'_>) {
        drop(self.for_contents(COUNTED_FROM));
        let (part, level) = (read(), LEVEL.get().min(OBJECTS));
        let bytes = Some(size(&part)).filter(|bytes| *bytes >= COUNTED_FROM && level < OBJECTS).unwrap_or(0);
        self.filled()[level] += bytes;
        (part, Taken { rooms: self, level, bytes })
    }

    fn filled(&self) -> MutexGuard<'_, [u64; OBJECTS + 1]> {
        self.filled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self, level: usize, bytes: u64) -> Taken<'_> {
        if bytes < COUNTED_FROM {
            return Taken { rooms: self, level, bytes: 0 };
        }
        let (bytes, mut seen) = (bytes.min(ROOM_BYTES), None::<(u64, Instant)>);
        loop {
            let mut filled = self.filled();
            let unchanged_since = seen.filter(|(before, _)| *before == filled[level]).map(|(_, since)| since);
            if filled[level] + bytes <= ROOM_BYTES
                || unchanged_since.is_some_and(|it| it.elapsed() > PATIENCE)
            {
                filled[level] += bytes;
                return Taken { rooms: self, level, bytes };
            }
            seen = Some((filled[level], unchanged_since.unwrap_or_else(Instant::now)));
            drop(filled);
            if !help() {
                drop(self.freed.wait_timeout(self.filled(), Duration::from_millis(5)));
            }
        }
    }
}

/// Does a piece of the work of those that hold the room, if there is any. A thread that has to wait in that piece too
/// takes no other, or its stack would grow.
fn help() -> bool {
    if IS_HELPING.replace(true) {
        return false;
    }
    let has_helped = rayon::yield_now() == Some(rayon::Yield::Executed);
    IS_HELPING.set(false);
    has_helped
}

impl Taken<'_> {
    pub(crate) fn during<T>(self, work: impl FnOnce() -> T) -> T {
        if self.bytes == 0 { work() } else { Level(self.level + 1).enter(work) }
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.rooms.filled()[self.level] -= self.bytes;
            self.rooms.freed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZero;
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;
    use crate::base::threads::Threads;

    #[test]
    fn many_threads_share_the_rooms_at_any_depth() {
        let (threads, held, most) = (Threads::new(NonZero::new(16)), AtomicU64::new(0), AtomicU64::new(0));
        let rooms = &threads.rooms;
        let check = |()| {
            rooms.for_object(ROOM_BYTES / 3).during(|| {
                most.fetch_max(held.fetch_add(1, SeqCst) + 1, SeqCst);
                std::thread::sleep(Duration::from_micros(200));
                held.fetch_sub(1, SeqCst);
            })
        };
        let bundle = |bytes| rooms.for_contents(bytes).during(|| threads.map(vec![(); 3], check).len());
        let members = (0..40).map(|_| rooms.for_next(|| (), |()| ROOM_BYTES / 5).1);
        let sizes = vec![ROOM_BYTES / 4, 2 * ROOM_BYTES, 1];
        let checked =
            threads.map_stream(members, |member| member.during(|| threads.map(sizes.clone(), bundle)));
        assert_eq!(checked, vec![vec![3; 3]; 40]);
        assert!(most.into_inner() <= 3);
        assert_eq!(*rooms.filled(), [0; 4]);
    }
}
