//! The threads of one call. They start only when there is work to share, and end with the call, so that none lingers
//! in a program that forks or unloads us.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use super::room::{Level, Rooms};

/// More than any machine has cores, and few enough to start.
const MOST_THREADS: usize = 1024;

/// Work on fewer bytes than this is done sooner than threads start.
pub(crate) const SHARED_FROM: u64 = 1 << 20;

/// The least work that is worth a thread of its own, on a machine with hundreds of cores.
const BYTES_PER_THREAD: u64 = SHARED_FROM / 2;

#[derive(Debug, Default)]
pub(crate) struct Threads {
    /// `None` for one on each core, or for those of the rayon pool that the caller runs in.
    wanted: Option<NonZero<usize>>,
    /// `None` if there is one core, or the system has refused to start them.
    pool: OnceLock<Option<Pool>>,
    pub(crate) rooms: Rooms,
}

#[derive(Debug)]
struct Pool {
    /// It is dropped first, which only tells the threads to end.
    workers: ThreadPool,
    _started: Started,
}

/// Waits for the threads when it is dropped.
#[derive(Debug, Default)]
struct Started(Vec<JoinHandle<()>>);

impl Drop for Started {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Pool {
    fn start(count: usize) -> Option<Self> {
        let mut started = Started::default();
        let builder = ThreadPoolBuilder::new().num_threads(count).spawn_handler(|worker| {
            started.0.push(thread::Builder::new().spawn(|| worker.run())?);
            Ok(())
        });
        Some(Self { workers: builder.build().ok()?, _started: started })
    }
}

/// As for any rayon pool.
fn default_count() -> Option<NonZero<usize>> {
    let stated = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    stated.or_else(|| thread::available_parallelism().ok())
}

impl Threads {
    pub(crate) fn new(wanted: Option<NonZero<usize>>) -> Self {
        Self { wanted, ..Self::default() }
    }

    /// Runs `work` where rayon's iterators use these threads. `None` if there is only the calling thread. The first
    /// call starts them, and no more than its `bytes` are worth.
    fn run<T: Send>(&self, bytes: u64, work: impl FnOnce() -> T + Send) -> Option<T> {
        match self.wanted {
            Some(NonZero::<usize>::MIN) => None,
            None if rayon::current_thread_index().is_some() => Some(work()),
            wanted => {
                let start = || {
                    let count = wanted.or_else(default_count)?.get();
                    let worthwhile = (bytes / BYTES_PER_THREAD).clamp(1, MOST_THREADS as u64) as usize;
                    Pool::start(Some(count.min(worthwhile)).filter(|count| *count > 1)?)
                };
                let level = Level::current();
                self.pool.get_or_init(start).as_ref().map(|pool| pool.workers.install(|| level.enter(work)))
            }
        }
    }

    /// Starts the threads for work on so many bytes, unless they run already, and gives their number.
    pub(crate) fn start_for(&self, bytes: u64) -> usize {
        self.run(bytes, rayon::current_num_threads).unwrap_or(1)
    }

    /// The results come in the order of the items.
    pub(crate) fn map<I: Send, T: Send>(&self, items: Vec<I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
        let mut slots: Vec<_> = items.into_iter().map(|item| (Some(item), None)).collect();
        let fill = |(item, result): &mut (Option<I>, Option<T>)| *result = item.take().map(&work);
        if self.run(u64::MAX, || share_out(&mut slots, &fill)).is_none() {
            slots.iter_mut().for_each(fill);
        }
        slots.into_iter().filter_map(|(_, result)| result).collect()
    }

    pub(crate) fn pay_off(items: usize, bytes: u64) -> bool {
        items > 1 && bytes >= SHARED_FROM
    }

    /// As [`map`](Self::map), for items that take as long as their `bytes` do.
    pub(crate) fn map_if_large<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        bytes: u64,
        work: impl Fn(I) -> T + Sync,
    ) -> Vec<T> {
        if Self::pay_off(items.len(), bytes) && self.start_for(bytes) > 1 {
            self.map(items, work)
        } else {
            items.into_iter().map(work).collect()
        }
    }

    /// Does both, side by side if they take as long as these `bytes` do.
    pub(crate) fn join_if_large<A: Send, B: Send>(
        &self,
        bytes: u64,
        first: impl Fn() -> A + Sync,
        second: impl Fn() -> B + Sync,
    ) -> (A, B) {
        let level = Level::current();
        let shared = || self.run(bytes, || rayon::join(&first, || level.enter(&second)));
        Self::pay_off(2, bytes).then(shared).flatten().unwrap_or_else(|| (first(), second()))
    }

