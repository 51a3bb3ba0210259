//! Picks the code to disassemble, and verifies it, one object at a time.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashSet;

use super::function::{Function, functions};
use super::pattern::Pattern;
use super::query::{NAMES_SUGGESTED, no_code_for, no_kernel_matches};
use super::{KernelInfo, brig};
use crate::base::name::Name;
use crate::base::threads::Threads;
use crate::error::{Error, Result};
use crate::input::{Inputs, Object, Outcome};
use crate::report::{Finding, ObjectKind, Purpose, Report, Subject};
use crate::target::Target;
use crate::verify::Verifier;

/// Prints machine code with its labels, its source lines, its findings and each kernel's entry state, as `hsa-loader
/// disassemble` does. It writes as it goes, so a large library takes little memory.
///
/// ```
/// use hsa_loader::inspect::Disassembler;
/// use hsa_loader::output::Options;
/// use hsa_loader::{Inputs, Verifier};
///
/// let disassembler = Disassembler::new(Verifier::new()).kernel("saxpy").target("gfx942".parse()?);
/// let mut text = Vec::new();
/// let outcome = disassembler.write_text(&Inputs::new().path("examples/saxpy.hsaco"), &mut text, Options::new())?;
/// assert!(outcome.is_ok() && String::from_utf8(text)?.contains("s[0:1] kernarg pointer"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Disassembler {
    verifier: Verifier,
    kernel: Option<Pattern>,
    target: Option<Target>,
}

/// What is to be printed of one object.
pub(crate) struct Chosen<'a> {
    pub(crate) source: &'a Path,
    /// As if that file had been named by itself.
    pub(crate) subject: Subject,
    pub(crate) functions: Vec<Function<'a>>,
    pub(crate) brig_kernels: Vec<KernelInfo>,
    /// In order.
    pub(crate) marks: Vec<Mark<'a>>,
}

/// One site of a finding.
#[derive(Clone, Copy)]
pub(crate) struct Mark<'a> {
    /// In words of the file.
    pub(crate) at: usize,
    pub(crate) finding: &'a Finding,
    pub(crate) site: usize,
}

/// What there is, for when nothing is as it was asked for.
#[derive(Default)]
struct Seen {
    targets: Vec<Option<Target>>,
    has_code_for_target: bool,
    names: BTreeSet<String>,
    obstacle: Option<String>,
    has_printed: bool,
}

impl Chosen<'_> {
    pub(crate) fn marks_in(&self, function: &Function) -> &[Mark<'_>] {
        let words = [function.words.start, function.words.end];
        let [first, end] = words.map(|at| self.marks.partition_point(|mark| mark.at < at));
        &self.marks[first..end]
    }
}

impl Disassembler {
    /// All the code, with the findings of this verifier.
    pub fn new(verifier: Verifier) -> Self {
        Self { verifier, kernel: None, target: None }
    }

    /// Only the kernels and functions that [match](super::Query::kernel), and any function that their findings point into.
    #[must_use]
    pub fn kernel(self, pattern: &str) -> Self {
        Self { kernel: Some(Pattern::new(pattern)), ..self }
    }

    /// Only code that this device would run.
    #[must_use]
    pub fn target(self, device: Target) -> Self {
        Self { target: Some(device), ..self }
    }

    /// Hands each object that has anything to print to `print`, in the order of the input.
    pub(crate) fn run(&self, input: &Inputs, mut print: impl FnMut(&Chosen, &Threads)) -> Result<Outcome> {
        let (verifier, threads, mut seen) = (&self.verifier, Threads::new(input.threads), Seen::default());
        let outcome = input.with_only_scan(|name, scan| {
            let emptiness = scan.emptiness();
            let mut visit = |object: Object| {
                let report = self.visit(name, &object, &mut seen, |chosen| print(chosen, &threads));
                (object.subject.clone(), report)
            };
            let mut found: Vec<_> = (scan.skip_hashes(!verifier.checks_code))
                .map(|found| found.map(|entry| visit(Object::new(name, entry))))
                .map(|found| found.map_err(|damage| verifier.check_damage(&damage)))
                .collect();
            if found.is_empty() {
                found.push(Err(verifier.report_on(Subject::default(), Purpose::Offline, [emptiness])));
            }
            verifier.add_verdict(&mut found, &[]);
            Ok(Outcome::of(name, found.into_iter().filter_map(|found| found.map_or_else(Some, |it| it.1))))
        })?;
        match self.why_nothing_was_printed(seen) {
            Some(message) if outcome.is_ok() => Err(Error::NotFound { message }),
            _ => Ok(outcome),
        }
    }

