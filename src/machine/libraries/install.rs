//! The command that installs a missing library, in the words of each distribution.

use std::path::Path;

use super::rocm_library::RocmLibrary;
use super::{COMGR, HIP, ROCR};
use crate::coverage::{releases_with, rocm_stem};
use crate::rule::Rule;

pub(super) fn how_to_install(names: &[&str], installed: Option<&RocmLibrary>) -> String {
    let own = installed.and_then(|it| it.releases);
    let is_other =
        |majors: &std::ops::RangeInclusive<u16>| own.is_none_or(|own| !majors.contains(&own.0.major()));
    if let Some(majors) =
        names.iter().filter_map(|name| releases_with(name)).filter(is_other).max_by_key(|it| *it.start())
    {
        let wanted = match (majors.start(), majors.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first} or {last}"),
        };
        let instead = own.map(|own| format!(", or use a build for this machine's {own}")).unwrap_or_default();
        return format!("install ROCm {wanted}{instead}");
    }
    let Some(installed) = installed else { return Rule::LIBRARY_NOT_FOUND.help().into() };
    let packages = |name_of: fn(&str) -> Option<String>| {
        Some(names.iter().map(|it| name_of(it)).collect::<Option<Vec<_>>>()?.join(" "))
    };
    let tree = installed.path.ancestors().nth(2).unwrap_or(&installed.path);
    let command = if tree.join("conda-meta").is_dir() {
        packages(|name| package_of(name, ["rocr-runtime", "rocm-comgr", "miopen-hip"]))
            .map(|it| format!("conda install -c conda-forge {it}"))
    } else if tree.join(".info").is_dir() && !tree.ends_with("_rocm_sdk_core") {
        let tool = if Path::new("/etc/debian_version").exists() { "apt" } else { "dnf" };
        packages(|name| package_of(name, ["hsa-rocr", "comgr", "miopen-hip"]))
            .map(|it| format!("sudo {tool} install {it}"))
    } else if Path::new("/etc/debian_version").exists() {
        packages(debian_package).map(|it| format!("sudo apt install {it}"))
    } else {
        None
    };
    command.map_or(Rule::LIBRARY_NOT_FOUND.help().into(), |command| {
        format!("install what is missing: `{command}`")
    })
}

/// AMD and conda-forge name the packages of the mathematical libraries after them.
fn package_of(soname: &str, [rocr, comgr, miopen]: [&str; 3]) -> Option<String> {
    let package = match rocm_stem(soname)? {
        ROCR => rocr,
        COMGR => comgr,
        "MIOpen" => miopen,
        HIP | "hiprtc" => "hip-runtime-amd",
        stem if stem == "rccl"
            || ["blas", "blaslt", "solver", "sparse", "sparselt", "fft", "rand"]
                .contains(&stem.get(3..)?) =>
        {
            stem
        }
        _ => return None,
    };
    Some(package.into())
}

/// Debian Policy, 8.1: a library's package is named for its soname.
fn debian_package(soname: &str) -> Option<String> {
    let (stem, number) = soname.split_once(".so.").filter(|(_, number)| number.parse::<u16>().is_ok())?;
    let dash = if stem.ends_with(|digit: char| digit.is_ascii_digit()) { "-" } else { "" };
    rocm_stem(soname).map(|_| format!("{}{dash}{number}", stem.to_ascii_lowercase().replace('_', "-")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_soname_gives_debians_package() {
        let sonames = [
            "libamdhip64.so.7",
            "libhsa-runtime64.so.1",
            "libamd_comgr.so.3",
            "libMIOpen.so.1",
            "librocblas.so.5",
        ];
        let packages = ["libamdhip64-7", "libhsa-runtime64-1", "libamd-comgr3", "libmiopen1", "librocblas5"];
        assert_eq!(sonames.map(|it| debian_package(it).unwrap()), packages);
    }
}
