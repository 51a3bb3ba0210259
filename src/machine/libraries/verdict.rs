//! Turns the faults of many processes into findings, one for each cause.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::fault::Fault;
use super::mend::Mend;
use super::process::{Job, Missing};
use super::rocm_library::RocmLibrary;
use super::search::Search;
use super::{COMGR, HIP, ROCR};
use crate::base::group::grouped;
use crate::base::text::{escaped, some_of};
use crate::coverage::{releases_with, rocm_stem};
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    LIBRARY_NOT_FOUND {
        name: "library-not-found",
        severity: Error,
        problem: "The dynamic loader would not find one of ROCm's libraries, or one that they need. It stops with \
            \"cannot open shared object file\", and a HIP without its comgr finds no GPU. It is only a warning \
            if the library lies where a script may point the loader, or if just a part of a package needs it.",
        help: "install the library, or put its folder in LD_LIBRARY_PATH",
        reference: "ld.so(8)",
        evidence: "The search is compared with that of glibc 2.36 and 2.44. HIP 7.2.4 finds no GPU without comgr (run).",
        example: Shell [
            "echo 'int hipInit() { return 0; }' | clang -x c -shared -Wl,-soname,libamdhip64.so.4 - -o hip",
            "echo 'int hipInit(); int main() { return hipInit(); }' | clang -x c - -x none hip -o program",
            "hsa-loader doctor program",
        ],
        #[ignore = "needs gcc"]
        cases: [
            findings("", "-Wl,-rpath,$ORIGIN/lib", |flags| {
                let tree = super::testing::Tree::new();
                tree.library("lib/libamdhip64.so.6", "hipInit", "", "");
                tree.program("program", "hipInit", &format!("lib/libamdhip64.so.6 {flags}"));
                tree.findings("program")
            })
            .says("libamdhip64.so.6")
            .alone(),
        ],
    }
}

/// A process with a fault.
pub(super) struct Failure<'j> {
    /// The program, package or folder, as the user knows it. It is escaped.
    pub(super) owner: &'j str,
    pub(super) job: &'j Job,
    pub(super) search: &'j Search,
    pub(super) fault: Fault,
    /// Whether nothing stands between the user and the job that could change the search, as a script does.
    pub(super) is_direct: bool,
    /// Whether the rest of its package may work without it.
    pub(super) may_be_optional: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Cause {
    Mendable(Mend),
    Culprit(PathBuf),
    NotInstalled,
}

impl Failure<'_> {
    fn rule(&self) -> Rule {
        if let Fault::Other(finding, _) = &self.fault { finding.rule() } else { Rule::LIBRARY_NOT_FOUND }
    }

    fn culprit(&self) -> Option<&Path> {
        if let Fault::Other(_, culprit) = &self.fault { Some(culprit) } else { None }
    }

    fn missing(&self) -> &[Missing] {
        if let Fault::Missing(missing) = &self.fault { missing } else { &[] }
    }

    fn only_warns(&self, cause: &Cause) -> bool {
        let may_be_mended =
            !self.is_direct && matches!(cause, Cause::Mendable(mend) if mend.adds_to_search());
        match &self.fault {
            Fault::Missing(_) => may_be_mended || self.may_be_optional,
            Fault::Other(finding, _) => {
                finding.is_warning_by_default() || may_be_mended && !self.job.is_python
            }
        }
    }
}

/// `folders` have more of ROCm's libraries, and `installed` is the machine's own runtime.
pub(super) fn findings(
    failures: &[Failure],
    folders: &[PathBuf],
    installed: Option<&RocmLibrary>,
) -> Vec<Finding> {
    let alike = grouped(failures.iter().map(|it| ((it.rule(), it.culprit().ok_or(it.owner)), it)));
    let with_causes = alike.into_iter().flat_map(|((_, culprit), all)| {
        let jobs = Vec::from_iter(all.iter().map(|it| it.job));
        let cause = match Mend::find(all[0].search, &jobs, folders, culprit.ok()) {
            Some(mend) => Cause::Mendable(mend),
            None => culprit.map_or(Cause::NotInstalled, |path| Cause::Culprit(path.into())),
        };
        all.into_iter().map(move |it| (cause.clone(), it))
    });
    let finding = |(cause, mut all): (Cause, Vec<&Failure>)| {
        all.sort_by_key(|it| it.only_warns(&cause));
        let owners = IndexSet::<_>::from_iter(all.iter().map(|it| it.owner.to_string()));
        let finding = match &all[0].fault {
            Fault::Missing(_) => not_found(&all, installed.filter(|_| cause == Cause::NotInstalled)),
            Fault::Other(finding, _) => {
                (**finding).clone().with_notes([format!("this concerns {}", some_of(owners))])
            }
        };
        let finding = finding.warning_if(all[0].only_warns(&cause));
        if let Cause::Mendable(mend) = &cause { finding.with_help(mend.help(all[0].search)) } else { finding }
    };
    grouped(with_causes).into_iter().map(finding).collect()
}

/// Each once, and the runtime first.
fn names<'f>(all: &[&'f Failure]) -> Vec<&'f str> {
    let mut names =
        Vec::from_iter(IndexSet::<_>::from_iter(all.iter().flat_map(|it| it.missing()).map(|it| &*it.name)));
    names.sort_by_key(|name| (!matches!(rocm_stem(name), Some(HIP | ROCR)), releases_with(name).is_none()));
    names
}

fn not_found(all: &[&Failure], installed: Option<&RocmLibrary>) -> Finding {
    let listed = |all: &[&Failure]| some_of(names(all).into_iter().map(escaped));
    let by_owner = grouped(all.iter().filter(|it| !it.missing().is_empty()).map(|it| (it.owner, *it)));
    let owners = some_of(by_owner.iter().map(|(owner, _)| owner.to_string()));
    let needs = if by_owner.len() == 1 { "needs" } else { "need" };
    let message = format!("{owners} {needs} {}, which the dynamic loader does not find", listed(all));
    let each = by_owner
        .iter()
        .filter(|_| by_owner.len() > 1)
        .map(|(owner, all)| format!("{owner} lacks {}", listed(all)));
    let obstacles =
        IndexSet::<_>::from_iter(all.iter().flat_map(|it| it.missing()).filter_map(Missing::obstacle_note));
    let help = match obstacles.is_empty() {
        true => how_to_install(&names(all), installed),
        false => "install that file again, and see that you may read it".into(),
    };
    Finding::new(Rule::LIBRARY_NOT_FOUND, message).with_help(help).with_notes(each.chain(obstacles).take(12))
}

fn how_to_install(names: &[&str], installed: Option<&RocmLibrary>) -> String {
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
