//! Remembers the scope of each library that calls an export, by the call's return address.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::loader::{self, Library};
use crate::names::NAMES;
use crate::scope::{self, MOST_SCOPES};
use crate::search::Search;

const PAGE_BITS: u32 = 12;
/// A library with device code makes this call first, from a constructor.
const FIRST_CALL: usize = {
    let mut name = 0;
    while !matches!(NAMES[name].to_bytes(), b"__hipRegisterFatBinary") {
        name += 1;
    }
    name
};

/// Filled from the front. Any entry can be worked out again, so a race may lose one.
static CALLERS: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];
/// The loader's generation when they were last known to be right.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// One word, so that it is read whole without a lock. From the top: the first page of the code in 35 bits, the number
/// of its pages in 21, whether it is HIP's own in 1, and its scope in 7.
#[derive(Clone, Copy)]
struct Caller(u64);

impl Caller {
    /// Code that is too high or too large for the fields is simply not found again.
    fn new(code: Range<usize>, is_hip: bool, scope: usize) -> Self {
        let (first, end) = (code.start as u64 >> PAGE_BITS, (code.end as u64).div_ceil(1 << PAGE_BITS));
        let pages = if first < 1 << 35 { (end - first).min((1 << 21) - 1) } else { 0 };
        Self(first << 29 | pages << 8 | u64::from(is_hip) << 7 | scope as u64)
    }

    fn has(self, address: usize) -> bool {
        (address as u64 >> PAGE_BITS).wrapping_sub(self.0 >> 29) < (self.0 >> 8) & ((1 << 21) - 1)
    }

    #[inline]
    fn destination(self, name: usize, return_address: usize) -> Option<usize> {
        let scope = scope::numbered(self.0 as usize % MOST_SCOPES)?;
        // HIP calls some of its own exports, on behalf of a call that the layer has seen.
        if self.0 & 1 << 7 != 0 { scope.definition(name) } else { scope.enter(name, return_address) }
    }
}

#[inline]
pub(crate) fn destination(name: usize, return_address: usize) -> Option<usize> {
    if name == FIRST_CALL {
        forget_if_stale();
    }
    let mut known = CALLERS.iter().map(|slot| Caller(slot.load(Acquire))).take_while(|it| it.0 != 0);
    match known.find(|caller| caller.has(return_address)) {
        Some(caller) => caller.destination(name, return_address).or_else(|| {
            forget();
            meet(name, return_address)
        }),
        None => meet(name, return_address),
    }
}

#[cold]
#[inline(never)]
fn meet(name: usize, return_address: usize) -> Option<usize> {
    loader::keeping_errno(|| {
        catch_up();
        let (code, is_hip, definitions) = Search::for_calls(|search| {
            let (place, library) = search.library_at(return_address).unzip();
            let code = library.and_then(|it| it.code_around(return_address));
            (code, library.is_some_and(Library::is_hip), search.for_caller(place))
        })?;
        let definition = Some(definitions[name]).filter(|address| *address != 0)?;
        let Some(scope) = scope::number_of(&definitions) else { return Some(definition) };
        let caller = Caller::new(code.unwrap_or(return_address..return_address + 1), is_hip, scope);
        if !CALLERS.iter().any(|slot| slot.compare_exchange(0, caller.0, Release, Acquire).is_ok()) {
            forget();
        }
        caller.destination(name, return_address)
    })
}

fn forget() {
    CALLERS.iter().rev().for_each(|slot| slot.store(0, Release));
}

/// A new library may lie where a caller was. Asking the loader takes a lock, so this is left to the calls that follow
/// a `dlopen`: `dlsym`, and the registration of device code. It calls nothing until HIP has been used.
pub(crate) fn forget_if_stale() {
    if GENERATION.load(Acquire) != 0 {
        catch_up();
    }
}

/// The loader is asked once, so that no change falls between what is compared and what is stored.
fn catch_up() {
    let now = loader::generation();
    if now != GENERATION.load(Acquire) {
        forget();
        GENERATION.store(now, Release);
    }
}
