//! Looks into the program: its call stack, its memory, its files, and what ROCr knows of its addresses.

mod caller;
mod function_name;
mod kernarg;
mod libraries;
mod memory;
pub(crate) mod rocr;
mod source;

pub(crate) use caller::caller;
pub(crate) use function_name::calling_function;
pub(crate) use kernarg::{Frees, KernargMemory};
pub(crate) use libraries::{Segment, has_library, library_at, segment_at};
pub(crate) use memory::{bytes_at, image_at, read_memory};
pub(crate) use source::{Source, read_file};
