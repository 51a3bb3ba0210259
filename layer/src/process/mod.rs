//! Looks into the program: its call stack, its memory, its files, and what ROCr knows of its addresses.

mod caller;
mod kernarg;
mod libraries;
mod memory;
pub(crate) mod rocr;
mod source;

pub(crate) use caller::caller;
pub(crate) use kernarg::{Frees, KernargMemory};
pub(crate) use libraries::library_at;
pub(crate) use memory::{read_memory, read_unsized};
pub(crate) use source::{Source, read_file};
