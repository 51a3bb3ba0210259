//! The libraries of ROCm that this process really has.

use std::path::PathBuf;

use indexmap::IndexMap;
use procfs_core::process::{MMPermissions, MMapPath, MemoryMap};

use super::fault::{Member, clash};
use super::file::file_name;
use super::rocm_library::RocmLibrary;
use super::{HIP, ROCR};
use crate::base::text::escaped_path;
use crate::coverage::rocm_stem;
use crate::machine::own_mappings;
use crate::report::Finding;

/// Each with its stem, about in the order of loading. `hip_functions` tell a HIP whose file has another name.
fn files(hip_functions: &[usize]) -> Vec<(&'static str, PathBuf)> {
    let file = |mapping: MemoryMap| {
        let MMapPath::Path(path) = mapping.pathname else { return None };
        // A library that is only being read has no code mapped.
        mapping.perms.contains(MMPermissions::EXECUTE).then_some(())?;
        let range = mapping.address.0 as usize..mapping.address.1 as usize;
        // Alone, such a file may be a tool that stands in front of HIP.
        let is_hip = || {
            hip_functions.iter().any(|address| range.contains(address))
                && (hip_functions.len() > 1
                    || RocmLibrary::loaded_from(&path).is_some_and(|it| it.stem == HIP))
        };
        let stem = rocm_stem(file_name(&path)).or_else(|| is_hip().then_some(HIP))?;
        Some((path, stem))
    };
    // The kernel gives out addresses from the top down.
    let all =
        IndexMap::<_, _>::from_iter(own_mappings().into_iter().flat_map(|all| all.0).rev().filter_map(file));
    all.into_iter().map(|(path, stem)| (stem, path)).collect()
}

fn first(stem: &str) -> Option<RocmLibrary> {
    RocmLibrary::loaded_from(&files(&[]).into_iter().find(|it| it.0 == stem)?.1)
}

pub(crate) fn loaded_rocr() -> Option<RocmLibrary> {
    first(ROCR)
}

pub(crate) fn loaded_hip() -> Option<RocmLibrary> {
    first(HIP)
}

/// `hip_functions` has an address in each copy of HIP that has been called.
pub(crate) fn check_loaded(hip_functions: &[usize]) -> Option<Finding> {
    check_files(&files(hip_functions))
}

/// It only warns, since a library that is loaded need not be started.
pub(super) fn check_files(files: &[(&'static str, PathBuf)]) -> Option<Finding> {
    let members = files.iter().map(|(stem, path)| Member { stem, path, shown: escaped_path(path) });
    let (finding, _) = clash(&Vec::from_iter(members), RocmLibrary::loaded_from)?;
    Some(if finding.is_warning_by_default() { finding } else { finding.into_warning() })
}
