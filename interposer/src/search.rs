//! Works out which definitions a caller would have been bound to without this library.
//!
//! The dynamic loader searches the global libraries, and then those that came with the caller's `dlopen`. It cannot be
//! asked to do that for another caller and pass over this library, so the search is repeated here.

use std::array;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::dlsym::index_of;
use crate::elf::gnu_hash;
use crate::loader::{self, Library};
use crate::names::NAMES;
use crate::trampolines::NAME_COUNT;

/// An address for each of [`NAMES`], or 0.
pub(crate) type Definitions = [usize; NAME_COUNT];

/// The first global definitions after this library, as of the last [`Search::for_calls`] that found other definers.
static GLOBAL: [AtomicUsize; NAME_COUNT] = [const { AtomicUsize::new(0) }; NAME_COUNT];
static DEFINERS_DIGEST: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Search<'a> {
    libraries: &'a [Library],
    /// The libraries after this one that define any of the names, by their places in `libraries`: copies of HIP, and
    /// wrappers such as a profiler's.
    definers: Vec<(usize, Definitions)>,
}

fn file_name(library: &Library) -> &[u8] {
    library.path().to_bytes().rsplit(|byte| *byte == b'/').next().unwrap_or_default()
}

impl<'a> Search<'a> {
    pub(crate) fn new(libraries: &'a [Library]) -> Self {
        let later = libraries.iter().enumerate().skip_while(|(_, it)| !it.dynamic.is_interposer()).skip(1);
        let hashes: [u32; NAME_COUNT] = array::from_fn(|name| gnu_hash(NAMES[name]));
        let definers = later
            .map(|(place, it)| {
                (
                    place,
                    array::from_fn(|name| {
                        it.dynamic.hashed_definition(NAMES[name], hashes[name]).unwrap_or(0)
                    }),
                )
            })
            .filter(|(_, definitions)| *definitions != [0; NAME_COUNT]);
        Self { libraries, definers: definers.collect() }
    }

    /// Lends a search that knows the global definitions. Only `dlsym` can tell those, so it is asked only when a
    /// definer has come or gone, and not for each new caller.
    pub(crate) fn for_calls<T>(work: impl Fn(&Search) -> T) -> Option<T> {
        let mut digest = 0;
        let if_current = loader::with_libraries(|libraries| {
            let search = Search::new(libraries);
            let addresses = search.definers.iter().flat_map(|(_, definitions)| definitions);
            digest =
                addresses.fold(0, |digest: usize, address| digest.wrapping_mul(31).wrapping_add(*address));
            (digest == DEFINERS_DIGEST.load(Acquire)).then(|| work(&search))
        });
        if_current.or_else(|| {
            for (global, name) in GLOBAL.iter().zip(NAMES) {
                global.store(loader::symbol(libc::RTLD_NEXT, name).unwrap_or(0), Relaxed);
            }
            loader::clear_error();
            DEFINERS_DIGEST.store(digest, Release);
            loader::with_libraries(|libraries| Some(work(&Search::new(libraries))))
        })
    }

    pub(crate) fn library_at(&self, address: usize) -> Option<(usize, &'a Library)> {
        self.libraries.iter().enumerate().find(|(_, library)| library.has(address))
    }

    /// Whether the library comes after this one, and has a function of this name in front of HIP's.
    pub(crate) fn wraps(&self, place: usize, name: usize) -> bool {
        !self.libraries[place].is_hip()
            && self.definers.iter().any(|(it, own)| *it == place && own[name] != 0)
    }

    /// The places of the libraries that each library needs.
    fn needs(&self) -> Vec<Vec<usize>> {
        let names: Vec<_> = (self.libraries.iter())
            .map(|it| {
                [
                    it.dynamic.soname().map(|name| name.to_bytes()),
                    Some(it.path().to_bytes()),
                    Some(file_name(it)),
                ]
            })
            .collect();
        let place_of =
            |name: &std::ffi::CStr| names.iter().position(|it| it.contains(&Some(name.to_bytes())));
        self.libraries.iter().map(|it| it.dynamic.needed().filter_map(place_of).collect()).collect()
    }

