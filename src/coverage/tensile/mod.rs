//! The kernel folders of rocBLAS, hipBLASLt and hipSPARSELt, judged as Tensile loads them. docs/packages.md has the rules.

mod hosts;
mod names;
mod needs;

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::file_tree::{FileTree, NodeId, NotFound};
use super::support::{Judged, Support};
use super::targets::listed;
use super::{Candidate, Companion};
use crate::report::{Finding, Subject};
use crate::rule::{Rule, Topic};
use crate::target::{Processor, Target};
use hosts::Host;
pub(crate) use names::host as tensile_host;
use needs::{Index, Needs};

impl Topic {
    pub(crate) const TENSILE: Self = Self(&[needs::RULES, hosts::RULES]);
}

pub(super) struct Tensile<'r> {
    tree: FileTree<'r>,
    /// Each folder that a library is pointed at. Its files lie in it, or in a subfolder for each processor.
    folders: BTreeMap<NodeId, Folder>,
    /// The libraries whose folder is not in the input.
    hosts: Vec<Host<'r>>,
}

#[derive(Default)]
struct Folder {
    /// The processors that have an index by name.
    indexed: IndexSet<Processor>,
    /// What its code is for.
    targets: IndexSet<Target>,
    /// The objects in it, by their indexes.
    objects: Vec<usize>,
}

/// Whether it is worth putting the input's files into a tree.
pub(super) fn is_hinted_at<'r>(
    mut code: impl Iterator<Item = Candidate<'r>>,
    companions: &[Companion],
) -> bool {
    let is_tensiles = |subject: &Subject| subject.file_names().last().is_some_and(names::is_tensiles);
    companions.iter().any(|it| is_tensiles(&it.subject) || names::host(&it.name).is_some())
        || code.any(|object| is_tensiles(object.subject))
}

impl<'r> Tensile<'r> {
    pub(super) fn new(tree: FileTree<'r>, companions: &'r [Companion]) -> Self {
        let folder_of = |at: NodeId| if names::is_subfolder(tree[at].name) { tree[at].parent } else { at };
        let is_a_librarys = |at: NodeId| {
            let above = [tree[at].parent, tree[tree[at].parent].parent];
            tree[at].name == "library" && above.iter().any(|it| names::is_hosts_folder(tree[*it].name))
        };
        // A program may take one of Tensile's code files, and load it by itself.
        let marks_folder = |name, folder| {
            names::index(name).is_some()
                || name.starts_with(names::HELPERS)
                || names::is_tensiles(name) && is_a_librarys(folder)
        };
        let files = tree.nodes().map(|(_, file)| (file, folder_of(file.parent)));
        let marked = files.filter(|(file, folder)| {
            (file.library.is_some() || !file.code.is_empty()) && marks_folder(file.name, *folder)
        });
        let mut folders: BTreeMap<_, _> = marked.map(|(_, folder)| (folder, Folder::default())).collect();
        for (_, file) in tree.nodes() {
            let Some(folder) = folders.get_mut(&folder_of(file.parent)) else { continue };
            folder.indexed.extend(names::index(file.name).flatten());
            folder.targets.extend(file.code.iter().filter_map(Candidate::target));
            folder.objects.extend(file.code.iter().map(|object| object.index));
        }
        Self { hosts: hosts::without_folder(&tree, companions), tree, folders }
    }

    /// The indexes of the objects that lie in its folders.
    pub(super) fn objects(&self) -> impl Iterator<Item = usize> {
        self.folders.values().flat_map(|folder| &folder.objects).copied()
    }

    /// A verdict on each folder, and on each library that has none.
    pub(super) fn support(&self, device: Target) -> impl Iterator<Item = Judged> {
        self.tree.start_question();
        let folders = self.folders.iter().map(move |(at, folder)| self.judge(*at, folder, device));
        folders.chain(self.hosts.iter().map(Host::judge))
    }

    /// The findings that hold whatever the device.
    pub(super) fn missing_folders(&self) -> impl Iterator<Item = (Subject, Finding)> {
        self.hosts.iter().filter_map(Host::finding)
    }

