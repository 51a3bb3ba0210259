//! The ROCr, HIP and comgr of a process, and those that a program gets if it brings none.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::file::{Probe, folder_of};
use super::process::{Job, Process, Root, Via};
use super::rocm_library::{RocmLibrary, WantedGpu, check_knows};
use super::search::Search;
use super::verdict::{self, Failure};
use super::{COMGR, HIP, ROCR, ROCR_SONAME};
use crate::base::text::{escaped_path, shell_word, some_of};
use crate::coverage::Rocm;
use crate::machine::notes::{Area, Notes};
use crate::machine::view::takes_node_overrides;
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    RUNTIME_SHADOWED {
        name: "runtime-shadowed",
        severity: Warning,
        problem: "The dynamic loader finds a ROCr of another release than the one in ROCM_PATH or /opt/rocm, or \
            than HIP's own. A program with no search path of its own gets that one, and so does a HIP that is \
            loaded after it. Often a distribution's MPI has brought it in.",
        help: "put the folder of the wanted one in LD_LIBRARY_PATH, or remove the other",
        reference: "ld.so(8)",
        example: Text ["# With Ubuntu's libhsa-runtime64-1, and ROCm 7.2 in /opt/rocm:", "hsa-loader doctor"],
        #[ignore = "needs gcc"]
        cases: [
            findings("1.11.0", "1.18.0", |version| {
                let tree = super::testing::Tree::new();
                tree.library(&format!("usr/lib/libhsa-runtime64.so.{version}"), "hsa_init", "", "");
                tree.library("opt/rocm/lib/libhsa-runtime64.so.1.18.70200", "hsa_init", "", "");
                Vec::from_iter(tree.runtime().findings.into_iter().map(|it| it.1))
            })
            .says("ROCr 1.11.0 of ROCm 5.7")
            .alone(),
        ],
    }
}

/// The newest first. The name with no number is for those that are newer still.
const HIP_SONAMES: [&str; 5] =
    ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so.4", "libamdhip64.so"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Installation {
    pub(crate) rocr: Option<RocmLibrary>,
    pub(crate) hip: Option<RocmLibrary>,
    /// The other libraries of ROCm that the named paths would load from outside all of them.
    pub(crate) others: Vec<PathBuf>,
    /// Whether its libraries are all found, and fit each other. If not, a finding says why.
    pub(crate) loads: bool,
    search: Search,
}

/// Opens the first of these that a program with no search path finds, or else the one in ROCM_PATH or /opt/rocm.
fn job_for(search: &Search, sonames: &[&str]) -> Option<Job> {
    let job = |name: PathBuf| Job {
        program: search.program.clone(),
        opened: vec![Root { path: name, ..Root::default() }],
        is_python: false,
    };
    let searched = sonames.iter().filter_map(|name| {
        let mut process = Process::start(search, search.program.as_deref());
        let index = process.open(name, None, &Root::default())?;
        Some((process.loaded[index].via, name))
    });
    let usual = search
        .usual_folders()
        .into_iter()
        .flat_map(|folder| sonames.iter().map(move |name| folder.join(name)));
    let searched = searched.min_by_key(|(via, _)| *via).map(|(_, name)| PathBuf::from(name));
    let is_broken = |name: &&&str| {
        let places = Process::start(search, search.program.as_deref()).places(name, None);
        places.iter().any(|(path, _)| matches!(search.files.probe(path), Probe::Unusable(_)))
    };
    let broken = sonames.iter().filter(is_broken).map(PathBuf::from);
    searched
        .into_iter()
        .chain(usual.filter(|path| search.files.get(path).is_some()))
        .chain(broken)
        .next()
        .map(job)
}

impl Process<'_> {
    pub(super) fn first(&self, stem: &str) -> Option<&super::process::Loaded> {
        self.loaded.iter().find(|it| it.file.stem == Some(stem))
    }

    fn library(&self, stem: &str) -> Option<RocmLibrary> {
        self.first(stem)?.file.rocm().cloned()
    }
}

