//! The programs, libraries, Python environments and ROCm trees that the user has named.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::fault::Fault;
use super::file::{file_name, folder_of};
use super::installation::Installation;
use super::process::{Job, Process, Root, Via};
use super::python::{self, Site};
use super::roots::{self, Member};
use super::search::Search;
use super::verdict::{self, Failure};
use super::{COMGR, HIP, ROCR};
use crate::base::group::grouped;
use crate::base::text::{counted, escaped, escaped_path, some_of};
use crate::coverage::{are_for_other_releases, rocm_stem};
use crate::machine::notes::{Area, Notes};
use crate::report::{Origin, Subject};
use crate::target::Processor;

/// Gives the installations that these paths would load, without repeats.
pub(crate) fn examine_paths(
    paths: &[PathBuf],
    is_excluded: &dyn Fn(&Path) -> bool,
    gpus: &[Processor],
    notes: &mut Notes,
) -> Vec<Installation> {
    examine_with(&Search::of_this_process(), paths, is_excluded, gpus, notes)
}

pub(super) fn examine_with(
    search: &Search,
    paths: &[PathBuf],
    is_excluded: &dyn Fn(&Path) -> bool,
    gpus: &[Processor],
    notes: &mut Notes,
) -> Vec<Installation> {
    let paths = Vec::from_iter(paths.iter().map(|it| python::environment_of_interpreter(it).unwrap_or(it)));
    let mut examiner = Examiner {
        search,
        machine: Installation::found_by(search),
        named: paths.iter().filter_map(|it| it.canonicalize().ok()).collect(),
        installations: IndexMap::new(),
        notes,
    };
    for path in paths {
        if let Some(members) = roots::members(path, is_excluded, &search.files, examiner.notes) {
            examiner.examine(path, &members);
        }
    }
    let mut all = Vec::from_iter(examiner.installations.into_values());
    // A ROCr by itself adds nothing beside a HIP that uses it.
    let under_hip = Vec::from_iter(all.iter().filter(|it| it.hip.is_some()).filter_map(|it| it.rocr.clone()));
    all.retain(|it| it.hip.is_some() || it.rocr.as_ref().is_some_and(|rocr| !under_hip.contains(rocr)));
    all.iter().filter(|it| it.loads).for_each(|it| it.check_gpus(gpus, Area::Paths, notes));
    all
}

struct Examiner<'a> {
    search: &'a Search,
    machine: Installation,
    named: Vec<PathBuf>,
    /// By the paths of their ROCr and HIP.
    installations: IndexMap<[Option<PathBuf>; 2], Installation>,
    notes: &'a mut Notes,
}

/// One way in which a path is used.
struct Use<'m> {
    member: &'m Member,
    /// The package, or else the named path. It is escaped.
    owner: String,
    job: Job,
    search: Search,
}

/// What came of one.
struct Outcome<'u> {
    of: &'u Use<'u>,
    fault: Option<Fault>,
    /// The folder that its HIP or ROCr is from, and what that is.
    runtime: Option<String>,
    hip: Option<PathBuf>,
}