    /// Gives the report, unless the object has nothing that was asked for.
    fn visit(
        &self,
        input: &Path,
        object: &Object,
        seen: &mut Seen,
        print: impl FnOnce(&Chosen),
    ) -> Option<Report> {
        let mut subject = object.subject.clone();
        subject.target = subject.target.or_else(|| object.code_object()?.target());
        seen.targets.push(subject.target);
        // What has no target may be too damaged to tell.
        let is_unreadable = object.entry.kind() == ObjectKind::CodeObject && subject.target.is_none();
        if self.target.is_some_and(|device| !subject.runs_on(device)) && !is_unreadable {
            return None;
        }
        seen.has_code_for_target = true;

        let set = object.code_object().and_then(|code| Some((code, code.contents.instruction_set()?)));
        let mut functions = set.map(|(code, set)| functions(code, set)).unwrap_or_default();
        let module =
            (subject.kind == Some(ObjectKind::Brig)).then(|| crate::brig::Module::parse(object.bytes()));
        let module = module.and_then(Result::ok);
        let mut is_wanted = |name: Name| {
            let is_wanted = self.kernel.as_ref().is_none_or(|pattern| pattern.matches_name(name));
            if !is_wanted && seen.names.len() < NAMES_SUGGESTED {
                seen.names.insert(name.demangled());
            }
            is_wanted
        };
        let brig_kernels: Vec<_> = (module.iter().flat_map(|module| module.kernels()))
            .map(|kernel| (kernel.name().prefix(crate::base::limits::NAME_BYTES), kernel))
            .filter(|(name, _)| is_wanted(*name))
            .map(|(name, kernel)| brig::kernel_info(name.to_string_lossy().into(), &kernel, true))
            .collect();
        let heads = functions.iter().flat_map(|function| &function.heads);
        let wanted: HashSet<_> = heads.map(|head| head.name).filter(|name| is_wanted(*name)).collect();
        let is_read = module.is_some() || (set.is_some() && !object.may_hide_kernels());
        if self.kernel.is_some() && is_read && wanted.is_empty() && brig_kernels.is_empty() {
            return None;
        }

        let mut report = object.check(&self.verifier);
        if set.is_none() && module.is_none() {
            report.not_checked.push(seen.obstacle.insert(obstacle(&subject)).clone());
        }
        let has_wanted = |function: &Function| function.heads.iter().any(|head| wanted.contains(&head.name));
        if self.kernel.is_some() && set.is_some() {
            let heads = functions.iter().filter(|function| has_wanted(function)).flat_map(|it| &it.heads);
            let kernels: HashSet<_> =
                heads.filter_map(|head| Finding::kept_name(head.kernel?.name())).collect();
            report.retain(|finding| finding.kernel().is_none_or(|kernel| kernels.contains(kernel)));
            report.subject.kernels = kernels.len();
        }
        let source = subject.take_source(input);
        let mut chosen =
            Chosen { source: &source, subject, functions: Vec::new(), brig_kernels, marks: marks(&report) };
        functions.retain(|it| self.kernel.is_none() || has_wanted(it) || !chosen.marks_in(it).is_empty());
        chosen.functions = functions;
        if !(chosen.functions.is_empty() && chosen.brig_kernels.is_empty()) {
            seen.has_printed = true;
            print(&chosen);
        }
        Some(report)
    }

    fn why_nothing_was_printed(&self, seen: Seen) -> Option<String> {
        Some(match (self.target, &self.kernel, seen.obstacle) {
            _ if seen.has_printed => return None,
            (Some(device), ..) if !seen.has_code_for_target => no_code_for(device, seen.targets.into_iter()),
            (_, _, Some(obstacle)) if seen.names.is_empty() => {
                format!("nothing to disassemble, only {obstacle}")
            }
            (_, Some(pattern), _) => no_kernel_matches(pattern, seen.names.iter()),
            _ => "nothing to disassemble: the input holds no instructions".into(),
        })
    }
}

/// Why an object has no listing, as a phrase for what was not checked.
fn obstacle(object: &Subject) -> String {
    let what = match (object.kind, object.target, object.version) {
        (Some(ObjectKind::Spirv), ..) => "SPIR-V, which `spirv-dis` prints".into(),
        (Some(ObjectKind::Bitcode), ..) => "bitcode, which `llvm-dis` prints".into(),
        (_, Some(target), Some(version)) => {
            format!("{target} in code object version {version}, which are not known")
        }
        _ => "an object whose header does not tell how to decode them".into(),
    };
    format!("instructions of {what}")
}

fn marks(report: &Report) -> Vec<Mark<'_>> {
    let mut marks = Vec::new();
    for finding in report.findings() {
        let placed = finding.sites().iter().enumerate().filter(|(_, site)| site.address().is_some());
        marks.extend(
            placed.filter_map(|(site, it)| Some(Mark { at: it.offset()? as usize / 4, finding, site })),
        );
    }
    marks.sort_by_key(|mark| mark.at);
    marks
}
