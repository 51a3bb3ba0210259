//! What Linux says of the process's addresses, for those of which ROCr knows nothing.
//!
//! The thunk, which is ROCr's way to the driver, reserves each address that it maps on a GPU in the host's address
//! space too. So where the host has nothing, no GPU has.

use std::fs;
use std::path::{Path, PathBuf};

use procfs_core::process::{MMPermissions, MMapPath, MemoryMaps};

use crate::machine::own_mappings;

/// What the host has at an address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum HostMapping {
    Nothing,
    /// No access: a guard page, or memory that only a GPU sees.
    Closed,
    /// The driver's memory, which a library may have mapped on a GPU through the thunk or libdrm.
    Driver,
    Ordinary,
}

impl HostMapping {
    /// `None` if `/proc` cannot be read.
    pub(super) fn at(address: u64) -> Option<Self> {
        Some(Self::among(&own_mappings()?, address))
    }

    fn among(all: &MemoryMaps, address: u64) -> Self {
        let Some(mapping) = all.iter().find(|it| (it.address.0..it.address.1).contains(&address)) else {
            return Self::Nothing;
        };
        let is_drivers = |path: &Path| {
            ["/dev/kfd", "/dev/dri/", "/dmabuf:"].iter().any(|it| path.to_string_lossy().starts_with(it))
        };
        match &mapping.pathname {
            MMapPath::Path(path) if is_drivers(path) => Self::Driver,
            _ if mapping.perms.intersects(MMPermissions::READ | MMPermissions::WRITE) => Self::Ordinary,
            _ => Self::Closed,
        }
    }
}

/// Whether something in the process may map memory on a GPU without ROCr's thunk knowing.
pub(super) fn has_another_thunk() -> bool {
    fs::read_dir("/proc/thread-self/fd").map_or(true, |descriptors| {
        shows_another_thunk(&Vec::from_iter(descriptors.flatten().flat_map(|it| fs::read_link(it.path()))))
    })
}

/// Each copy of the thunk opens the driver once. WSL's driver has a thunk of another kind.
fn shows_another_thunk(open_files: &[PathBuf]) -> bool {
    let count = |name| open_files.iter().filter(|file| *file == Path::new(name)).count();
    count("/dev/kfd") > 1 || count("/dev/dxg") > 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::mappings_in;

    #[test]
    fn each_kind_of_mapping_is_told_apart() {
        let listing = b"\
1000-2000 rw-p 00000000 00:00 0                          [heap]
2000-3000 ---p 00000000 00:00 0 
3000-4000 rw-s 100000000 00:05 512                       /dev/dri/renderD128
4000-5000 ---s 100000000 00:05 513                       /dev/kfd
5000-6000 rw-s 00000000 00:0b 7                          /dmabuf:
6000-7000 r--p 00000000 08:01 9                          /opt/a libr\xe4ry.so
";
        let found =
            [1, 2, 3, 4, 5, 6, 7].map(|page| HostMapping::among(&mappings_in(listing).unwrap(), page << 12));
        use HostMapping::*;
        assert_eq!(found, [Ordinary, Closed, Driver, Driver, Driver, Ordinary, Nothing]);
        assert!(mappings_in(b"").is_none());
    }

    #[test]
    fn a_second_user_of_the_driver_shows_in_the_open_files() {
        let shows = |files: &[&str]| shows_another_thunk(&Vec::from_iter(files.iter().map(PathBuf::from)));
        assert!(!shows(&["/dev/null", "/dev/kfd", "/dev/dri/renderD128", "/dev/dri/renderD128"]));
        assert!(shows(&["/dev/kfd", "/dev/null", "/dev/kfd"]));
        assert!(shows(&["/dev/dxg"]));
    }
}
