//! Names the place where the program had a code object, and reads one from a file.

use std::fmt;
use std::fs::{self, File};
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use hsa_loader::validation::file_mapped_at;

use super::memory::read_memory;

const ELF_HEADER_BYTES: usize = 64;

/// Where the program had a code object. Naming a place in memory takes a look at all of the process's mappings,
/// which each loaded object adds to, so it waits until a finding is shown.
#[derive(Clone)]
pub(crate) struct Source {
    name: OnceLock<String>,
    address: u64,
    /// By then, something else may lie at the address.
    header: Box<[u8]>,
}

impl Source {
    pub(crate) fn file(name: String) -> Self {
        Self { name: name.into(), address: 0, header: Box::default() }
    }

    pub(crate) fn memory(address: u64, object: &[u8]) -> Self {
        Self { name: OnceLock::new(), address, header: object[..object.len().min(ELF_HEADER_BYTES)].into() }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name.get_or_init(|| {
            let now = read_memory(self.address, self.header.len() as u64);
            let file = now.is_none_or(|now| *now == *self.header).then(|| file_mapped_at(self.address));
            let place = file.flatten().map(|(path, offset)| part_of(&path.to_string_lossy(), offset));
            place.unwrap_or_else(|| format!("memory at {:#x}", self.address))
        }))
    }
}

/// A part of a file, and the name of its place.
///
/// # Safety
/// `descriptor` must be open.
pub(crate) unsafe fn read_file(descriptor: RawFd, offset: u64, size: u64) -> io::Result<(Vec<u8>, String)> {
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
