//! Follows a device's index to its parts, to their code files and to the kernels in those.

use foldhash::HashSet;
use indexmap::IndexSet;

use super::names;
use crate::base::group::grouped;
use crate::base::name::Name;
use crate::base::stable_names::stable_path;
use crate::base::text::{counted, with_commas};
use crate::coverage::code_set::Bundle;
use crate::coverage::file_tree::{FileTree, NodeId, NotFound};
use crate::coverage::support::{Judged, Support};
use crate::coverage::targets::listed;
use crate::format::tensile::{Library, Solution, Unread};
use crate::report::{Finding, KernelId, Part};
use crate::rule::{Rule, rules};
use crate::target::{Processor, Target};

rules! {
    TENSILE_FILE_MISSING {
        name: "tensile-file-missing",
        severity: Error,
        problem: "A file that the device's Tensile index needs is absent, is damaged, or has no code for the \
            device. The program crashes, or the matrix products that the file serves fail. Without --target it \
            is a warning.",
        help: "install the library again, or copy its whole folder from one build; a file with `fallback` in \
            its name is needed too",
        reference: "docs/packages.md, \"Tensile\"",
        evidence: "rocBLAS and hipBLASLt 7.2.4 crash without a part's .dat file, and fail the call without its code. \
            Some products fail without the helper kernels, and an extension operation without its code (run).",
        example: Shell [
            "rm blas/rocblas/library/*fallback_gfx90a.hsaco",
            "hsa-loader verify blas --target gfx90a",
        ],
        cases: ["SS_gfx90a.dat", "SS_gfx90a.co", "fallback.dat", "fallback_gfx90a.hsaco", "000-gfx90a.hsaco"].map(|ending| {
            findings(ending, "SS_gfx1030.co", |ending| {
                let files = side_files::without(side_files::tensile(&["gfx90a", "gfx1030"]), ending);
                on_disk(for_device("gfx90a"), side_files::folder(&files), "")
            })
            .alone()
        }),
    }

    TENSILE_KERNEL_MISSING {
        name: "tensile-kernel-missing",
        severity: Error,
        problem: "A Tensile library file names a kernel that its code file lacks, as when the two are from \
            different builds. The matrix products that pick that kernel fail. Without --target it is a warning.",
        help: "install the library again, or copy its whole folder from one build",
        reference: "docs/packages.md, \"Tensile\"",
        evidence: "With another file in place of a part's code, rocBLAS and hipBLASLt 7.2.4 fail the call (run).",
        example: Shell [
            "# A code file of another build:",
            "cp kernel.hsaco blas/rocblas/library/TensileLibrary_Type_SS_gfx90a.co",
            "hsa-loader verify blas --target gfx90a",
        ],
        cases: [
            findings("other", "tuned_1", |second| {
                let mut files = side_files::without(side_files::tensile(&["gfx90a"]), "SS_gfx90a.co");
                files.push(("TensileLibrary_Type_SS_gfx90a.co".into(), side_files::kernels("gfx90a", ["tuned_0", second])));
                on_disk(for_device("gfx90a"), side_files::folder(&files), "")
            })
            .says("1 of 4 kernels that Tensile names for gfx90a is")
            .alone(),
        ],
    }
}

const NOTES_SHOWN: usize = 5;

/// Tensile's names are longer than those that a message usually quotes.
fn quoted(file: &str) -> String {
    format!("`{}`", Name::from(file).prefix(255))
}

pub(super) struct Index {
    /// The folder or subfolder that it was found in.
    pub(super) folder: NodeId,
    pub(super) file: NodeId,
    pub(super) name: String,
    /// That in the names of its files: the device's, or its generic family.
    pub(super) processor: Processor,
    pub(super) is_for_all: bool,
}

/// Why a file cannot be used.
enum Fault {
    /// The end of a sentence that starts with its name.
    Proved(String),
    Unknown,
}

impl From<NotFound> for Fault {
    fn from(not_found: NotFound) -> Self {
        if not_found == NotFound::Absent { Self::Proved("is missing".into()) } else { Self::Unknown }
    }
}

/// Of files or of kernels.
#[derive(Default)]
struct Tally {
    needed: usize,
    lacking: Vec<Part>,
    notes: Vec<String>,
    notes_left_out: usize,
    /// Whether a program meets one that is lacking without asking for experimental kernels.
    is_fatal: bool,
}

