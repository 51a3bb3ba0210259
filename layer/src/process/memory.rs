//! Reads the program's memory through `/proc`, where an address may be wrong or a size unknown.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// As much of this as is mapped. The kernel reads it, so memory that is freed meanwhile cannot crash the process.
pub(crate) fn read_memory(start: u64, size: u64) -> Option<Vec<u8>> {
    Some(read_at_most(&File::open("/proc/self/mem").ok()?, start, size))
}

/// Stops at the end of the mapped memory, so that a false size reserves nothing.
fn read_at_most(memory: &File, start: u64, size: u64) -> Vec<u8> {
    const STEP: u64 = 1 << 20;
    let mut bytes = Vec::new();
    loop {
        let have = bytes.len();
        bytes.resize(have + (size - have as u64).min(STEP) as usize, 0);
        let read = memory.read_at(&mut bytes[have..], start.saturating_add(have as u64)).unwrap_or(0);
        bytes.truncate(have + read);
        if read == 0 {
            return bytes;
        }
    }
}

/// An ELF file in memory whose size nobody has stated: as much as its tables describe, and is mapped.
pub(crate) fn read_unsized(address: u64) -> Option<Vec<u8>> {
    // Offsets in `Elf64_Ehdr` of a table's start and count, the size of an entry, and the offsets in an entry of
    // the start and the size of its contents.
    const SEGMENTS: [usize; 5] = [32, 56, 56, 8, 32];
    const SECTIONS: [usize; 5] = [40, 60, 64, 24, 32];
    let memory = File::open("/proc/self/mem").ok()?;
    let header = read_at_most(&memory, address, 64);
    let number = |bytes: &[u8], at: usize| {
        bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |word| u64::from_le_bytes(*word))
    };
    let end_of = |[start, count, entry_bytes, contents, size]: [usize; 5]| {
        let count = header.get(count..count + 2).map_or(0, |count| u16::from_le_bytes([count[0], count[1]]));
        let (start, bytes) = (number(&header, start), u64::from(count) * entry_bytes as u64);
        let table = read_at_most(&memory, address.saturating_add(start), bytes);
        // A section of the type NOBITS takes no room in the file.
        let stored =
            table.chunks_exact(entry_bytes).filter(|entry| entry_bytes != 64 || entry[4..8] != [8, 0, 0, 0]);
        let ends = stored.map(|entry| number(entry, contents).saturating_add(number(entry, size)));
        ends.fold(start.saturating_add(bytes), u64::max)
    };
    let size = if header.starts_with(b"\x7fELF") { end_of(SEGMENTS).max(end_of(SECTIONS)) } else { 0 };
    Some(read_at_most(&memory, address, size.clamp(64, u32::MAX.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_of_no_stated_size_is_read_to_its_end_and_no_further() {
        let object = include_bytes!("../../../tests/fixtures/gfx90a.hsaco");
        let followed = [&object[..], &[0xee; 4096]].concat();
        assert_eq!(read_unsized(followed.as_ptr().addr() as u64).unwrap(), object);
    }

    #[test]
    fn memory_that_is_not_mapped_gives_no_bytes() {
        assert_eq!(read_memory(8, u64::MAX), Some(Vec::new()));
    }
}
