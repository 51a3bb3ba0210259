//! The hook of `dlsym`, which is how Triton, ctypes and `hipGetProcAddress` reach HIP's functions.
//!
//! Sanitizers and wrappers of `malloc` call it before libc is ready. So for a name that is not HIP's, it allocates
//! nothing and calls no other library.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};

use libc::{RTLD_DEFAULT, RTLD_NEXT};

use crate::elf::is_same_text;
use crate::loader::Library;
use crate::names::NAMES;
use crate::search::{Definitions, Search};
use crate::{callers, link_map, loader, scope, trampolines};

/// Returned in rax and rdx.
#[repr(C)]
struct Decision {
    answer: usize,
    /// If it is not 0, the `dlsym` that answers instead.
    pass_to: usize,
}

/// Passes a call on by a jump, because `RTLD_NEXT` and `RTLD_DEFAULT` take their meaning from the return address.
#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    naked_asm!(
        ".cfi_startproc",
        "mov rdx, [rsp]",
        ".irp register, rdi, rsi, rdx",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "call {decide}",
        ".irp register, rcx, rsi, rdi",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "test rdx, rdx",
        "jz 2f",
        "jmp rdx",
        "2: ret",
        ".cfi_endproc",
        decide = sym decide,
    )
}

/// Its place in [`NAMES`].
///
/// # Safety
/// `name` must be a C string.
pub(crate) unsafe fn index_of(name: *const c_char) -> Option<usize> {
    // SAFETY: both are C strings.
    NAMES.iter().position(|ours| unsafe { is_same_text(ours.as_ptr(), name) })
}

unsafe extern "C" fn decide(handle: *mut c_void, name: *const c_char, caller: usize) -> Decision {
    // SAFETY: `dlsym` takes a C string.
    let answer = link_map::is_relocated().then(|| unsafe { own_answer(handle, name, caller) }).flatten();
    match answer {
        Some(answer) => Decision { answer, pass_to: 0 },
        None => Decision { answer: 0, pass_to: loader::next_dlsym().map_or(0, |dlsym| dlsym as usize) },
    }
}

/// # Safety
/// `name` must be a C string.
unsafe fn own_answer(handle: *mut c_void, name: *const c_char, caller: usize) -> Option<usize> {
    callers::forget_if_stale();
    // SAFETY: the caller's promise.
    let name = unsafe { index_of(name) }?;
    loader::keeping_errno(|| match handle {
        RTLD_DEFAULT => by_default(name, caller),
        RTLD_NEXT => is_next(NAMES[name], Some(caller)).then(|| hide_export(name))?,
        _ => by_handle(handle, name, caller),
    })
}

/// Whether a search of the global libraries, from their start or after a caller, would end at this library's export.
fn is_next(name: &CStr, after: Option<usize>) -> bool {
    let mut has_begun = after.is_none();
    let answer = loader::ask_libraries(|library| {
        if library.dynamic.is_interposer() {
            return Some(has_begun);
        }
        let is_found = has_begun && library.dynamic.definition(name).is_some();
        has_begun |= after.is_some_and(|caller| library.has(caller));
        is_found.then_some(false)
    });
    answer == Some(true)
}

/// Null, with an error for `dlerror`, if the export has no global definition behind it.
fn hide_export(name: usize) -> Option<usize> {
    loader::symbol(RTLD_NEXT, NAMES[name]).is_none().then_some(0)
}

fn by_default(name: usize, caller: usize) -> Option<usize> {
    if !is_next(NAMES[name], None) || loader::symbol(RTLD_NEXT, NAMES[name]).is_some() {
        return None;
    }
    let has_name = |library: &Library| {
        !library.dynamic.is_interposer() && library.dynamic.definition(NAMES[name]).is_some()
    };
    if loader::ask_libraries(|library| has_name(library).then_some(())).is_none() {
        return hide_export(name);
    }
    let local = loader::with_libraries(|libraries| {
        let search = Search::new(libraries);
        Some(search.local_to(search.library_at(caller)?.0)).filter(|found| found[name] != 0)
    });
    local.map(|definitions| stub_for(&definitions, name)).or_else(|| hide_export(name))
}

fn by_handle(handle: *mut c_void, name: usize, caller: usize) -> Option<usize> {
    // SAFETY: these are the program's own arguments.
    let found = unsafe { loader::next_dlsym()?(handle, NAMES[name].as_ptr()) };
    let is_export = loader::ask_libraries(|it| it.has(found).then(|| it.dynamic.is_interposer()))?;
    if is_export {
        return hide_export(name);
    }
    let definitions = loader::with_libraries(|libraries| {
        let search = Search::new(libraries);
        let (definer, _) = search.library_at(found)?;
        // A wrapper after this library is looking for what it wraps. The calls that it passes on have been checked.
        let is_wrapper =
            search.library_at(caller).is_some_and(|(it, _)| it != definer && search.wraps(it, name));
        (!is_wrapper).then(|| search.below(definer)).filter(|definitions| definitions[name] == found)
    });
    Some(definitions.map_or(found, |definitions| stub_for(&definitions, name)))
}

fn stub_for(definitions: &Definitions, name: usize) -> usize {
    let stub = scope::number_of(definitions).and_then(|scope| trampolines::bound_stub(scope, name));
    loader::clear_error();
    stub.unwrap_or(definitions[name])
}