impl Tally {
    fn lack(&mut self, parts: Vec<Part>, file: &str, note: impl FnOnce() -> String) -> bool {
        // Only TENSILE_EXPERIMENTAL_SELECTION leads to such a part.
        let is_spared = file.contains("_Experimental");
        self.lacking.extend(parts);
        self.is_fatal |= !is_spared;
        match self.notes.len() < NOTES_SHOWN {
            true => self.notes.push(note()),
            false => self.notes_left_out += 1,
        }
        is_spared
    }

    fn finding(self, rule: Rule, noun: &str, middle: &str, end: &str) -> Option<Finding> {
        let (lacking, needed) = (with_commas(self.lacking.len() as u64), counted(self.needed, noun));
        let verb = if self.lacking.len() == 1 { "is" } else { "are" };
        let more =
            (self.notes_left_out > 0).then(|| format!("and {}", counted(self.notes_left_out, "other file")));
        let finding = Finding::new(rule, format!("{lacking} of {needed} that Tensile {middle} {verb} {end}"))
            .with_notes(self.notes.into_iter().chain(more));
        (!self.lacking.is_empty()).then(|| finding.standing_for_each(self.lacking).warning_if(!self.is_fatal))
    }
}

/// What an index needs for one device, against what is there.
pub(super) struct Needs<'t, 'r> {
    tree: &'t FileTree<'r>,
    index: &'t Index,
    device: Target,
    /// In order. Any solution may use these kernels, since they are always loaded.
    helpers: &'r [KernelId],
    files: Tally,
    kernels: Tally,
    /// How many files might be there, or might have their kernels.
    unknown: usize,
    /// Whether each part, each file of operations and the index's own solutions can be used.
    are_whole: Vec<bool>,
    lacks_helpers: bool,
}

impl<'t, 'r> Needs<'t, 'r> {
    /// `None` if it names nothing for the device.
    pub(super) fn of(tree: &'t FileTree<'r>, index: &'t Index, device: Target) -> Option<Self> {
        let (files, kernels, are_whole) = Default::default();
        let mut needs = Self {
            tree,
            index,
            device,
            helpers: &[],
            files,
            kernels,
            unknown: 0,
            are_whole,
            lacks_helpers: false,
        };
        match needs.count(&index.name, needs.read(index.file)) {
            Ok(library) => needs.follow(library)?,
            Err(is_excused) => needs.are_whole.push(is_excused),
        }
        Some(needs)
    }

    pub(super) fn judge(self, mut judged: Judged) -> Judged {
        let have = self.are_whole.iter().filter(|is_whole| **is_whole).count();
        judged.support = Support::counted(have, self.are_whole.len() + usize::from(self.lacks_helpers));
        let [loads, names] = ["loads", "names"].map(|verb| format!("{verb} for {}", self.device));
        let files = self.files.finding(Rule::TENSILE_FILE_MISSING, "file", &loads, "missing or unusable");
        let kernels = self.kernels.finding(Rule::TENSILE_KERNEL_MISSING, "kernel", &names, "not in the code");
        files.into_iter().chain(kernels).for_each(|finding| judged.add(finding));
        if self.unknown > 0 {
            judged.not_checked.push(format!("{} that Tensile {loads}", counted(self.unknown, "file")));
        }
        judged
    }

    fn is_for_device(&self, processor: Option<Processor>) -> bool {
        processor.is_none_or(|it| it == self.device.processor || it == self.index.processor)
    }

