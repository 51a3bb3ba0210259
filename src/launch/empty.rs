//! Tells an empty kernel from a hand-written one that only lacks a `.size`.

use goblin::elf::section_header::SHT_SYMTAB;
use goblin::elf::sym::STT_FUNC;

use crate::code_object::{FILLERS, Kernel};
use crate::elf::Elf;

/// `None` where it cannot be told.
pub(super) fn is_empty(kernel: &Kernel) -> Option<bool> {
    let elf = Elf::read(kernel.object).ok()?;
    let entry = kernel.entry.address.wrapping_add_signed(kernel.descriptor()?.entry_offset());
    let segment = elf.code_segment_at(entry)?;
    let name = kernel.symbol().0.strip_suffix(b".kd")?;
    let (mut end, mut is_unsized, mut shares_entry) =
        (segment.p_vaddr.checked_add(segment.p_filesz)?, false, false);
    let table = elf.symbol_table(elf.last_section(SHT_SYMTAB)?)?;
    for function in table.iter().filter(|symbol| symbol.entry.st_type() == STT_FUNC) {
        match (function.entry.st_value, function.entry.st_size) {
            (start, _) if start > entry => end = end.min(start),
            (start, _) if start < entry => {}
            (_, 0) => is_unsized |= table.is_named(&function, name),
            _ if table.is_named(&function, name) => return Some(false),
            _ => shares_entry = true,
        }
    }
    let code = elf.span(elf.file_offset_of(entry, end - entry)?, end - entry)?;
    let mut words = kernel.object[code.range()].as_chunks().0.iter();
    Some((is_unsized && shares_entry) || words.all(|word| FILLERS.contains(&u32::from_le_bytes(*word))))
}
