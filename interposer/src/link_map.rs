//! The list of libraries that the dynamic loader keeps for debuggers, which can be read without calling anything.
//!
//! An IFUNC resolver of another library may call `dlsym` before this library has been relocated. So the code here, and
//! what it calls, uses no import and no constant with an address in it.

use std::arch::{asm, naked_asm};
use std::ffi::{c_char, c_int};
use std::iter;

use libc::{AT_BASE, AT_PHDR, Elf64_Ehdr, Elf64_Phdr, PT_DYNAMIC, SYS_close, SYS_open, SYS_read};

use crate::elf::Dynamic;

/// The public parts of `<link.h>`'s structures.
#[repr(C)]
struct LinkMap {
    base: usize,
    path: *const c_char,
    dynamic: usize,
    next: *const LinkMap,
}

#[repr(C)]
struct Debug {
    version: c_int,
    first: *const LinkMap,
}

/// glibc and musl each have a name for the list, and Rust has no weak references.
#[unsafe(naked)]
extern "C" fn imported() -> Option<&'static Debug> {
    naked_asm!(
        ".weak _r_debug, _dl_debug_addr",
        "mov rax, [rip + _dl_debug_addr@GOTPCREL]",
        "test rax, rax",
        "jz 2f",
        "mov rax, [rax]",
        "ret",
        "2: mov rax, [rip + _r_debug@GOTPCREL]",
        "ret",
    )
}

pub(crate) fn is_relocated() -> bool {
    imported().is_some()
}

/// # Safety
/// As for the system call of this number.
unsafe fn system_call(number: i64, first: i64, second: i64, third: i64) -> i64 {
    let result;
    // SAFETY: the caller's promise.
    unsafe {
        asm!("syscall", inout("rax") number => result, in("rdi") first, in("rsi") second, in("rdx") third,
            out("rcx") _, out("r11") _, options(nostack));
    }
    result
}

/// Where Linux has put the dynamic loader, which may itself be the program.
fn loader_base() -> Option<usize> {
    let (mut entry, mut base, mut headers) = ([0u64; 2], 0, 0);
    // SAFETY: the path is a C string, and an entry has 16 bytes.
    unsafe {
        let file = system_call(SYS_open, c"/proc/self/auxv".as_ptr() as i64, 0, 0);
        while system_call(SYS_read, file, &raw mut entry as i64, 16) == 16 {
            match entry {
                [AT_BASE, value] => base = value,
                [AT_PHDR, value] => headers = value,
                _ => {}
            }
        }
        system_call(SYS_close, file, 0, 0);
    }
    Some(if base == 0 { headers & !0xfff } else { base } as usize).filter(|base| *base != 0)
}

fn looked_up() -> Option<&'static Debug> {
    let base = loader_base()?;
    // SAFETY: the loader's first page has its ELF header and its program headers, and it is never unloaded.
    unsafe {
        let header = &*(base as *const Elf64_Ehdr);
        let first = (base + header.e_phoff as usize) as *const Elf64_Phdr;
        let section =
            (0..header.e_phnum.into()).map(|index| &*first.add(index)).find(|it| it.p_type == PT_DYNAMIC)?;
        (Dynamic::at(base, base + section.p_vaddr as usize).definition(c"_r_debug")? as *const Debug).as_ref()
    }
}

/// The libraries after this one. It takes no lock, so stop at libc: those up to there are never unloaded.
pub(crate) fn later_libraries() -> impl Iterator<Item = Dynamic> {
    // SAFETY: the loader has made the list before any code runs.
    unsafe {
        let first = imported().or_else(looked_up).and_then(|debug| debug.first.as_ref());
        let maps = iter::successors(first, |map| map.next.as_ref());
        maps.map(|map| Dynamic::at(map.base, map.dynamic)).skip_while(|it| !it.is_interposer()).skip(1)
    }
}
