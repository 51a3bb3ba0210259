//! Keeps the library's imports to what every C library has, since it is loaded into programs of all kinds.

use std::arch::global_asm;

// Otherwise `std` brings libgcc_s.so into every process, ahead of the copy that the program would have chosen.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

// Only a panic reaches these, and it could not unwind out of an export anyway. As imports, they would keep a program
// from starting if it uses musl or an older glibc.
global_asm!(
    ".irp name, __cxa_thread_atexit_impl, __pthread_key_create, __tls_get_addr, _dl_find_object, fstat64, gettid, \
     pthread_key_create, pthread_key_delete, pthread_once, pthread_setspecific, stat64, statx",
    ".globl \\name",
    ".hidden \\name",
    "\\name: ud2",
    ".endr",
);