    /// As [`map`](Self::map). No more items exist at once than there are threads.
    pub(crate) fn map_stream<I: Send, T: Send>(
        &self,
        mut items: impl Iterator<Item = I> + Send,
        work: impl Fn(I) -> T + Sync,
    ) -> Vec<T> {
        let shared = || {
            let results = Mutex::new(Vec::new());
            let feed = Feed {
                items: Mutex::new(items.by_ref().enumerate()),
                work: |(index, item)| {
                    let result = work(item);
                    results.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
                },
                level: Level::current(),
                in_work: AtomicUsize::new(0),
            };
            rayon::scope(|scope| feed.take_next(scope));
            let mut results = std::mem::take(&mut *results.lock().unwrap_or_else(PoisonError::into_inner));
            results.sort_unstable_by_key(|(index, _)| *index);
            results.into_iter().map(|(_, result)| result).collect()
        };
        self.run(u64::MAX, shared).unwrap_or_else(|| items.map(work).collect())
    }
}

/// Unlike rayon's iterators, it has each thread keep the caller's level while that thread waits for another.
fn share_out<S: Send>(slots: &mut [S], work: &(impl Fn(&mut S) + Sync)) {
    if slots.len() < 2 {
        return slots.iter_mut().for_each(work);
    }
    let (level, (first, second)) = (Level::current(), slots.split_at_mut(slots.len() / 2));
    rayon::join(|| share_out(first, work), || level.enter(|| share_out(second, work)));
}

/// Taking the next item is a task, of which there is one at a time. So no thread waits for its turn at a slow reader,
/// when it could help with the parts of an item.
struct Feed<I, W> {
    items: Mutex<I>,
    work: W,
    level: Level,
    in_work: AtomicUsize,
}

impl<I: Iterator + Send, W: Fn(I::Item) + Sync> Feed<I, W> {
    fn take_next<'s>(&'s self, scope: &Scope<'s>) {
        self.level.enter(|| {
            let Some(item) = self.items.lock().unwrap_or_else(PoisonError::into_inner).next() else { return };
            let (threads, go_on) =
                (rayon::current_num_threads(), || scope.spawn(|scope| self.take_next(scope)));
            if self.in_work.fetch_add(1, Ordering::SeqCst) + 1 < threads {
                go_on();
            }
            (self.work)(item);
            if self.in_work.fetch_sub(1, Ordering::SeqCst) == threads {
                go_on();
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::Arc;

    use super::*;

    #[test]
    fn results_keep_their_order_on_any_number_of_threads() {
        let doubled: Vec<_> = (0..1000).map(|number| 2 * number).collect();
        for count in [0, 1, 3] {
            let threads = Threads::new(NonZero::new(count));
            assert_eq!(threads.map((0..1000).collect(), |number| 2 * number), doubled);
            assert_eq!(threads.map_stream(0..1000, |number| 2 * number), doubled);
        }
    }

    #[test]
    fn one_thread_is_the_calling_one() {
        let (threads, caller) = (Threads::new(NonZero::new(1)), thread::current().id());
        assert_eq!(threads.map(vec![(); 3], |()| thread::current().id()), [caller; 3]);
        assert!(threads.pool.get().is_none());
    }

    #[test]
    fn no_more_threads_start_than_the_work_is_worth() {
        let started = |wanted, bytes| Threads::new(NonZero::new(wanted)).start_for(bytes);
        assert_eq!([started(256, 1 << 20), started(256, 2 << 20), started(3, u64::MAX)], [2, 4, 3]);
    }

    #[test]
    fn no_thread_outlives_the_call() {
        thread_local!(static KEPT: Cell<Option<Arc<()>>> = const { Cell::new(None) });
        let alive = Arc::new(());
        for _ in 0..20 {
            Threads::new(NonZero::new(3)).map(vec![(); 3], |()| KEPT.set(Some(alive.clone())));
            assert_eq!(Arc::strong_count(&alive), 1);
        }
    }

    #[test]
    fn a_stream_has_no_more_items_alive_than_there_are_threads() {
        let (threads, item) = (Threads::new(NonZero::new(3)), Arc::new(()));
        let items = std::iter::repeat_with(|| item.clone()).take(1000);
        let alive = threads.map_stream(items, |item| {
            threads.map(vec![(); 4], |()| thread::yield_now());
            Arc::strong_count(&item) - 1
        });
        assert!(alive.iter().all(|count| (1..=3).contains(count)), "{alive:?}");
    }
}