    /// Where no device is demanded: a verdict on each index, with a warning if it names what is not there.
    pub(super) fn indexes(&self, only: &[Target]) -> Vec<(Judged, Target)> {
        self.tree.start_question();
        let devices = |processor: &Processor| {
            let code = Target::from(*processor);
            let served =
                only.iter().filter(|it| code.runs_on(**it)).map(|it| Target { xnack: it.xnack, ..code });
            IndexSet::<_>::from_iter(served.chain(only.is_empty().then_some(code)))
        };
        let mut all = Vec::new();
        for (at, folder) in &self.folders {
            for device in folder.indexed.iter().flat_map(devices) {
                let mut judged = self.judge(*at, folder, device);
                let broken = judged.findings.into_iter().filter(|(_, it)| it.rule() != Rule::TARGET_MISSING);
                judged.findings = broken.map(|(place, finding)| (place, finding.into_warning())).collect();
                all.push((judged, device));
            }
        }
        all
    }

    /// Where the device's xnack is not stated, each setting that the folder has code for must be whole. If xnack- is,
    /// which is the default, xnack+ only gives warnings.
    fn judge(&self, at: NodeId, folder: &Folder, device: Target) -> Judged {
        let has_code = |xnack| folder.targets.iter().any(|code| code.xnack == xnack && code.runs_on(device));
        let stated =
            [Some(false), Some(true)].into_iter().filter(|it| device.xnack.is_none() && has_code(*it));
        let mut devices = stated.map(|xnack| Target { xnack, ..device });
        let mut judged = self.judge_exactly(at, folder, devices.next().unwrap_or(device));
        if let Some(other) = devices.next().filter(|_| judged.findings.is_empty()) {
            let Judged { findings, not_checked, .. } = self.judge_exactly(at, folder, other);
            judged
                .findings
                .extend(findings.into_iter().map(|(place, finding)| (place, finding.into_warning())));
            judged.not_checked.extend(not_checked);
            judged.not_checked.dedup();
        }
        judged
    }

    fn judge_exactly(&self, at: NodeId, folder: &Folder, device: Target) -> Judged {
        let mut judged = Judged::new(self.tree.place(at), Support::Missing);
        let offered = |processors: &mut dyn Iterator<Item = Processor>| {
            listed(processors.map(|it| (Some(it.into()), it.to_string())))
        };
        let processor = device.processor;
        let has_code = folder.targets.iter().any(|code| code.runs_on(device));
        let (message, help) = match self.index(at, device) {
            Err(NotFound::Unknown) => {
                judged.support = Support::Runs;
                judged.not_checked.push(format!("whether Tensile has an index for {processor}"));
                return judged;
            }
            // One index for all processors says nothing of which were built.
            Ok(index) if index.is_for_all && !has_code => {
                let others = offered(&mut folder.targets.iter().map(|code| code.processor));
                (
                    format!("the Tensile folder has no code for {device}{}", only("", &others)),
                    install(processor),
                )
            }
            Ok(index) => match Needs::of(&self.tree, &index, device) {
                Some(needs) => return needs.judge(judged),
                None => (
                    format!("Tensile's index `{}` names no kernel for {processor}", index.name),
                    install(processor),
                ),
            },
            Err(NotFound::Absent) => {
                let others = offered(&mut folder.indexed.iter().copied());
                let message =
                    format!("the Tensile folder has no index for {processor}{}", only("for ", &others));
                match has_code {
                    true => (
                        message,
                        format!("restore `TensileLibrary_lazy_{processor}.dat`, or {}", install(processor)),
                    ),
                    false => (message, install(processor)),
                }
            }
        };
        judged.add(Finding::new(Rule::TARGET_MISSING, message).with_help(help));
        judged
    }

    /// The one that rocBLAS would open. Some distributions patch it to go on to the generic family.
    fn index(&self, at: NodeId, device: Target) -> Result<Index, NotFound> {
        let mut why = NotFound::Absent;
        let mut find = |folder, name: &str| {
            self.tree.find(folder, name).inspect_err(|not_found| why = why.max(*not_found)).ok()
        };
        for processor in [Some(device.processor), device.processor.family()].into_iter().flatten() {
            for subfolder in names::subfolders(processor, device.xnack) {
                let Some(folder) = find(at, &subfolder) else { continue };
                for (name, is_for_all) in names::indexes(processor) {
                    let Some(file) = find(folder, &name) else { continue };
                    return Ok(Index { folder, file, name, processor, is_for_all });
                }
            }
        }
        Err(why)
    }
}

fn only(preposition: &str, others: &str) -> String {
    if others.is_empty() { String::new() } else { format!(", only {preposition}{others}") }
}

fn install(processor: Processor) -> String {
    let doubt = if processor.is_known() { "" } else { "check the name, which hsa-loader does not know, or " };
    format!(
        "{doubt}install a build of the library for {processor}, or build it with -DGPU_TARGETS={processor}"
    )
}
