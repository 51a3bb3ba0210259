//! The programs, libraries, Python environments and ROCm trees that the user has named.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::fault::Fault;
use super::file::{entries, file_name, folder_of};
use super::installation::Installation;
use super::process::{Job, Missing, Process, Via};
use super::python;
use super::rocm_library::WantedGpu;
use super::roots::{self, Member};
use super::search::Search;
use super::uses::{Setting, Use};
use super::verdict::{self, Failure};
use super::{COMGR, HIP, ROCR};
use crate::base::group::grouped;
use crate::base::text::{counted, escaped, escaped_path, some_of};
use crate::coverage::rocm_stem;
use crate::machine::notes::{Area, Notes};
use crate::rule::Severity;

/// Gives the installations that these paths would load, without repeats.
pub(crate) fn examine_paths(
    paths: &[PathBuf],
    is_excluded: &dyn Fn(&Path) -> bool,
    gpus: &[WantedGpu],
    notes: &mut Notes,
) -> Vec<Installation> {
    let active = python::active_python_environment();
    examine_with(&Search::of_this_process(), paths, active.as_ref(), is_excluded, gpus, notes)
}

pub(super) fn examine_with(
    search: &Search,
    paths: &[PathBuf],
    active_environment: Option<&PathBuf>,
    is_excluded: &dyn Fn(&Path) -> bool,
    gpus: &[WantedGpu],
    notes: &mut Notes,
) -> Vec<Installation> {
    let machine = Installation::found_by(search);
    let folders = paths.iter().chain(active_environment).filter_map(|it| std::path::absolute(it).ok());
    let sites = folders.flat_map(|it| python::sites_of(&it)).collect();
    let mut examiner = Examiner {
        setting: Setting { search, releases: machine.foremost().and_then(|it| it.releases), sites },
        machine,
        named: paths.iter().filter_map(|it| it.canonicalize().ok()).collect(),
        installations: IndexMap::new(),
        notes,
    };
    for path in paths {
        let doubts = examiner.notes.unknown.len();
        python::out_of_sight(path).into_iter().for_each(|what| examiner.notes.unknown(Area::Paths, what));
        let Some(members) = roots::members(path, is_excluded, &search.files, examiner.notes) else {
            continue;
        };
        if !examiner.examine(path, &members) && examiner.notes.unknown.len() == doubts {
            let shown = escaped_path(path);
            match path.is_dir() {
                true => examiner.notes.fine(Area::Paths, format!("{shown} is linked to none of ROCm's libraries")),
                // As llama.cpp's programs open their backend.
                false => examiner.notes.unknown(
                    Area::Paths,
                    format!(
                        "what {shown} opens as it runs: it is linked to none of ROCm's libraries, so name the folder \
                         of its backends or plug-ins too"
                    ),
                ),
            }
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
    setting: Setting<'a>,
    machine: Installation,
    named: Vec<PathBuf>,
    /// By the paths of their ROCr and HIP.
    installations: IndexMap<[Option<PathBuf>; 2], Installation>,
    notes: &'a mut Notes,
}

/// What came of one use.
struct Outcome<'u> {
    of: &'u Use<'u>,
    fault: Option<Fault>,
    /// The folder that its HIP or ROCr is from, and what that is.
    runtime: Option<String>,
    hip: Option<PathBuf>,
    /// Whether all that it lacks might be loaded by code that cannot be followed.
    is_doubtful: bool,
    /// The files that its fault keeps from loading.
    blocked: Vec<PathBuf>,
}

impl Examiner<'_> {
    /// Gives whether anything in it uses ROCm.
    fn examine(&mut self, path: &Path, members: &[Member]) -> bool {
        let (uses, passed_over) = self.setting.uses(path, members);
        let as_named = HashMap::from_iter(members.iter().map(|(path, file)| (file.id, path)));
        let (mut outcomes, mut reached, mut guesses) = (Vec::new(), HashSet::default(), IndexMap::new());
        for of in &uses {
            if reached.contains(&of.member.1.id) {
                continue;
            }
            let mut process = of.job.load(&of.search);
            reached.extend(process.loaded.iter().map(|it| it.file.id));
            let doubt =
                process.is_cut_short().then(|| "it needs too many".into()).or(of.search.glibc.doubt.clone());
            if let Some(doubt) = doubt {
                self.notes.unknown(
                    Area::Paths,
                    format!("the libraries of {}: {doubt}", escaped_path(&of.member.0)),
                );
                continue;
            }
            let blocked = |process: &Process, missing: &[Missing], culprit: Option<&Path>| {
                let files = process.depending_on(missing, culprit).into_iter();
                let paths = files.map(|file| as_named.get(&file.id).copied().unwrap_or(&file.real));
                Vec::from_iter(paths.chain([&of.member.0]).cloned())
            };
            if let Some(guess) = without_torch(&process, of) {
                guesses.entry(&of.owner).or_insert(guess);
                self.notes.block(blocked(&process, &process.missing, None), Severity::Warning);
                continue;
            }
            let fault = process.fault(&of.job);
            let is_of_rocm = |it: &Missing| rocm_stem(&it.name).is_some();
            let lacks_rocm = fault.iter().flat_map(Fault::missing).any(is_of_rocm);
            if !lacks_rocm && process.loaded.iter().all(|it| it.file.stem.is_none()) {
                continue;
            }
            for finding in process.refused_stacks(&of.job) {
                self.notes.block([of.member.0.clone()], finding.severity());
                self.notes.add_once(Area::Paths, finding);
            }
            let mut outcome = self.keep(of, &process, fault);
            // Only the walk of a whole environment shows that no other package has a library.
            let is_whole = of.job.is_python && of.job.program.is_some() && python::is_environment(path);
            if outcome.fault.is_none() && is_whole && !process.missing.is_empty() {
                (outcome.fault, outcome.is_doubtful) = (Some(Fault::Missing(process.missing.clone())), true);
            }
            if let Some(fault) = &outcome.fault {
                outcome.blocked = blocked(&process, fault.missing(), fault.culprit());
            } else if let Some(guess) = from_its_host(&process).or_else(|| from_another_package(&process, of))
            {
                guesses.entry(&of.owner).or_insert(guess);
                self.notes.block(blocked(&process, &process.missing, None), Severity::Warning);
            }
            outcomes.push(outcome);
        }

        let mut failing = HashSet::from_iter(guesses.keys().copied());
        failing.extend(outcomes.iter().filter(|it| it.fault.is_some()).map(|it| &it.of.owner));
        for (owner, guess) in guesses {
            self.notes.unknown(Area::Paths, format!("whether {owner} loads: {guess}"));
        }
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
        let uses_rocm = !outcomes.is_empty() || passed_over > 0;
        self.import_together(&outcomes);
        let of_rocm = HashSet::from_iter(roots::leading_to_rocm(members).into_iter().map(|it| it.1.id));
        let apart = members.iter().filter(|it| !reached.contains(&it.1.id) && !of_rocm.contains(&it.1.id));
        self.report(path, members, &apart.map(|it| python::package_of(&it.0)).collect(), outcomes);
        uses_rocm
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
        Outcome { of, fault, runtime, hip, is_doubtful: false, blocked: Vec::new() }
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

    /// `with_other_parts` has the packages in which something has no use for ROCm. `None` stands for all that is in none.
    fn report(
        &mut self,
        path: &Path,
        members: &[Member],
        with_other_parts: &HashSet<Option<&Path>>,
        outcomes: Vec<Outcome>,
    ) {
        let is_runtime = |name: &str| matches!(rocm_stem(name), Some(HIP | ROCR));
        let sound = Vec::from_iter(outcomes.iter().filter(|it| it.fault.is_none()).map(|it| it.of));
        // Python imports a module by its name, but code must choose to open a `lib*.so` that nothing is linked to.
        let is_plug_in = |(file_path, file): &Member| {
            let (name, package) = (file_name(file_path), python::package_of(file_path));
            let is_spare =
                with_other_parts.contains(&package) || package.is_none() && python::is_environment(path);
            let is_opened = file.elf.is_library && name.starts_with("lib") && !name.contains(".cpython-");
            is_spare && is_opened && file.stem.is_none() && !python::is_of_torch(name)
        };
        let failures =
            outcomes.into_iter().filter_map(|Outcome { of, fault, is_doubtful, blocked, .. }| {
                let fault = fault?;
                let lacks_runtime = fault.missing().iter().any(|it| is_runtime(&it.name));
                let serves =
                    |it: &&Use| !lacks_runtime || it.member.1.elf.needed.iter().any(|name| is_runtime(name));
                Some(Failure {
                    owner: &of.owner,
                    job: &of.job,
                    search: &of.search,
                    fault,
                    blocked,
                    is_direct: !path.is_dir() && !of.member.1.elf.is_library,
                    may_be_optional: is_doubtful || sound.iter().any(|it| it.owner == of.owner && serves(it)),
                    is_plug_in: is_plug_in(of.member),
                })
            });
        let failures = Vec::from_iter(failures);
        if !failures.is_empty() {
            let folders = folders_with_rocm(path, members);
            let by_owner = grouped(sound.iter().map(|it| (&it.owner, &it.job)));
            let sound = Vec::from_iter(by_owner.iter().map(|(_, jobs)| jobs[0]));
            verdict::report(&failures, &sound, &folders, self.machine.foremost(), Area::Paths, self.notes);
        }
    }
}

/// Those in a named folder, or around a named file.
fn folders_with_rocm(path: &Path, members: &[Member]) -> Vec<PathBuf> {
    let inside = members.iter().filter(|it| it.1.stem.is_some()).map(|it| folder_of(&it.1.real).into());
    let mut folders = IndexSet::<PathBuf>::from_iter(inside);
    if !path.is_dir() {
        let own = Path::new(".").join(folder_of(path));
        let has_rocm = |folder: &PathBuf| entries(folder).iter().any(|it| rocm_stem(file_name(it)).is_some());
        let below = entries(&own).into_iter().filter(has_rocm);
        let around = [own.clone(), own.join("lib"), own.join("../lib")].into_iter().chain(below);
        folders.extend(around.filter_map(|it| it.canonicalize().ok()));
    }
    folders.into_iter().collect()
}

/// An extension's libraries depend on the PyTorch that is imported before it.
fn without_torch(process: &Process, of: &Use) -> Option<String> {
    let is_extension = of.member.1.elf.is_library && of.owner != "torch";
    let missing = process.missing.iter().find(|it| is_extension && python::is_of_torch(&it.name))?;
    Some(format!("it needs PyTorch's {}; name the environment that has it too", escaped(&missing.name)))
}

/// Says which libraries the program that opens it must have loaded.
fn from_its_host(process: &Process) -> Option<String> {
    let names = IndexSet::<_>::from_iter(process.missing.iter().map(|it| escaped(&it.name)));
    (!names.is_empty())
        .then(|| format!("it finds {} only if other code has loaded that first", some_of(names)))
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