impl Installation {
    /// The ROCr, HIP and comgr that a program gets if it brings none: by this process's own search, then ROCM_PATH and
    /// /opt/rocm.
    pub(crate) fn of_this_process() -> Self {
        Self::found_by(&Search::of_this_process())
    }

    pub(super) fn found_by(search: &Search) -> Self {
        let [with_rocr, with_hip] = [&[ROCR_SONAME][..], &HIP_SONAMES].map(|sonames| {
            let job = job_for(search, sonames)?;
            let mut process = job.load(search);
            let loads = process.fault(&job).is_none();
            Some(Self { loads, ..Self::of(&process) })
        });
        let loads = with_rocr.iter().chain(&with_hip).all(|it| it.loads);
        let with_hip = with_hip.unwrap_or_default();
        Self {
            rocr: with_rocr.and_then(|it| it.rocr).or(with_hip.rocr),
            loads,
            search: search.clone(),
            ..with_hip
        }
    }

    /// Of a process that has loaded these.
    pub(crate) fn with(rocr: Option<RocmLibrary>, hip: Option<RocmLibrary>) -> Self {
        Self { rocr, hip, ..Self::default() }
    }

    /// Whether its ROCr would find a library that it opens by this name.
    pub(crate) fn rocr_finds(rocr: &RocmLibrary, name: &str) -> bool {
        let search = Search::of_this_process();
        let mut process = Process::start(&search, search.program.as_deref());
        let caller = process.open(&rocr.path.to_string_lossy(), None, &Root::default());
        search.glibc.doubt.is_some() || process.open(name, caller, &Root::default()).is_some()
    }

    pub(super) fn of(process: &Process) -> Self {
        let [rocr, hip] = [ROCR, HIP].map(|stem| process.library(stem));
        Self { rocr, hip, others: Vec::new(), loads: true, search: process.search.clone() }
    }

    /// HIP, or else ROCr.
    pub(super) fn foremost(&self) -> Option<&RocmLibrary> {
        self.hip.as_ref().or(self.rocr.as_ref())
    }

    /// HIP's, or else ROCr's.
    pub(crate) fn release(&self) -> Option<Rocm> {
        [&self.hip, &self.rocr].into_iter().flatten().find_map(|it| it.release)
    }

    /// For the installation of this process. Of one with no ROCr it says only what could not be read.
    pub(crate) fn examine(&self, gpus: &[WantedGpu], notes: &mut Notes) {
        let search = &self.search;
        if let Some(doubt) = &search.glibc.doubt {
            notes.unknown(Area::Runtime, format!("where libraries are found: {doubt}"));
        }
        if self.rocr.is_none() {
            return;
        }
        let jobs = [("ROCr", &[ROCR_SONAME][..]), ("HIP", &HIP_SONAMES)]
            .map(|(owner, names)| (owner, job_for(search, names)));
        let (mut failures, mut shown, mut rocrs) = (Vec::new(), IndexMap::new(), Vec::new());
        for (owner, job) in &jobs {
            let Some(job) = job else { continue };
            let mut process = job.load(search);
            for loaded in [ROCR, HIP, COMGR].into_iter().filter_map(|stem| process.first(stem)) {
                let Some(library) = loaded.file.rocm() else { continue };
                let unsearched =
                    if loaded.via == Via::Path { ", which is not on the loader's search path" } else { "" };
                shown.insert(
                    library.path.clone(),
                    format!("{} is {}{unsearched}", library.described(), loaded.shown(search)),
                );
            }
            rocrs.extend(process.first(ROCR).and_then(|it| Some((it.file.rocm()?.clone(), it.via))));
            process
                .refused_stacks(job)
                .into_iter()
                .for_each(|finding| notes.add_once(Area::Runtime, finding));
            let fault = process.fault(job);
            failures.extend(fault.map(|fault| Failure {
                owner,
                job,
                search,
                fault,
                is_direct: true,
                may_be_optional: false,
                is_plug_in: false,
                blocked: Vec::new(),
            }));
        }
        shown.into_values().for_each(|line| notes.fine(Area::Runtime, line));
        if failures.is_empty() {
            self.compare_copies(&rocrs, notes);
        }
        verdict::report(&failures, &[], &[], self.foremost(), Area::Runtime, notes);
        self.check_gpus(gpus, Area::Runtime, notes);
    }

