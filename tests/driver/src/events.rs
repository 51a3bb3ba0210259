//! Events, on which the runtime sleeps. They have a lock of their own, so a sleeper blocks nobody.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::memory_fault::MemoryFault;
use crate::system::Errno;

/// The slots in the event page.
const MAX_EVENTS: usize = 4096;

/// Indexed by event id less one: the runtime takes id 0 for no event.
static EVENTS: Mutex<Vec<Event>> = Mutex::new(Vec::new());
static CHANGED: Condvar = Condvar::new();

#[derive(Default)]
struct Event {
    exists: bool,
    auto_reset: bool,
    is_set: bool,
    /// Counts firings, so that one firing wakes every thread that was waiting.
    age: u64,
    waiters: usize,
    is_for_memory_faults: bool,
    fault: Option<MemoryFault>,
}

fn lock() -> MutexGuard<'static, Vec<Event>> {
    EVENTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn slot(events: &[Event], id: u32) -> Result<usize, Errno> {
    let slot = (id as usize).wrapping_sub(1);
    events.get(slot).filter(|event| event.exists).map(|_| slot).ok_or(Errno::INVALID)
}

fn change(id: u32, change: impl FnOnce(&mut Event)) -> Result<(), Errno> {
    let mut events = lock();
    let slot = slot(&events, id)?;
    change(&mut events[slot]);
    if events[slot].waiters > 0 {
        CHANGED.notify_all();
    }
    Ok(())
}

pub(crate) fn create(auto_reset: bool, is_for_memory_faults: bool) -> Result<u32, Errno> {
    let mut events = lock();
    let slot = events.iter().position(|event| !event.exists && event.waiters == 0).unwrap_or(events.len());
    if slot + 1 == MAX_EVENTS {
        return Err(Errno::NO_MEMORY);
    }
    if slot == events.len() {
        events.push(Event::default());
    }
    events[slot] = Event { exists: true, auto_reset, is_for_memory_faults, ..Event::default() };
    Ok(slot as u32 + 1)
}

pub(crate) fn destroy(id: u32) -> Result<(), Errno> {
    change(id, |event| {
        event.exists = false;
        event.age += 1;
    })
}

pub(crate) fn set(id: u32) -> Result<(), Errno> {
    change(id, |event| {
        event.is_set = !event.auto_reset || event.waiters == 0;
        event.age += 1;
    })
}

pub(crate) fn reset(id: u32) -> Result<(), Errno> {
    change(id, |event| event.is_set = false)
}

/// A GPU's interrupt. The event may be gone: its owner need not wait for it.
pub(crate) fn interrupt(id: u32) {
    let _ = set(id);
}

/// Fires every event that was made for memory faults. With none, nobody hears of it.
pub(crate) fn report(fault: MemoryFault) {
    for event in lock().iter_mut().filter(|event| event.exists && event.is_for_memory_faults) {
        event.fault = Some(fault);
        event.is_set = true;
        event.age += 1;
    }
    CHANGED.notify_all();
}

pub(crate) fn fault_of(id: u32) -> Option<MemoryFault> {
    let events = lock();
    events[slot(&events, id).ok()?].fault
}

/// Sleeps until any or all of the events have fired. False if the time ran out first.
///
/// Beside each id is the age that the caller last saw, which starts at 1, or else 0. An event of another age has fired.
/// Those ages are brought up to date.
pub(crate) fn wait(awaited: &mut [(u32, u64)], for_all: bool, timeout: Duration) -> Result<bool, Errno> {
    struct Watch {
        slot: usize,
        was_set: bool,
        age: u64,
    }

    let mut events = lock();
    let slots: Vec<usize> = awaited.iter().map(|(id, _)| slot(&events, *id)).collect::<Result<_, _>>()?;
    let watch = |(slot, &(_, seen)): (usize, &(u32, u64))| {
        let event = &mut events[slot];
        let was_set = event.is_set;
        event.is_set &= !event.auto_reset;
        event.waiters += 1;
        Watch { slot, was_set, age: seen.checked_sub(1).unwrap_or(event.age) }
    };
    let watches: Vec<Watch> = slots.into_iter().zip(&*awaited).map(watch).collect();
    let is_over = |events: &[Event]| {
        let fired = |watch: &Watch| watch.was_set || events[watch.slot].age != watch.age;
        if for_all { watches.iter().all(fired) } else { watches.iter().any(fired) }
    };
    let (mut events, _) = CHANGED
        .wait_timeout_while(events, timeout, |events| !is_over(events))
        .unwrap_or_else(PoisonError::into_inner);
    for watch in &watches {
        events[watch.slot].waiters -= 1;
    }
    let has_fired = is_over(&events);
    for (watch, (_, seen)) in watches.iter().zip(awaited).filter(|(_, (_, seen))| has_fired && *seen != 0) {
        *seen = events[watch.slot].age + 1;
    }
    Ok(has_fired)
}