    /// What a handle of this library gives.
    pub(crate) fn below(&self, place: usize) -> Definitions {
        self.first_of(&breadth_first(&self.needs(), place))
    }

    /// What the caller finds where nothing global defines a name.
    pub(crate) fn local_to(&self, caller: usize) -> Definitions {
        self.first_of(&local_scope(&self.needs(), caller))
    }

    fn first_of(&self, places: &[usize]) -> Definitions {
        let mut found = [0; NAME_COUNT];
        for place in places {
            self.definers.iter().filter(|(it, _)| it == place).for_each(|(_, more)| fill(&mut found, more));
        }
        found
    }

    fn has_hip(&self, definitions: &Definitions) -> bool {
        let mut copies = self.definers.iter().filter(|(place, _)| self.libraries[*place].is_hip());
        copies.any(|(_, own)| own.iter().zip(definitions).any(|(own, found)| *own != 0 && own == found))
    }

    /// The global definitions in the libraries up to this place.
    fn global_up_to(&self, last: usize) -> Definitions {
        array::from_fn(|name| {
            let address = GLOBAL[name].load(Relaxed);
            let is_there = self.definers.iter().any(|(place, own)| *place <= last && own[name] == address);
            if is_there { address } else { 0 }
        })
    }

    fn bound_in(&self, needs: &[Vec<usize>], caller: usize) -> Definitions {
        let local = local_scope(needs, caller);
        // A library that became global after the caller was loaded came too late, unless nothing else has the name.
        let mut found = self.global_up_to(local.iter().copied().max().unwrap_or(caller));
        fill(&mut found, &self.first_of(&local));
        if !self.has_hip(&found) {
            fill(&mut found, &self.global_up_to(usize::MAX));
        }
        found
    }

    /// Where the calls go that return into the library at this place, or into code that is in none.
    pub(crate) fn for_caller(&self, caller: Option<usize>) -> Definitions {
        if let [(_, only)] = self.definers[..] {
            return only;
        }
        let needs = self.needs();
        let mut found = caller.map_or_else(|| self.global_up_to(usize::MAX), |it| self.bound_in(&needs, it));
        if !self.has_hip(&found) {
            // Another library has made a tail call, or has passed on the function's address.
            let importers = (0..self.libraries.len()).filter(|place| {
                let library = &self.libraries[*place];
                // SAFETY: they are C strings.
                !library.is_hip() && library.dynamic.imports().any(|name| unsafe { index_of(name) }.is_some())
            });
            let theirs = importers.map(|place| self.bound_in(&needs, place));
            for more in theirs.chain(self.definers.iter().map(|(_, own)| *own)) {
                fill(&mut found, &more);
                if self.has_hip(&found) {
                    break;
                }
            }
        }
        found
    }
}

fn fill(found: &mut Definitions, more: &Definitions) {
    found.iter_mut().zip(more).filter(|(found, _)| **found == 0).for_each(|(found, more)| *found = *more);
}

fn breadth_first(needs: &[Vec<usize>], first: usize) -> Vec<usize> {
    let (mut order, mut is_listed, mut next) = (vec![first], vec![false; needs.len()], 0);
    is_listed[first] = true;
    while let Some(&place) = order.get(next) {
        order.extend(needs[place].iter().filter(|it| !std::mem::replace(&mut is_listed[**it], true)));
        next += 1;
    }
    order
}

/// The library that `dlopen` was given, and all that it needs. It is the earliest one that leads to the caller.
fn local_scope(needs: &[Vec<usize>], caller: usize) -> Vec<usize> {
    let mut root = caller;
    while let Some(earlier) = needs[..root].iter().position(|needed| needed.contains(&root)) {
        root = earlier;
    }
    breadth_first(needs, root)
}