    /// `in_use` has the ROCr that is found by its name, and then HIP's.
    fn compare_copies(&self, in_use: &[(RocmLibrary, Via)], notes: &mut Notes) {
        let (search, Some((winner, via))) = (&self.search, in_use.first()) else { return };
        let read = |path: PathBuf| search.files.get(&path)?.rocm().cloned();
        let in_folders =
            |folders: Vec<PathBuf>| folders.into_iter().filter_map(|folder| read(folder.join(ROCR_SONAME)));
        // Whoever sets LD_LIBRARY_PATH has chosen, unless ROCM_PATH says otherwise.
        let is_chosen = *via < Via::Cache && search.rocm_path.is_none();
        let usual = in_folders(search.usual_folders()).next().filter(|_| !is_chosen);
        let mut wanted = in_use.iter().map(|it| &it.0).chain(&usual);
        let wanted = wanted.find(|it| it.is_of_another_release_than(winner));
        if let Some(wanted) = wanted {
            let message = format!(
                "the dynamic loader finds {} in {}, and not {} in {}",
                winner.described(),
                escaped_path(folder_of(&winner.path)),
                wanted.described(),
                escaped_path(folder_of(&wanted.path))
            );
            let first = super::mend::Mend::PutFirst(folder_of(&wanted.path).into()).help(search);
            let help = match &search.rocm_path {
                Some(named) if named.canonicalize().is_ok_and(|it| wanted.path.starts_with(it)) => {
                    format!(
                        "{first}; or, if {} is not wanted, `unset ROCM_PATH`",
                        shell_word(&named.to_string_lossy())
                    )
                }
                _ => first,
            };
            notes.add(Area::Runtime, Finding::new(Rule::RUNTIME_SHADOWED, message).with_help(help));
        }
        let places = Process::start(search, search.program.as_deref()).places(ROCR_SONAME, None);
        let others = places
            .into_iter()
            .filter_map(|(path, _)| read(path))
            .chain(in_folders(search.installed_folders()));
        let others = others.filter(|it| Some(it) != wanted && in_use.iter().all(|(used, _)| used != it));
        for (path, other) in IndexMap::<_, _>::from_iter(others.map(|it| (it.path.clone(), it))) {
            notes.fine(
                Area::Runtime,
                format!("{} in {} is not used", other.described(), escaped_path(folder_of(&path))),
            );
        }
    }

    /// ROCr hides a GPU before HIP can, so each has one finding.
    pub(crate) fn check_gpus(&self, wanted: &[WantedGpu], area: Area, notes: &mut Notes) {
        let libraries = Vec::from_iter(self.rocr.iter().chain(&self.hip));
        let gpus = indexmap::IndexSet::<_>::from_iter(wanted.iter().map(|it| it.processor));
        let (known, others): (Vec<_>, Vec<_>) =
            gpus.into_iter().partition(|gpu| libraries.iter().all(|it| it.knows(*gpu) == Some(true)));
        if area == Area::Runtime && !libraries.is_empty() && !known.is_empty() {
            let knows = if libraries.len() == 1 { "knows" } else { "know" };
            let who = some_of(libraries.iter().map(|it| it.title()));
            notes.fine(area, format!("{who} {knows} {}", some_of(known.iter().map(ToString::to_string))));
        }
        for gpu in others {
            if let Some(finding) = libraries
                .iter()
                .find_map(|it| check_knows(it, gpu, wanted, takes_node_overrides(self.rocr.as_ref())))
            {
                notes.add_once(area, finding.warning_if(!known.is_empty()));
            } else if let Some(silent) = libraries.iter().find(|it| it.knows(gpu).is_none()) {
                notes.unknown(
                    area,
                    format!("whether {} knows {gpu}: its strings do not tell", escaped_path(&silent.path)),
                );
            }
        }
    }
}
