//! Names the function that has called HIP, from the symbols in its file. This is done only for a finding that is shown.

use std::fs::File;
use std::path::Path;

use hsa_loader::Name;
use hsa_loader::validation::file_mapped_at;
use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSegment, ObjectSymbol, SymbolKind};

use super::caller::return_addresses;

/// The compiler makes such a function for each kernel, and `<<<>>>` calls it.
const STUB: &str = "__device_stub__";

/// A place in a program or library.
struct Place {
    path: String,
    /// As addr2line takes it.
    address: Option<u64>,
    function: Option<String>,
}

/// Such as "`main` in /opt/program", or "/opt/program+0x11a4" if it has no symbol there.
pub(crate) fn calling_function(return_address: usize) -> Option<String> {
    let mut place = place_of(return_address)?;
    if place.function.as_ref().is_some_and(|name| name.contains(STUB)) {
        let outer = return_addresses().into_iter().skip_while(|address| *address != return_address).nth(1);
        place = outer.and_then(place_of).unwrap_or(Place { function: None, ..place });
    }
    let path = Name::from(place.path.as_str());
    Some(match (&place.function, place.address) {
        (Some(function), _) => format!("`{}` in {path}", Name::from(function.as_str())),
        (None, Some(address)) => format!("{path}+{address:#x}"),
        (None, None) => path.to_string(),
    })
}

/// A call may be a function's last instruction, so the byte before the address is looked up.
fn place_of(return_address: usize) -> Option<Place> {
    let (path, offset) = file_mapped_at(return_address.checked_sub(1)? as u64)?;
    let (address, function) = address_and_function(&path, offset).unzip();
    Some(Place { path: path.display().to_string(), address, function: function.flatten() })
}

fn address_and_function(path: &Path, offset: u64) -> Option<(u64, Option<String>)> {
    // SAFETY: the program runs from this file, so it is no less safe to map it again.
    let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    let file = ElfFile64::<Endianness>::parse(&*bytes).ok()?;
    let address = file.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        offset.checked_sub(start).filter(|inside| *inside < size)?.checked_add(segment.address())
    })?;
    let mut functions =
        file.symbols().chain(file.dynamic_symbols()).filter(|it| it.kind() == SymbolKind::Text);
    let function = functions.find(|it| address.wrapping_sub(it.address()) < it.size());
    Some((address, function.and_then(|it| it.name().ok()).map(|name| Name::from(name).demangled())))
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