    fn solutions(&self, library: &'r Library) -> Vec<&'r Solution> {
        library.solutions.iter().filter(|it| self.is_for_device(it.processor)).collect()
    }

    fn stems(&self, library: &'r Library) -> impl Iterator<Item = &'r str> {
        library.placeholders.iter().filter(|it| self.is_for_device(it.processor)).map(|it| it.stem.as_str())
    }

    fn follow(&mut self, index: &'r Library) -> Option<()> {
        let (mut stems, mut own): (IndexSet<_>, _) = (self.stems(index).collect(), self.solutions(index));
        // Assembled code is for one processor, and nothing says that this is the one.
        own.retain(|it| !self.index.is_for_all || it.is_source != Some(false) || it.processor.is_some());
        if stems.is_empty() && own.is_empty() {
            return None;
        }
        if !stems.is_empty() {
            let (name, helpers) = self.code(&format!("{}{}.hsaco", names::HELPERS, self.index.processor));
            let helpers = self.count(&name, helpers);
            (self.helpers, self.lacks_helpers) = (helpers.unwrap_or_default(), helpers == Err(false));
        }
        let mut next = 0;
        while let Some(&stem) = stems.get_index(next) {
            next += 1;
            let (name, file) = self.find_part(stem);
            // The walk tells only of the library files that are named like Tensile's.
            let file = file.map_err(|why| if names::is_tensiles(stem) { why } else { NotFound::Unknown });
            let is_whole = match self.count(&name, file.map_err(Fault::from).and_then(|it| self.read(it))) {
                Ok(part) => {
                    stems.extend(self.stems(part));
                    self.check_part(stem, part)
                }
                Err(is_excused) => is_excused,
            };
            self.are_whole.push(is_whole);
        }
        if !own.is_empty() {
            let is_whole = self.check_merged(&own);
            self.are_whole.push(is_whole);
        }
        self.check_operations();
        Some(())
    }

    /// Counts a file as needed. If it cannot be used, gives whether that is excused.
    fn count<T>(&mut self, name: &str, opened: Result<T, Fault>) -> Result<T, bool> {
        self.files.needed += 1;
        opened.map_err(|fault| match fault {
            Fault::Proved(why) => {
                let part = Part::File(stable_path(name).into());
                self.files.lack(vec![part], name, || format!("{} {why}", quoted(name)))
            }
            Fault::Unknown => {
                self.unknown += 1;
                true
            }
        })
    }

    /// The file of a part, and the name under which it was looked for.
    fn find_part(&self, stem: &str) -> (String, Result<NodeId, NotFound>) {
        let (endings, mut why) = (names::endings_beside(&self.index.name), NotFound::Absent);
        for name in endings.iter().map(|ending| format!("{stem}{ending}")) {
            match self.tree.find(self.index.folder, &name) {
                Ok(file) => return (name, Ok(file)),
                Err(not_found) => why = why.max(not_found),
            }
        }
        let ending = endings.iter().find(|ending| self.index.name.ends_with(**ending));
        (format!("{stem}{}", ending.unwrap_or(&"")), Err(why))
    }

    fn read(&self, file: NodeId) -> Result<&'r Library, Fault> {
        match self.tree[file].library {
            Some(Ok(library)) => {
                self.tree
                    .spend(library.placeholders.len() + library.solutions.len() + library.operations.len())?;
                Ok(library)
            }
            Some(Err(Unread::CutShort)) => Err(Fault::Proved("is empty or cut short".into())),
            Some(Err(Unread::NotALibrary)) => Err(Fault::Proved("is not a Tensile library".into())),
            None if self.tree[file].is_unusable => Err(Fault::Proved("is damaged".into())),
            Some(Err(Unread::Unsupported)) | None => Err(Fault::Unknown),
        }
    }

    /// The kernels that the device gets from a file.
    fn kernels_in(&self, file: NodeId) -> Result<&'r [KernelId], Fault> {
        let node = &self.tree[file];
        self.tree.spend(node.code.len())?;
        match Bundle(node.code.clone()).best(self.device) {
            Some(object) => object.subject.kernel_ids.as_deref().ok_or(Fault::Unknown),
            None if node.is_unusable => Err(Fault::Proved("holds no code that loads".into())),
            None if node.code.is_empty() || node.is_unopened => Err(Fault::Unknown),
            None => {
                let offered = listed(node.code.iter().map(|object| (object.target(), object.describe())));
                Err(Fault::Proved(format!("has no code for {}, only {offered}", self.device)))
            }
        }
    }

    /// The first of a code file's xnack variants that loads, or else the one to blame, with its name.
    fn code(&self, name: &str) -> (String, Result<&'r [KernelId], Fault>) {
        let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
        let named = |xnack| format!("{stem}{}.{ending}", names::xnack_variant(xnack));
        let (mut expected, mut blamed) = (None, None);
        for xnack in names::XNACK_VARIANTS {
            let file = self.tree.find(self.index.folder, &named(xnack));
            match file.map_err(Fault::from).and_then(|file| self.kernels_in(file)) {
                Ok(kernels) => return (named(xnack), Ok(kernels)),
                Err(_) if file == Err(NotFound::Absent) => {}
                Err(_) if xnack.zip(self.device.xnack).is_some_and(|(file, device)| file != device) => {
                    expected = self.device.xnack;
                }
                Err(Fault::Unknown) => blamed = Some((xnack, Fault::Unknown)),
                Err(fault) => blamed = blamed.or(Some((xnack, fault))),
            }
        }
        let (xnack, fault) = blamed.unwrap_or((expected, NotFound::Absent.into()));
        (named(xnack), Err(fault))
    }

