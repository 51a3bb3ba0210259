//! Names the function that has called HIP, from the symbols in its file. This is done only for a finding that is shown.

use std::fs::File;

use hsa_loader::Name;
use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSegment, ObjectSymbol, SymbolKind};

use super::caller::return_addresses;
use super::source::file_mapped_at;

/// The compiler makes such a function for each kernel, and `<<<>>>` calls it.
const STUB: &str = "__device_stub__";

/// Such as "`main` in /opt/program", or the file alone if it has no symbol there.
pub(crate) fn calling_function(return_address: usize) -> Option<String> {
    let (mut path, mut function) = function_at(return_address)?;
    if function.as_ref().is_some_and(|name| name.contains(STUB)) {
        let outer = return_addresses().into_iter().skip_while(|address| *address != return_address).nth(1);
        (path, function) = outer.and_then(function_at).unwrap_or((path, None));
    }
    let function = function.map(|name| format!("`{}` in ", Name::from(name.as_str())));
    Some(format!("{}{}", function.unwrap_or_default(), Name::from(path.as_str())))
}

/// A call may be a function's last instruction, so the byte before the address is looked up.
fn function_at(return_address: usize) -> Option<(String, Option<String>)> {
    let (path, offset) = file_mapped_at(return_address.checked_sub(1)? as u64)?;
    let function = function_in(&path, offset);
    Some((path, function))
}

fn function_in(path: &str, offset: u64) -> Option<String> {
    // SAFETY: the program runs from this file, so it is no less safe to map it again.
    let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    let file = ElfFile64::<Endianness>::parse(&*bytes).ok()?;
    let address = file.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        offset.checked_sub(start).filter(|inside| *inside < size)?.checked_add(segment.address())
    })?;
    let mut functions =
        file.symbols().chain(file.dynamic_symbols()).filter(|it| it.kind() == SymbolKind::Text);
    let function = functions.find(|it| address.wrapping_sub(it.address()) < it.size())?;
    Some(Name::from(function.name().ok()?).demangled())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[unsafe(no_mangle)]
    extern "C" fn function_of_the_program() {}

    #[test]
    fn an_address_is_named_by_its_function_and_file() {
        let named = calling_function(function_of_the_program as *const () as usize + 1).unwrap();
        let program = std::env::current_exe().unwrap();
        assert_eq!(named, format!("`function_of_the_program` in {}", program.display()));
        assert_eq!(calling_function(8), None);
    }
}
