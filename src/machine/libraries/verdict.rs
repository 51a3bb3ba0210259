//! Turns the faults of many processes into findings, one for each cause.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::fault::Fault;
use super::install::how_to_install;
use super::mend::Mend;
use super::process::{Job, Missing};
use super::rocm_library::RocmLibrary;
use super::search::Search;
use super::{HIP, ROCR};
use crate::base::group::grouped;
use crate::base::text::{escaped, escaped_path, some_of};
use crate::coverage::{releases_with, rocm_stem};
use crate::machine::notes::{Area, Notes};
use crate::report::Finding;
use crate::rule::{Rule, Severity, rules};

rules! {
    LIBRARY_NOT_FOUND {
        name: "library-not-found",
        severity: Error,
        problem: "The dynamic loader would not find one of ROCm's libraries, or one that they need. It stops with \
            \"cannot open shared object file\", and a HIP without its comgr finds no GPU. It is only a warning \
            if the library lies where a script may point the loader, or if just a plug-in or a part of a package needs it.",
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
    /// The files that it keeps from loading.
    pub(super) blocked: Vec<PathBuf>,
    /// Whether nothing stands between the user and the job that could change the search, as a script does.
    pub(super) is_direct: bool,
    /// Whether the rest of its package may work without it.
    pub(super) may_be_optional: bool,
    /// Whether it may never be opened.
    pub(super) is_plug_in: bool,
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

    fn missing(&self) -> &[Missing] {
        self.fault.missing()
    }

    fn only_warns(&self, cause: &Cause) -> bool {
        let may_be_mended =
            !self.is_direct && matches!(cause, Cause::Mendable(mend) if mend.adds_to_search());
        self.is_plug_in
            || match &self.fault {
                Fault::Missing(_) => may_be_mended || self.may_be_optional,
                Fault::Other(finding, _) => {
                    finding.is_warning_by_default() || may_be_mended && !self.job.is_python
                }
            }
    }
}

/// No remedy may break the `sound` jobs. `folders` have more of ROCm's libraries, and `installed` is the machine's own runtime.
pub(super) fn report(
    failures: &[Failure],
    sound: &[&Job],
    folders: &[PathBuf],
    installed: Option<&RocmLibrary>,
    area: Area,
    notes: &mut Notes,
) {
    let alike = grouped(failures.iter().map(|it| ((it.rule(), it.fault.culprit().ok_or(it.owner)), it)));
    let with_causes = alike.into_iter().flat_map(|((_, culprit), all)| {
        let jobs = Vec::from_iter(all.iter().map(|it| it.job));
        let cause = match Mend::find(all[0].search, &jobs, sound, folders, culprit.ok()) {
            Some(mend) => Cause::Mendable(mend),
            None => culprit.map_or(Cause::NotInstalled, |path| Cause::Culprit(path.into())),
        };
        all.into_iter().map(move |it| (cause.clone(), it))
    });
    for (cause, mut all) in grouped(with_causes) {
        for it in &all {
            notes.block(
                it.blocked.iter().cloned(),
                if it.only_warns(&cause) { Severity::Warning } else { Severity::Error },
            );
        }
        all.sort_by_key(|it| it.only_warns(&cause));
        let owners = IndexSet::<_>::from_iter(all.iter().map(|it| it.owner.to_string()));
        let finding = match &all[0].fault {
            Fault::Missing(_) => not_found(&all, installed.filter(|_| cause == Cause::NotInstalled)),
            Fault::Other(finding, _) => {
                (**finding).clone().with_notes([format!("this concerns {}", some_of(owners))])
            }
        };
        let finding = finding.warning_if(all[0].only_warns(&cause));
        let finding = if let Cause::Mendable(mend) = &cause {
            finding.with_help(mend.help(all[0].search))
        } else {
            finding
        };
        let needs = all.iter().flat_map(|it| it.missing()).map(|it| (it.needed_by.clone(), it.name.clone()));
        notes.add_with_needs(area, finding, needs.collect());
    }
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
    let needers = all.iter().flat_map(|failure| {
        // A file that the user has named is in the message.
        let is_named = |file: &&PathBuf| Path::new(failure.owner).canonicalize().is_ok_and(|it| it == **file);
        failure.missing().iter().filter_map(move |it| it.needed_by.as_ref().filter(|file| !is_named(file)))
    });
    let needers = IndexSet::<_>::from_iter(needers.map(|file| escaped_path(file)));
    let needers = (!needers.is_empty()).then(|| format!("the need comes from {}", some_of(needers)));
    let obstacles =
        IndexSet::<_>::from_iter(all.iter().flat_map(|it| it.missing()).filter_map(Missing::obstacle_note));
    let help = match obstacles.is_empty() {
        true => how_to_install(&names(all), installed),
        false => "install that file again, and see that you may read it".into(),
    };
    Finding::new(Rule::LIBRARY_NOT_FOUND, message)
        .with_help(help)
        .with_notes(needers.into_iter().chain(obstacles).chain(each).take(12))
}
