//! Readers and writers of the parts of a code object, and of the files around it. They know no policy.

pub(crate) mod descriptor;
pub(crate) mod dwarf;
pub(crate) mod elf;
pub(crate) mod host_elf;
pub(crate) mod host_symbols;
pub(crate) mod ld_cache;
pub(crate) mod metadata;
pub(crate) mod msgpack;
pub(crate) mod record;
pub(crate) mod tensile;
pub(crate) mod triton;
