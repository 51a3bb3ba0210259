//! Fetches a code object from where the program has it, and names that place.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

const ELF_HEADER_BYTES: usize = 64;

/// Where the program had a code object. Naming a place in memory takes a look at all of the process's mappings,
/// which each loaded object adds to, so it waits until a finding is shown.
pub struct Source {
    name: OnceLock<String>,
    address: u64,
    /// By then, something else may lie at the address.
    header: Box<[u8]>,
}

impl Source {
    pub fn file(name: String) -> Self {
        Self { name: name.into(), address: 0, header: Box::default() }
    }

    pub fn memory(address: u64, object: &[u8]) -> Self {
        Self { name: OnceLock::new(), address, header: object[..object.len().min(ELF_HEADER_BYTES)].into() }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name.get_or_init(|| {
            let now = read_memory(self.address, self.header.len() as u64);
            let file = now.is_none_or(|now| *now == *self.header).then(|| file_mapped_at(self.address));
            file.flatten().unwrap_or_else(|| format!("memory at {:#x}", self.address))
        }))
    }
}

/// As much of this as is mapped. The kernel reads it, so memory that is freed meanwhile cannot crash the process.
pub fn read_memory(start: u64, size: u64) -> Option<Vec<u8>> {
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

/// A part of a file, and the name of its place.
///
/// # Safety
/// `descriptor` must be open.
pub unsafe fn read_file(descriptor: RawFd, offset: u64, size: u64) -> io::Result<(Vec<u8>, String)> {
    // SAFETY: the caller vouches for the descriptor, and it is not closed here.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
    let path = fs::read_link(format!("/proc/self/fd/{descriptor}"));
    let name = path.map_or_else(|_| format!("descriptor {descriptor}"), |path| path.display().to_string());
    let mut bytes = vec![0; size.min(file.metadata()?.len().saturating_sub(offset)) as usize];
    file.read_exact_at(&mut bytes, offset)?;
    Ok((bytes, part_of(&name, offset)))
}

fn part_of(file: &str, offset: u64) -> String {
    if offset == 0 { file.into() } else { format!("{file} at {offset:#x}") }
}

/// The place in the file that is mapped at this address, as a HIP program's code is.
///
/// `dladdr` would take a lock that a thread holds while its library's constructors wait for HIP.
fn file_mapped_at(address: u64) -> Option<String> {
    let mapped_file = |line: String| {
        let [range, _, offset, _, _, path] = *line.splitn(6, ' ').collect::<Vec<_>>() else { return None };
        let (start, end) = range.split_once('-')?;
        let [start, end, offset] = [start, end, offset].map(|digits| u64::from_str_radix(digits, 16).ok());
        let path = Some(path.trim_start()).filter(|path| path.starts_with('/'));
        let inside = (start?..end?).contains(&address).then(|| address - start.unwrap_or(0))?;
        Some(part_of(path?, offset? + inside))
    };
    BufReader::new(File::open("/proc/self/maps").ok()?).lines().map_while(Result::ok).find_map(mapped_file)
}

/// An ELF file in memory whose size nobody has stated: as much as its tables describe, and is mapped.
pub fn read_unsized(address: u64) -> Option<Vec<u8>> {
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
