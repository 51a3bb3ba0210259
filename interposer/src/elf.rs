//! Reads the dynamic section of a loaded library.
//!
//! Finding a symbol calls nothing, not even `strlen`: a sanitizer asks `dlsym` for such functions before they work.

use std::arch::asm;
use std::ffi::{CStr, c_char};
use std::iter;

use libc::Elf64_Sym;

const DT_NEEDED: usize = 1;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_SONAME: usize = 14;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const SHN_UNDEF: u16 = 0;
const STT_GNU_IFUNC: u8 = 10;
const VERSYM_HIDDEN: u16 = 0x8000;

/// # Safety
/// Both must be C strings.
pub(crate) unsafe fn is_same_text(one: *const c_char, other: *const c_char) -> bool {
    let mut at = 0;
    loop {
        // SAFETY: neither has ended yet. Volatile reads keep the compiler from making a library call of the loop.
        let (one, other) = unsafe { (one.add(at).read_volatile(), other.add(at).read_volatile()) };
        if one != other || one == 0 {
            return one == other;
        }
        at += 1;
    }
}

pub(crate) struct Dynamic {
    base: usize,
    entries: *const [usize; 2],
    strings: *const c_char,
    symbols: *const Elf64_Sym,
    versions: *const u16,
    gnu_hash: *const u32,
    hash: *const u32,
}

/// # Safety
/// `first` must be a dynamic section that stays mapped.
unsafe fn entries(first: *const [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    // SAFETY: the section ends with a zero tag.
    (0..).map(move |index| unsafe { *first.add(index) }).take_while(|[tag, _]| *tag != 0)
}

impl Dynamic {
    /// # Safety
    /// The library must stay loaded while this lives.
    pub(crate) unsafe fn at(base: usize, section: usize) -> Self {
        let first = section as *const [usize; 2];
        let table = |wanted| {
            // SAFETY: the caller's promise.
            let entry = unsafe { entries(first) }.find(|[tag, _]| *tag == wanted);
            // glibc adds the base to these entries, unless the section is read-only.
            entry.map_or(0, |[_, address]| if address < base { base + address } else { address })
        };
        Self {
            base,
            entries: first,
            strings: table(DT_STRTAB) as _,
            symbols: table(DT_SYMTAB) as _,
            versions: table(DT_VERSYM) as _,
            gnu_hash: table(DT_GNU_HASH) as _,
            hash: table(DT_HASH) as _,
        }
    }

    /// Whether it is the library that this code is in.
    pub(crate) fn is_interposer(&self) -> bool {
        let own: *const [usize; 2];
        // SAFETY: it only computes an address. A Rust `static` would be reached through a relocation.
        unsafe {
            asm!("lea {}, [rip + _DYNAMIC]", out(reg) own, options(pure, nomem, nostack, preserves_flags))
        };
        self.entries == own
    }

    fn texts(&self, wanted: usize) -> impl Iterator<Item = &CStr> {
        // SAFETY: the library is loaded, and these entries are offsets into its strings.
        unsafe {
            let offsets = entries(self.entries).filter(move |[tag, _]| *tag == wanted);
            offsets.map(|[_, offset]| CStr::from_ptr(self.strings.add(offset)))
        }
    }

    pub(crate) fn soname(&self) -> Option<&CStr> {
        self.texts(DT_SONAME).next()
    }

    pub(crate) fn needed(&self) -> impl Iterator<Item = &CStr> {
        self.texts(DT_NEEDED)
    }

    /// The names that it uses and does not define.
    pub(crate) fn imports(&self) -> impl Iterator<Item = *const c_char> {
        // SAFETY: the second word of either table counts symbols, and GNU's counts those that it leaves out.
        unsafe {
            let table = if self.hash.is_null() { self.gnu_hash } else { self.hash };
            let count = if table.is_null() { 0 } else { *table.add(1) as usize };
            let symbols = (1..count).map(|index| &*self.symbols.add(index));
            symbols.filter(|it| it.st_shndx == SHN_UNDEF).map(|it| self.strings.add(it.st_name as usize))
        }
    }

    /// The address of what it defines under this name, in the default version.
    pub(crate) fn definition(&self, name: &CStr) -> Option<usize> {
        self.hashed_definition(name, gnu_hash(name))
    }

    /// The same for a name that is looked up in many libraries, with its [`gnu_hash`].
    pub(crate) fn hashed_definition(&self, name: &CStr, hash: u32) -> Option<usize> {
        // SAFETY: the dynamic loader follows the same tables in the same way.
        unsafe {
            let is_it = |index: &usize| {
                let symbol = &*self.symbols.add(*index);
                symbol.st_shndx != SHN_UNDEF
                    && is_same_text(self.strings.add(symbol.st_name as usize), name.as_ptr())
                    && (self.versions.is_null() || *self.versions.add(*index) & VERSYM_HIDDEN == 0)
            };
            let index = match (self.gnu_hash.is_null(), self.hash.is_null()) {
                (false, _) => gnu_chain(self.gnu_hash, hash).find(is_it),
                (true, false) => system_v_chain(self.hash, name).find(is_it),
                (true, true) => None,
            }?;
            let symbol = &*self.symbols.add(index);
            let address = self.base.wrapping_add(symbol.st_value as usize);
            Some(match symbol.st_info & 0xf {
                STT_GNU_IFUNC => std::mem::transmute::<usize, extern "C" fn() -> usize>(address)(),
                _ => address,
            })
        }
    }
}

pub(crate) fn gnu_hash(name: &CStr) -> u32 {
    name.to_bytes().iter().fold(5381, |hash: u32, byte| hash.wrapping_mul(33).wrapping_add((*byte).into()))
}

/// The symbols that may have a name with this hash.
///
/// # Safety
/// `table` must be a `DT_GNU_HASH` table that stays mapped.
unsafe fn gnu_chain(table: *const u32, hash: u32) -> impl Iterator<Item = usize> {
    // SAFETY: four words are followed by a filter, the buckets, and a hash for each symbol, odd at a chain's end.
    unsafe {
        let (bucket_count, first_symbol) = (*table, *table.add(1) as usize);
        let buckets = table.add(4 + 2 * *table.add(2) as usize);
        let hash_of = move |symbol: usize| *buckets.add(bucket_count as usize + symbol - first_symbol);
        let first = hash.checked_rem(bucket_count).map(|bucket| *buckets.add(bucket as usize) as usize);
        iter::successors(first.filter(|it| *it != 0), move |it| (hash_of(*it) & 1 == 0).then_some(it + 1))
            .filter(move |symbol| hash_of(*symbol) | 1 == hash | 1)
    }
}

/// # Safety
/// `table` must be a `DT_HASH` table that stays mapped.
unsafe fn system_v_chain(table: *const u32, name: &CStr) -> impl Iterator<Item = usize> {
    let hash = name.to_bytes().iter().fold(0u32, |hash, byte| {
        let sum = (hash << 4).wrapping_add((*byte).into());
        (sum ^ ((sum >> 24) & 0xf0)) & 0x0fff_ffff
    });
    // SAFETY: two counts are followed by the buckets, and by each symbol's successor.
    unsafe {
        let word = move |index: usize| Some(*table.add(2 + index) as usize).filter(|symbol| *symbol != 0);
        let first = hash.checked_rem(*table).and_then(|bucket| word(bucket as usize));
        iter::successors(first, move |symbol| word(*table as usize + symbol))
    }
}
