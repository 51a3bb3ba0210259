//! The host functions, host variables and `hipFunction_t`s that the program has, and the binary of each.
//!
//! A library may register 100,000 kernels and launch a dozen. So a registration adds two words to a list, and the search
//! is left to the first use.

use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::sync::Arc;

use foldhash::HashMap;

use super::binary::Binary;
use crate::process::{Segment, segment_at};

#[derive(Clone)]
pub(super) struct Symbol {
    pub(super) binary: Arc<Binary>,
    /// `None` for a variable.
    pub(super) name: Option<Box<[u8]>>,
    /// A `hipFunction_t` belongs to one GPU.
    pub(super) gpu: Option<usize>,
}

struct Registered {
    binary: Arc<Binary>,
    /// Each host address, with that of its kernel's name, or with 0 for a variable.
    symbols: Vec<(usize, usize)>,
    /// The names that do not lie among a library's constants.
    copies: Vec<CString>,
    has_managed_variables: bool,
}

#[derive(Default)]
pub(super) struct Symbols {
    /// In the order of their registration.
    registered: Vec<Registered>,
    /// Where the last name lay.
    constants: Segment,
    functions: HashMap<usize, Symbol>,
    /// The keys of `functions`, by the address of their binary.
    functions_of: HashMap<usize, Vec<usize>>,
}

impl Symbols {
    /// A binary's symbols follow it at once.
    fn list_of(&mut self, binary: &Arc<Binary>) -> &mut Registered {
        if self.registered.last().is_none_or(|last| !Arc::ptr_eq(&last.binary, binary)) {
            let binary = binary.clone();
            self.registered.push(Registered {
                binary,
                symbols: Vec::new(),
                copies: Vec::new(),
                has_managed_variables: false,
            });
        }
        self.registered.last_mut().expect("there is one")
    }

    /// # Safety
    /// The name must be a string.
    pub(super) unsafe fn register_function(
        &mut self,
        host: usize,
        binary: &Arc<Binary>,
        name: *const c_char,
    ) {
        let address = name.expose_provenance();
        if !self.constants.range.contains(&address) {
            self.constants = segment_at(address).filter(|it| !it.is_writable).unwrap_or_default();
        }
        // SAFETY: the caller vouches for the string.
        let copy =
            (!self.constants.range.contains(&address)).then(|| unsafe { CStr::from_ptr(name) }.to_owned());
        let list = self.list_of(binary);
        list.symbols.push((host, copy.as_ref().map_or(address, |copy| copy.as_ptr().expose_provenance())));
        list.copies.extend(copy);
    }

    pub(super) fn register_variable(&mut self, host: usize, binary: &Arc<Binary>, is_managed: bool) {
        let list = self.list_of(binary);
        list.symbols.push((host, 0));
        list.has_managed_variables |= is_managed;
    }

    pub(super) fn has_function(&self, handle: usize) -> bool {
        self.functions.contains_key(&handle)
    }

    pub(super) fn add_function(&mut self, handle: usize, symbol: Symbol) {
        self.functions_of.entry(Arc::as_ptr(&symbol.binary).addr()).or_default().push(handle);
        self.functions.insert(handle, symbol);
    }

    /// As in HIP, a host function that two libraries register is the first one's.
    pub(super) fn find(&self, handle: usize) -> Option<Symbol> {
        let in_list = |list: &Registered| {
            let (_, name) = *list.symbols.iter().find(|(host, _)| *host == handle)?;
            // SAFETY: a copy is the list's own, and a library takes its kernels back before it is unloaded.
            let name = (name != 0).then(|| unsafe { CStr::from_ptr(ptr::with_exposed_provenance(name)) });
            Some(Symbol { binary: list.binary.clone(), name: name.map(|it| it.to_bytes().into()), gpu: None })
        };
        self.functions.get(&handle).cloned().or_else(|| self.registered.iter().find_map(in_list))
    }

    /// HIP loads these at the first launch of any kernel, to set their variables.
    pub(super) fn with_managed_variables(&self) -> Vec<Arc<Binary>> {
        self.registered.iter().filter(|it| it.has_managed_variables).map(|it| it.binary.clone()).collect()
    }

    /// Gives the handles that it had.
    pub(super) fn remove(&mut self, binary: &Arc<Binary>) -> impl Iterator<Item = usize> + use<> {
        let functions = self.functions_of.remove(&Arc::as_ptr(binary).addr()).unwrap_or_default();
        functions.iter().for_each(|handle| _ = self.functions.remove(handle));
        let lists: Vec<_> = self.registered.extract_if(.., |it| Arc::ptr_eq(&it.binary, binary)).collect();
        self.constants = Segment::default();
        lists.into_iter().flat_map(|list| list.symbols).map(|(host, _)| host).chain(functions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hip::binary::Origin;

    #[test]
    fn a_name_outlives_its_buffer_and_a_host_function_is_the_first_binarys() {
        let (mut symbols, [first, second]) =
            (Symbols::default(), [1, 2].map(|it| Binary::new(Origin::Memory(it))));
        let mut buffer = *b"first\0";
        // SAFETY: both are strings.
        unsafe {
            symbols.register_function(8, &first, buffer.as_ptr().cast());
            symbols.register_function(8, &second, c"second".as_ptr());
        }
        buffer.fill(0);
        let name = |symbols: &Symbols| symbols.find(8).and_then(|symbol| symbol.name);
        assert_eq!(name(&symbols).as_deref(), Some(&b"first"[..]));
        assert!(symbols.remove(&first).eq([8]));
        assert_eq!(name(&symbols).as_deref(), Some(&b"second"[..]));
    }
}
