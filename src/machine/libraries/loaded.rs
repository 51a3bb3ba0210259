//! The libraries of ROCm that this process really has.

use std::fs;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::fault::{Member, clash};
use super::file::file_name;
use super::rocm_library::RocmLibrary;
use super::{HIP, ROCR};
use crate::base::text::escaped_path;
use crate::coverage::rocm_stem;
use crate::report::Finding;

/// Each with its stem, about in the order of loading. `hip_functions` tell a HIP whose file has another name.
fn files(hip_functions: &[usize]) -> Vec<(&'static str, PathBuf)> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let file = |line: &str| {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        // A library that is only being read has no code mapped.
        fields.next().filter(|access| access.contains('x'))?;
        let path = PathBuf::from(fields.nth(3)?.trim_start());
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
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
    let all = IndexMap::<_, _>::from_iter(String::from_utf8_lossy(&maps).lines().rev().filter_map(file));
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