impl Examiner<'_> {
    fn examine(&mut self, path: &Path, members: &[Member]) {
        let (uses, passed_over) = self.uses(path, members);
        let (mut outcomes, mut reached, mut guesses) = (Vec::new(), HashSet::default(), IndexMap::new());
        for of in &uses {
            if reached.contains(&Arc::as_ptr(&of.member.1)) {
                continue;
            }
            let mut process = of.job.load(&of.search);
            reached.extend(process.loaded.iter().map(|it| Arc::as_ptr(&it.file)));
            let doubt =
                process.is_cut_short().then(|| "it needs too many".into()).or(of.search.glibc.doubt.clone());
            if let Some(doubt) = doubt {
                self.notes.unknown(
                    Area::Paths,
                    format!("the libraries of {}: {doubt}", escaped_path(&of.member.0)),
                );
                continue;
            }
            let fault = process.fault(&of.job);
            let is_of_rocm = |it: &super::process::Missing| rocm_stem(&it.name).is_some();
            let lacks_rocm = matches!(&fault, Some(Fault::Missing(all)) if all.iter().any(is_of_rocm));
            if !lacks_rocm && process.loaded.iter().all(|it| it.file.stem.is_none()) {
                continue;
            }
            if let Some(guess) = from_another_package(&process, of).filter(|_| fault.is_none()) {
                guesses.entry(&of.owner).or_insert(guess);
            }
            process
                .refused_stacks(&of.job)
                .into_iter()
                .for_each(|finding| self.notes.add_once(Area::Paths, finding));
            outcomes.push(self.keep(of, &process, fault));
        }

        for (owner, guess) in guesses {
            self.notes.unknown(Area::Paths, format!("whether {owner} loads: {guess}"));
        }
        let failing =
            HashSet::from_iter(outcomes.iter().filter(|it| it.fault.is_some()).map(|it| &it.of.owner));
        let sound = outcomes.iter().filter(|it| !failing.contains(&it.of.owner));
        let sound = IndexSet::<_>::from_iter(sound.map(|it| (it.runtime.clone(), it.of.owner.clone())));
        let has_runtime = HashSet::from_iter(sound.iter().filter(|it| it.0.is_some()).map(|it| it.1.clone()));
        for (runtime, owners) in
            grouped(sound.into_iter().filter(|it| it.0.is_some() || !has_runtime.contains(&it.1)))
        {
            let gets = if owners.len() == 1 { "gets" } else { "get" };
            let what = runtime.unwrap_or("every library of ROCm that is needed".into());
            self.notes.fine(Area::Paths, format!("{} {gets} {what}", some_of(owners)));
        }
        if passed_over > 0 {
            let builds = counted(passed_over, "build");
            self.notes.fine(
                Area::Paths,
                format!(
                    "{} has {builds} for other releases of ROCm, which would not be loaded",
                    escaped_path(path)
                ),
            );
        }
        if outcomes.is_empty() && uses.iter().all(|it| it.search.glibc.doubt.is_none()) {
            self.notes
                .fine(Area::Paths, format!("{} is linked to none of ROCm's libraries", escaped_path(path)));
        }
        self.import_together(&outcomes);
        self.report(path, members, outcomes);
    }

    /// With the number of builds for other releases, which are left out.
    fn uses<'m>(&self, path: &Path, members: &'m [Member]) -> (Vec<Use<'m>>, usize) {
        let files = &self.search.files;
        let roots = if path.is_dir() { roots::leading_to_rocm(members) } else { members.iter().collect() };
        let mut sites = HashMap::default();
        let mut uses = Vec::new();
        for member @ (file_path, file) in roots {
            let absolute = std::path::absolute(file_path).unwrap_or_else(|_| file_path.clone());
            let package = python::package_of(&absolute);
            let owner = package
                .filter(|_| path.is_dir())
                .map_or_else(|| escaped_path(path), |it| escaped(file_name(it).trim_end_matches(".libs")));
            let mut root = Root { path: absolute.clone(), ..Root::default() };
            let job = match package {
                // A wheel's tests and tools are started by its own Python code, if at all.
                Some(_) if !file.elf.is_library && path.is_dir() => continue,
                _ if !file.elf.is_library => Job { program: Some(absolute.clone()), ..Job::default() },
                Some(package) => {
                    let (site, elsewhere) =
                        &*sites.entry(folder_of(package).to_owned()).or_insert_with(|| {
                            let site = Site::at(folder_of(package), files);
                            let elsewhere = python::offer(
                                site.libraries.iter().chain(members.iter().map(|it| &it.0)),
                                files,
                            );
                            (site, elsewhere)
                        });
                    (root.preloaded, root.elsewhere) = (site.preloaded(package, file), elsewhere.clone());
                    Job { program: site.interpreter.clone(), opened: vec![root], is_python: true }
                }
                None => Job { opened: vec![root], ..Job::default() },
            };
            let search =
                job.program.as_ref().map_or_else(|| self.search.clone(), |it| self.search.for_program(it));
            uses.push(Use { member, owner, job, search });
        }

        let of_torch = sites.values().find_map(|(site, _)| files.get(site.hip_of_torch()?)?.rocm()?.releases);
        let Some(releases) = of_torch.or_else(|| self.machine.foremost()?.releases) else { return (uses, 0) };
        let places = Vec::from_iter(uses.iter().map(|it| {
            let within = it.member.0.strip_prefix(path).unwrap_or(path).to_string_lossy().into_owned();
            Subject {
                within: [within].into(),
                origin: Origin { library_depth: 1, ..Origin::default() },
                ..Subject::default()
            }
        }));
        let mut are_others = are_for_other_releases(&Vec::from_iter(&places), releases.0).into_iter();
        let passed_over = uses.extract_if(.., |_| are_others.next() == Some(true)).count();
        (uses, passed_over)
    }

    fn keep<'u>(&mut self, of: &'u Use, process: &Process, fault: Option<Fault>) -> Outcome<'u> {
        let mut found = Installation::of(process);
        found.loads = fault
            .as_ref()
            .is_none_or(|it| matches!(it, Fault::Other(finding, _) if finding.is_warning_by_default()));
        let runtime = found
            .foremost()
            .map(|it| format!("{} from {}", it.described(), escaped_path(folder_of(&it.path))));
        let key = [&found.rocr, &found.hip].map(|it| it.as_ref().map(|it| it.path.clone()));
        let hip = key[1].clone();
        let loads = found.loads;
        let kept = self.installations.entry(key).or_insert(found);
        kept.loads |= loads;
        for file in process
            .loaded
            .iter()
            .map(|it| &it.file)
            .filter(|it| it.stem.is_some_and(|it| !matches!(it, ROCR | HIP | COMGR)))
        {
            if !self.named.iter().any(|named| file.real.starts_with(named))
                && !kept.others.contains(&file.real)
            {
                kept.others.push(file.real.clone());
            }
        }
        Outcome { of, fault, runtime, hip }
    }

    /// Two packages that are each sound may bring two runtimes into one program.
    fn import_together(&mut self, outcomes: &[Outcome]) {
        let sound = outcomes.iter().filter(|it| it.fault.is_none() && it.of.job.is_python);
        let by_hip = grouped(sound.filter_map(|it| Some((it.hip.as_ref()?, it.of))));
        let Some(((_, first), others)) = by_hip.split_first() else { return };
        let (first, mut owners) = (first[0], HashSet::from_iter([&first[0].owner]));
        for second in others.iter().map(|(_, uses)| uses[0]).filter(|it| owners.insert(&it.owner)) {
            let in_order = |a: &Use, b: &Use| {
                let job = Job { opened: [&a.job.opened[..], &b.job.opened].concat(), ..a.job.clone() };
                match job.load(&a.search).fault(&job)? {
                    Fault::Other(finding, _) => Some(finding),
                    Fault::Missing(_) => None,
                }
            };
            let (a, b) = (&first.owner, &second.owner);
            let finding = match (in_order(first, second), in_order(second, first)) {
                (None, None) => continue,
                (Some(finding), None) => finding.with_help(format!("import {b} before {a}")),
                (None, Some(finding)) => finding.with_help(format!("import {a} before {b}")),
                (Some(finding), Some(_)) => finding.with_help(format!(
                    "use builds of {a} and {b} that share one ROCm, or keep them in separate programs"
                )),
            };
            let note = format!("this concerns only a program that imports both {a} and {b}");
            self.notes.add_once(Area::Paths, finding.into_warning().with_notes([note]));
        }
    }

    fn report(&mut self, path: &Path, members: &[Member], outcomes: Vec<Outcome>) {
        let is_runtime = |name: &str| matches!(rocm_stem(name), Some(HIP | ROCR));
        let sound = Vec::from_iter(outcomes.iter().filter(|it| it.fault.is_none()).map(|it| it.of));
        let failures = outcomes.into_iter().filter_map(|Outcome { of, fault, .. }| {
            let lacks_runtime =
                matches!(&fault, Some(Fault::Missing(all)) if all.iter().any(|it| is_runtime(&it.name)));
            let serves =
                |it: &&Use| !lacks_runtime || it.member.1.elf.needed.iter().any(|name| is_runtime(name));
            Some(Failure {
                owner: &of.owner,
                job: &of.job,
                search: &of.search,
                fault: fault?,
                is_direct: !path.is_dir() && !of.member.1.elf.is_library,
                may_be_optional: sound.iter().any(|it| it.owner == of.owner && serves(it)),
            })
        });
        let beside = [folder_of(path).into(), folder_of(path).join("lib"), folder_of(path).join("../lib")];
        let beside = beside
            .into_iter()
            .filter(|_| !path.is_dir())
            .filter_map(|it: PathBuf| Path::new(".").join(it).canonicalize().ok());
        let inside = members.iter().filter(|it| it.1.stem.is_some()).map(|it| folder_of(&it.1.real).into());
        let folders = Vec::from_iter(IndexSet::<PathBuf>::from_iter(inside.chain(beside)));
        for finding in verdict::findings(&Vec::from_iter(failures), &folders, self.machine.foremost()) {
            self.notes.add_once(Area::Paths, finding);
        }
    }
}

/// Says which of ROCm's libraries a package gets only if another has loaded it.
fn from_another_package(process: &Process, of: &Use) -> Option<String> {
    let own = python::package_of(&of.job.opened.first()?.path)?;
    let mut guessed = process.loaded.iter().filter(|it| it.via == Via::Elsewhere && it.file.stem.is_some());
    guessed.find_map(|it| {
        let path = std::path::absolute(&it.path).ok()?;
        let is_own = python::package_of(&path)
            .is_some_and(|it| python::is_of_sdk(it) || it == own || it.with_extension("") == own);
        let name = it.file.elf.soname.as_deref().unwrap_or(it.file.name());
        (!is_own).then(|| {
            format!(
                "it finds {} only if the copy in {} is loaded first",
                escaped(name),
                escaped_path(folder_of(&it.path))
            )
        })
    })
}