    /// Assembled kernels lie in `STEM.co`, and compiled ones in `STEM.hsaco`. All processors share a fallback part, so
    /// the name of its compiled code has the processor too.
    fn check_part(&mut self, stem: &str, part: &'r Library) -> bool {
        let is_fallback = stem.contains("fallback");
        let solutions = self.solutions(part).into_iter();
        let mut is_whole = true;
        for (is_source, solutions) in grouped(solutions.map(|it| (it.is_source.unwrap_or(is_fallback), it))) {
            let name = match (is_source, is_fallback) {
                (true, true) => format!("{stem}_{}.hsaco", self.index.processor),
                (true, false) => format!("{stem}.hsaco"),
                (false, _) => format!("{stem}.co"),
            };
            let wanted = solutions.iter().map(|it| (it.kernel, it.index));
            is_whole &= self.check_file(&name, wanted, |index| format!("that of solution {index}"));
        }
        is_whole
    }

    /// hipBLASLt's softmax, layer norm and absolute maximum have a list of their own.
    fn check_operations(&mut self) {
        let stems = [format!("_{}", self.index.processor), String::new()]
            .map(|it| format!("hipblasltExtOpLibrary{it}"));
        let Some((name, Ok(file))) = stems.iter().map(|stem| self.find_part(stem)).find(|it| it.1.is_ok())
        else {
            return;
        };
        let list = match self.count(&name, self.read(file)) {
            Ok(list) => list,
            Err(is_excused) => return self.are_whole.push(is_excused),
        };
        let operations = list.operations.iter().filter(|it| self.is_for_device(Some(it.processor)));
        for (file, operations) in grouped(operations.map(|it| (it.file.as_str(), it.kernel.as_str()))) {
            let wanted = operations.into_iter().map(|name| (KernelId::of(name.as_bytes()), name));
            let is_whole = self.check_file(file, wanted, quoted);
            self.are_whole.push(is_whole);
        }
    }

    /// `describe` names a kernel by what comes with its id.
    fn check_file<T>(
        &mut self,
        name: &str,
        wanted: impl Iterator<Item = (KernelId, T)>,
        describe: impl FnOnce(T) -> String,
    ) -> bool {
        let (name, kernels) = self.code(name);
        let kernels = match self.count(&name, kernels) {
            Ok(kernels) => kernels,
            Err(is_excused) => return is_excused,
        };
        let loaded = [kernels, self.helpers];
        let is_there = |id: &KernelId| loaded.iter().any(|kernels| kernels.binary_search(id).is_ok());
        self.check_kernels(&name, "lacks", wanted, is_there, describe)
    }

    /// An index with solutions of its own has every file loaded that matches `*PROCESSOR*co`.
    fn check_merged(&mut self, solutions: &[&Solution]) -> bool {
        let (tree, index, mut loaded) = (self.tree, self.index, HashSet::<KernelId>::default());
        let names = tree[index.folder].children.keys();
        let mut is_known =
            tree.spend(names.len()).is_ok() && tree.nothing_in(index.folder) == NotFound::Absent;
        for name in names.filter(|name| name.ends_with("co") && name.contains(index.processor.name())) {
            let kernels =
                tree.find(index.folder, name).map_err(Fault::from).and_then(|it| self.kernels_in(it));
            match kernels {
                Ok(kernels) if tree.spend(kernels.len()).is_ok() => loaded.extend(kernels),
                Err(Fault::Proved(_)) => {}
                _ => is_known = false,
            }
        }
        if !is_known {
            self.unknown += 1;
            return true;
        }
        let wanted = solutions.iter().map(|it| (it.kernel, it.index));
        let describe = |index| format!("that of solution {index}");
        self.check_kernels(
            &format!("*{}*co", index.processor),
            "matches no file with",
            wanted,
            |id| loaded.contains(id),
            describe,
        )
    }

    fn check_kernels<T>(
        &mut self,
        file: &str,
        verb: &str,
        wanted: impl Iterator<Item = (KernelId, T)>,
        is_there: impl Fn(&KernelId) -> bool,
        describe: impl FnOnce(T) -> String,
    ) -> bool {
        let mut seen = HashSet::default();
        let mut lacking = wanted.filter(|(id, _)| seen.insert(*id) && !is_there(id));
        let first = lacking.next();
        let ids = first.iter().map(|it| it.0).chain(lacking.map(|it| it.0));
        let parts = Vec::from_iter(ids.map(KernelId::as_part));
        let count = parts.len();
        self.kernels.needed += seen.len();
        let Some((_, first)) = first else { return true };
        let some = if count == 1 { ":" } else { ", such as" };
        let note =
            || format!("{} {verb} {}{some} {}", quoted(file), counted(count, "kernel"), describe(first));
        self.kernels.lack(parts, file, note)
    }
}
