//! The entry points that stand in for HIP's. They know no signatures: each keeps the integer argument registers and the
//! stack as they are, and jumps to where [`destination`] says.

use std::arch::naked_asm;
use std::ffi::CStr;

use crate::names::NAMES;
use crate::{callers, scope};

pub(crate) const NAME_COUNT: usize = NAMES.len();
/// How many scopes have stubs of their own, for `dlsym` to return.
const BOUND_SCOPES: usize = 16;
/// `mov r11d, imm32` and `jmp rel32`.
const STUB_BYTES: usize = 11;
const HIP_ERROR_NO_DEVICE: i32 = 100;

/// Defines `NAMES`, and exports a trampoline under each of them.
macro_rules! export {
    ($($name:ident)*) => {
        pub(crate) const NAMES: &[&std::ffi::CStr] =
            &[$($crate::trampolines::c_string(concat!(stringify!($name), "\0"))),*];

        #[allow(non_camel_case_types)]
        enum Index { $($name),* }

        $(
            #[unsafe(no_mangle)]
            #[unsafe(naked)]
            unsafe extern "C" fn $name() {
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "mov r11d, {index}",
                    "jmp {forward}",
                    ".cfi_endproc",
                    index = const Index::$name as usize,
                    forward = sym $crate::trampolines::forward,
                )
            }
        )*
    };
}
pub(crate) use export;

pub(crate) const fn c_string(text: &str) -> &CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("a name ends with its only NUL"),
    }
}

/// Takes the entry point's number in r11, which the ABI leaves free at a call.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn forward() {
    naked_asm!(
        ".cfi_startproc",
        // Seven words, which align the stack.
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov edi, r11d",
        "mov rsi, [rsp + 56]",
        "call {destination}",
        "mov r11, rax",
        ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "jmp r11",
        ".cfi_endproc",
        destination = sym destination,
    )
}

/// A row of stubs for each scope. Their numbers go on from those of the exports.
#[unsafe(naked)]
unsafe extern "C" fn bound_stubs() {
    naked_asm!(
        ".cfi_startproc",
        ".set .Lstub_number, {first}",
        ".rept {count}",
        // As bytes, since an assembler may choose shorter forms.
        ".byte 0x41, 0xbb",
        ".long .Lstub_number",
        ".byte 0xe9",
        ".long 2f - . - 4",
        ".set .Lstub_number, .Lstub_number + 1",
        ".endr",
        "2: jmp {forward}",
        ".cfi_endproc",
        first = const NAME_COUNT,
        count = const NAME_COUNT * BOUND_SCOPES,
        forward = sym forward,
    )
}

/// An entry point that leads to this scope's definition, whoever calls it.
pub(crate) fn bound_stub(scope: usize, name: usize) -> Option<usize> {
    (scope < BOUND_SCOPES)
        .then(|| bound_stubs as *const () as usize + (scope * NAME_COUNT + name) * STUB_BYTES)
}

extern "C" fn destination(number: usize, return_address: usize) -> usize {
    let name = number % NAME_COUNT;
    let found = match (number / NAME_COUNT).checked_sub(1) {
        Some(bound) => scope::numbered(bound).and_then(|scope| scope.enter(name, return_address)),
        None => callers::destination(name, return_address),
    };
    found.unwrap_or(undefined as *const () as usize)
}

/// The dynamic loader binds a weak reference to an export even where there is no HIP, so the program may call it.
extern "C" fn undefined() -> i32 {
    HIP_ERROR_NO_DEVICE
}
