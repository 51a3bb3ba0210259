//! The variable by which unoptimised code of ROCm's device libraries chooses where to read a workgroup's size.

use goblin::elf::section_header::SHT_SYMTAB;

use super::Kernel;
use crate::format::elf::Elf;

/// Other read-only data will not do: a program may write a `__constant__` variable.
const NAME: &[u8] = b"__oclc_ABI_version";

fn find(object: &[u8]) -> Option<(i64, u32)> {
    let elf = Elf::read(object).ok()?;
    let table = elf.symbol_table(elf.last_section(SHT_SYMTAB)?)?;
    let symbol = table.iter().find(|symbol| table.is_named(symbol, NAME))?;
    let value = u32::from_le_bytes(*object[elf.bytes_at(&symbol, 4)?.range()].first_chunk()?);
    let code = elf.sections.iter().filter(|section| section.is_executable());
    let mut places =
        code.map(|code| symbol.entry.st_value.wrapping_sub(code.sh_addr).wrapping_add(code.sh_offset) as i64);
    let place = places.next()?;
    places.all(|other| other == place).then_some((place, value))
}

impl Kernel<'_> {
    /// Its place, in bytes from where the file would start if all of it were loaded as the code is, and its value.
    /// Only a kernel with scratch may be unoptimised, so no other pays for the search.
    pub(crate) fn abi_version_variable(&self) -> Option<(i64, u32)> {
        self.scratch_bytes().filter(|bytes| *bytes > 0)?;
        *self.contents.abi_version_variable.get_or_init(|| find(self.object))
    }
}
