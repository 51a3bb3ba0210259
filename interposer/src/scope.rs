//! A set of definitions, which all the callers that see them share, and the layer's routes to them.

use std::array;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use libc::RTLD_NEXT;

use crate::dlsym::index_of;
use crate::layer::{self, Route};
use crate::loader::{self, Library};
use crate::names::NAMES;
use crate::search::Definitions;
use crate::trampolines::NAME_COUNT;

pub(crate) const MOST_SCOPES: usize = 128;

type Routes = [*const Route; NAME_COUNT];

pub(crate) struct Scope {
    definitions: Definitions,
    /// Null until the first call.
    routes: AtomicPtr<Routes>,
}

/// Filled from the front, and never freed.
static SCOPES: [AtomicPtr<Scope>; MOST_SCOPES] = [const { AtomicPtr::new(null_mut()) }; MOST_SCOPES];

/// What is in the slot, after making it if there is nothing. Threads race rather than wait for each other, because one
/// of them may hold the dynamic loader's lock, which the other needs.
#[inline]
fn get_or_make<T>(slot: &AtomicPtr<T>, make: impl FnOnce() -> Box<T>) -> &T {
    // SAFETY: what a slot points to is never changed or freed, and the loser's box has not been shared.
    unsafe {
        slot.load(Acquire).as_ref().unwrap_or_else(|| {
            let own = Box::into_raw(make());
            let winner = slot.compare_exchange(null_mut(), own, AcqRel, Acquire).err();
            &*winner.inspect(|_| drop(Box::from_raw(own))).unwrap_or(own)
        })
    }
}

pub(crate) fn number_of(definitions: &Definitions) -> Option<usize> {
    let make = || Box::new(Scope { definitions: *definitions, routes: AtomicPtr::default() });
    // Not `==`, which calls `memcmp`: TSan watches that, and does not see the atomics that order it.
    SCOPES.iter().position(|slot| get_or_make(slot, make).definitions.iter().eq(definitions))
}

pub(crate) fn numbered(number: usize) -> Option<&'static Scope> {
    // SAFETY: a scope is never freed.
    unsafe { SCOPES.get(number)?.load(Acquire).as_ref() }
}

impl Scope {
    pub(crate) fn definition(&self, name: usize) -> Option<usize> {
        self.definitions.get(name).copied().filter(|address| *address != 0)
    }

    /// Where a call goes: to the layer's hook, or to the definition.
    #[inline]
    pub(crate) fn enter(&self, name: usize, return_address: usize) -> Option<usize> {
        let definition = self.definition(name)?;
        let route = get_or_make(&self.routes, || self.ask_for_routes())[name];
        // SAFETY: the layer never frees a route.
        Some(unsafe { route.as_ref().map_or(definition, |it| (it.enter)(route, return_address)) })
    }

    /// All at once, since a later call may come from a thread that must not wait for the dynamic loader.
    #[cold]
    #[inline(never)]
    fn ask_for_routes(&self) -> Box<Routes> {
        loader::keeping_errno(|| {
            let finder = Finder::new(self);
            let route_call = layer::route_call();
            let routes = array::from_fn(|name| match route_call.zip(self.definition(name)) {
                // SAFETY: `find` takes this finder, and the layer uses it only during the call.
                Some((route_call, _)) => unsafe {
                    route_call(NAMES[name].as_ptr(), find, &raw const finder as _)
                },
                None => ptr::null(),
            });
            loader::clear_error();
            Box::new(routes)
        })
    }

    fn uses(&self, library: &Library) -> bool {
        self.definitions.iter().any(|address| library.has(*address))
    }

    /// Opens the libraries that have the definitions, for good: the layer keeps their addresses.
    fn keep_loaded(&self) -> Vec<*mut c_void> {
        let mut paths = Vec::<CString>::new();
        // A preloaded library cannot be unloaded, and opening it would run its constructors before their turn.
        let mut is_past_preloads = false;
        loader::ask_libraries(|library| {
            if is_past_preloads && self.uses(library) {
                paths.push(library.path().into());
            }
            is_past_preloads |= library.dynamic.soname() == Some(c"libc.so.6");
            None::<()>
        });
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        paths.iter().filter_map(|path| loader::open(path, flags)).collect()
    }
}

/// Looks up any name, for the layer, as the scope's callers would find it.
struct Finder<'a> {
    scope: &'a Scope,
    handles: Vec<*mut c_void>,
    /// It is false for what `dlsym` has found in a local library.
    sees_globals: bool,
}

impl<'a> Finder<'a> {
    fn new(scope: &'a Scope) -> Self {
        let handles = scope.keep_loaded();
        let is_global = |name| {
            scope.definition(name).is_some_and(|it| loader::symbol(RTLD_NEXT, NAMES[name]) == Some(it))
        };
        Self { scope, sees_globals: handles.is_empty() || (0..NAME_COUNT).any(is_global), handles }
    }

    fn unrouted(&self, name: &CStr) -> Option<usize> {
        let is_in_another_hip = |address| {
            loader::ask_libraries(|it| it.has(address).then(|| it.is_hip() && !self.scope.uses(it)))
                == Some(true)
        };
        let global = self.sees_globals.then(|| loader::symbol(RTLD_NEXT, name)).flatten();
        let local = || self.handles.iter().find_map(|handle| loader::symbol(*handle, name));
        global.filter(|address| !is_in_another_hip(*address)).or_else(local)
    }
}

unsafe extern "C" fn find(finder: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: the layer passes the finder back, with a C string.
    let (finder, index, name) = unsafe { (&*finder.cast::<Finder>(), index_of(name), CStr::from_ptr(name)) };
    index.map_or_else(|| finder.unrouted(name), |index| finder.scope.definition(index)).unwrap_or(0)
}
