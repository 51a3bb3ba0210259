//! What this process has mapped.

use std::fs;
use std::path::PathBuf;

use procfs_core::FromBufRead;
use procfs_core::process::{MMapPath, MemoryMaps};

/// `None` if `/proc` cannot be read. The process's own listing is empty once its first thread has ended.
pub(crate) fn own_mappings() -> Option<MemoryMaps> {
    mappings_in(&fs::read("/proc/thread-self/maps").ok()?)
}

/// A file's name need not be UTF-8.
pub(crate) fn mappings_in(listing: &[u8]) -> Option<MemoryMaps> {
    MemoryMaps::from_buf_read(String::from_utf8_lossy(listing).as_bytes()).ok().filter(|all| all.len() > 0)
}

/// The file that this process has mapped at an address, as a HIP program's code is, and the offset in it.
///
/// Unlike `dladdr`, it takes no lock that a thread holds while its library's constructors wait for HIP.
pub fn file_mapped_at(address: u64) -> Option<(PathBuf, u64)> {
    let mapping = own_mappings()?.into_iter().find(|it| (it.address.0..it.address.1).contains(&address))?;
    let MMapPath::Path(path) = mapping.pathname else { return None };
    Some((path, mapping.offset + (address - mapping.address.0)))
}
