//! Builds SPIR-V modules, damages them, and asks `spirv-val`.

pub mod assembler;
pub mod oracle;
pub mod recipe;

use spirv::Op;

use self::assembler::{bytes, words};

/// The words of a sound module, which the functions below change.
pub fn kernel() -> Vec<u32> {
    words(&recipe::module("kernel ImageSampleExplicitLod split in=callee"))
}

/// Replaces the first instruction with this opcode.
pub fn changed(op: Op, change: impl Fn(Vec<u32>) -> Vec<u32>) -> Vec<u8> {
    let (mut module, mut start) = (kernel(), 5);
    while module[start] & 0xffff != op as u32 {
        start += module[start] as usize >> 16;
    }
    let range = start..start + (module[start] as usize >> 16);
    module.splice(range.clone(), change(module[range].to_vec()));
    bytes(&module)
}

pub fn with_word(op: Op, index: usize, value: u32) -> Vec<u8> {
    changed(op, |words| [&words[..index], &[value], &words[index + 1..]].concat())
}

pub fn with_header(index: usize, value: u32) -> Vec<u8> {
    let mut module = kernel();
    module[index] = value;
    bytes(&module)
}
