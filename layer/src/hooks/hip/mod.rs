//! The functions that take the place of HIP's.
//!
//! The interposer, `libhsa_loader_hip.so`, knows no signatures. It asks here for a [`Route`] for each name, calls the
//! route's `enter` before each call, and jumps to the answer with the program's arguments as they were.
//!
//! To hook another function, write its hook in one of the lists here, and add its name to `interposer/src/names.rs`.

mod launches;
mod loads;
mod symbols;
mod types;
mod waits;

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::{Arc, Mutex};

use super::{LAYER, Layer};
use crate::call::{CallSite, count_graph_change, this_thread};
use crate::hip::{Call, Hip, LayerAccess, Queries, SUCCESS};
use crate::panics::{contained, lock};
use crate::policy::{Policy, Tracker};

/// Gives the definition of a name that the calling library would have got with no interposer, or null.
pub type Find = unsafe extern "C" fn(scope: *mut c_void, name: *const c_char) -> *mut c_void;

/// The names that share a hook, and the hook.
type Hook = (&'static [&'static str], *const c_void);

/// A program registers its kernels before ROCr loads the layer, so these cannot be in [`LAYER`].
static COPIES: Mutex<Vec<&'static Hip>> = Mutex::new(Vec::new());

#[repr(C)]
struct Route {
    /// The one field that the interposer knows.
    enter: extern "C" fn(&'static Route, usize) -> *const c_void,
    hook: *const c_void,
    next: *const c_void,
    name: &'static str,
    hip: &'static Hip,
}

/// A call from inside another is a profiler's or HIP's own, and has been checked.
extern "C" fn enter(route: &'static Route, return_address: usize) -> *const c_void {
    let thread = this_thread();
    if thread.call().is_some() {
        return route.next;
    }
    thread.entered.set((ptr::from_ref(route).cast(), return_address));
    route.hook
}

/// A `<<<>>>` begins with this call, which fails only if HIP has no GPU.
extern "C" fn enter_chevrons(route: &'static Route, return_address: usize) -> *const c_void {
    this_thread().last_error.drops_status.set(true);
    if route.hip.has_gpus() { route.next } else { enter(route, return_address) }
}

/// The arguments that were kept of a graph's launch may no longer be its own.
extern "C" fn enter_graph_change(route: &'static Route, return_address: usize) -> *const c_void {
    count_graph_change();
    enter(route, return_address)
}

/// Many programs ask after each launch, and the layer seldom has anything to add.
extern "C" fn enter_last_error(route: &'static Route, return_address: usize) -> *const c_void {
    if this_thread().last_error.status.get() == SUCCESS { route.next } else { enter(route, return_address) }
}

/// Begins the call that `enter` has announced, and gives HIP's function.
///
/// # Safety
/// Only a hook may call it, as its first act.
#[inline(always)]
unsafe fn begin() -> (Call, *const c_void) {
    let thread = this_thread();
    let (route, return_address) = thread.entered.get();
    // SAFETY: the interposer jumps to a hook only when `enter` has given it, and routes are never freed.
    let Route { hip, name, next, .. } = unsafe { &*route.cast::<Route>() };
    (Call { hip, name, thread: thread.begin(CallSite { name, return_address }) }, *next)
}

/// Declares hooks, and lists them in `HOOKS`. A body gets the call, and HIP's function to pass it on to.
///
/// Each integer, enumeration and pointer has a register or a slot of its own, so an argument that a hook only passes on
/// is a `Word`. HIP is written in C++, and may throw.
macro_rules! hooks {
    ($(
        $($name:literal)|+ => fn $hook:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?
            = |$call:ident, $forward:ident $(, $next:ident)?| $body:expr;
    )+) => {
        pub(super) const HOOKS: &[super::Hook] = &[$((&[$($name),+], $hook as *const std::ffi::c_void)),+];
        $(
            #[allow(unused_unsafe, reason = "some bodies are safe")]
            #[allow(clippy::too_many_arguments, reason = "they are HIP's")]
            unsafe extern "C-unwind" fn $hook($($argument: $type),*) $(-> $result)? {
                type Next = unsafe extern "C-unwind" fn($($type),*) $(-> $result)?;
                // SAFETY: the route is for a function of this type, and the arguments are the program's. A body uses
                // them only as that function does.
                unsafe {
                    let ($call, next) = super::begin();
                    let next = std::mem::transmute::<*const std::ffi::c_void, Next>(next);
                    let $forward = move || next($($argument),*);
                    $(let $next = next;)?
                    $body
                }
            }
        )+
    };
}
use hooks;

fn all_hooks() -> impl Iterator<Item = (&'static str, *const c_void)> {
    let hooks = [launches::HOOKS, loads::HOOKS, symbols::HOOKS, waits::HOOKS].into_iter().flatten();
    hooks.flat_map(|(names, hook)| names.iter().map(|name| (*name, *hook)))
}

fn tracker() -> Option<Arc<Tracker>> {
    lock(&LAYER.get()?.session).as_ref().map(|session| session.tracker.clone())
}

fn policy() -> &'static Policy {
    &LAYER.get_or_init(Layer::new).policy
}

/// The route for calls of this name from one scope, or null if they are to go straight on. It is never freed.
///
/// # Safety
/// `name` must be a string, and `find` must be safe to call with `scope`. What it gives must stay loaded.
pub unsafe fn route_hip_call(name: *const c_char, find: Find, scope: *mut c_void) -> *const c_void {
    let route = || {
        // SAFETY: the caller vouches for all three.
        let (wanted, find) = unsafe {
            (CStr::from_ptr(name), |name: &CStr| Some(find(scope, name.as_ptr())).filter(|it| !it.is_null()))
        };
        let (name, hook) = all_hooks().find(|(name, _)| name.as_bytes() == wanted.to_bytes())?;
        let identity = find(Queries::IDENTITY)?.addr();
        let known = |copies: &[&'static Hip]| copies.iter().copied().find(|hip| hip.identity() == identity);
        let found = known(&lock(&COPIES));
        let hip = found.or_else(|| {
            // SAFETY: `find` gives HIP's functions. It takes the dynamic loader's lock, so ours is not held.
            let queries = unsafe { Queries::find(find) }?;
            let mut copies = lock(&COPIES);
            if known(&copies).is_none() {
                copies.push(Box::leak(Box::new(Hip::new(queries, LayerAccess { tracker, policy }))));
            }
            known(&copies)
        })?;
        let enter = match name {
            "__hipPushCallConfiguration" => enter_chevrons,
            _ if name.ends_with("LastError") => enter_last_error,
            _ if name.contains("GraphExec") || name == "hipGraphNodeSetEnabled" => enter_graph_change,
            _ => enter,
        };
        let name = types::plain_name(name);
        Some(Box::into_raw(Box::new(Route { enter, hook, next: find(wanted)?, name, hip })))
    };
    contained(route).flatten().map_or(ptr::null(), |route| route.cast())
}

pub(super) fn on_exit() {
    // The child of a `fork` may have inherited the lock from another thread.
    let copies = COPIES.try_lock().map(|copies| copies.clone()).unwrap_or_default();
    copies.into_iter().for_each(Hip::end);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_interposer_exports_exactly_the_hooked_names() {
        let exported = include_str!("../../../../interposer/src/names.rs").lines();
        let exported: BTreeSet<_> = exported.filter_map(|line| line.strip_prefix("    ")).collect();
        assert_eq!(exported, all_hooks().map(|(name, _)| name).collect());
        assert_eq!(exported.len(), all_hooks().count());
    }
}
