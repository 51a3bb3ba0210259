//! Keeps the library's imports to what every C library has, since it is loaded into programs of all kinds.

use std::arch::global_asm;

// Otherwise `std` brings libgcc_s.so into every process, ahead of the copy that the program would have chosen.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

// Only a panic reaches these two, and it could not unwind out of an export anyway. As imports, they would keep a musl
// program from starting, and ask for glibc 2.35.
global_asm!(
    ".irp name, __tls_get_addr, _dl_find_object",
    ".globl \\name",
    ".hidden \\name",
    "\\name: ud2",
    ".endr",
);
