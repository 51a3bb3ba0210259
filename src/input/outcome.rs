//! The reports on some inputs, file by file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::LeftOut;
use crate::coverage::{Companion, Served};
use crate::report::{BaselineUse, Finding, Report};
use crate::rule::{Rule, Severity};
use crate::target::Target;
use crate::verify::Verifier;

/// All the reports on some [`Inputs`](super::Inputs), each with its file. [`output`](crate::output) prints it as the
/// command does.
///
/// ```
/// use hsa_loader::{Inputs, Verifier};
///
/// let outcome = Verifier::new().check_inputs(&Inputs::new().path("examples"))?;
/// for (file, report) in outcome.reports() {
///     for finding in report.findings() {
///         println!("{}: {finding}", file.display());
///     }
/// }
/// assert!(!outcome.is_ok()); // fill.hsaco has no metadata
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub(crate) inputs: HashSet<PathBuf>,
    /// What was looked for.
    pub(crate) verifier: Verifier,
    pub(crate) left_out: LeftOut,
    pub(crate) settings_file: Option<PathBuf>,
    pub(crate) baseline: Option<BaselineUse>,
    pub(crate) files: Vec<(PathBuf, Vec<Report>)>,
    /// The doctor's report, which is on no file.
    pub(crate) on_the_machine: Option<Report>,
    /// The files that the doctor has found not to load, or with a warning perhaps not.
    pub(crate) blocked: Vec<(PathBuf, Severity)>,
    /// The devices for which code was demanded.
    pub(crate) targets: Vec<Target>,
    /// Those of each input, with its name.
    pub(crate) companions: Vec<(PathBuf, Vec<Companion>)>,
    /// How each library and each folder of side files serves each of them, with the name of its input.
    pub(crate) served: Vec<(PathBuf, Served)>,
    /// How many of `files` are folders, on which there is a verdict.
    folders: usize,
}

impl Outcome {
    pub(super) fn for_targets(targets: Vec<Target>) -> Self {
        Self { targets, ..Self::default() }
    }

    /// Gives a name to the reports on one file or directory, such as those of [`Error::reports`](crate::Error::reports).
    pub fn of(input: impl AsRef<Path>, reports: impl IntoIterator<Item = Report>) -> Self {
        let mut outcome = Self::default();
        outcome.add_input(input.as_ref(), Vec::new(), reports);
        outcome.files.sort_by(|a, b| a.0.cmp(&b.0));
        outcome
    }

    /// `files` come first, and count even if no report is on them.
    pub(super) fn add_input(
        &mut self,
        input: &Path,
        files: Vec<PathBuf>,
        reports: impl IntoIterator<Item = Report>,
    ) {
        let mut files: IndexMap<_, _> = files.into_iter().map(|file| (file, Vec::new())).collect();
        for mut report in reports {
            let source = report.subject.take_source(input);
            self.folders += usize::from(report.subject.origin.is_folder && !files.contains_key(&source));
            files.entry(source).or_default().push(report);
        }
        self.files.extend(files);
        self.inputs.insert(input.into());
    }

    /// Whether no error was found. There may be warnings, and parts that were not checked or not opened.
    pub fn is_ok(&self) -> bool {
        self.reports().all(|(_, report)| report.is_ok())
    }

    /// Every report with its file, in the order of the inputs.
    pub fn reports(&self) -> impl Iterator<Item = (&Path, &Report)> {
        let on_files =
            self.files.iter().flat_map(|(file, reports)| reports.iter().map(move |it| (&**file, it)));
        self.on_the_machine.iter().map(|report| (Path::new(""), report)).chain(on_files)
    }

    /// Each file's input, its own path, and its reports.
    pub(crate) fn files_by_input(&self) -> impl Iterator<Item = (&Path, &Path, &[Report])> {
        self.files.iter().map(|(file, reports)| {
            let input = file.ancestors().filter(|path| self.inputs.contains(*path)).last();
            (input.unwrap_or(file), &**file, &reports[..])
        })
    }

    /// The reports on objects, without those on containers and on whole inputs.
    pub fn objects(&self) -> impl Iterator<Item = (&Path, &Report)> {
        self.reports().filter(|(_, report)| report.kind().is_some())
    }

    /// The first error that says that a file could not be read. The command then exits with 2, not with 1.
    pub fn unreadable(&self) -> Option<&Finding> {
        let mut findings = self.reports().flat_map(|(_, report)| report.findings());
        findings.find(|it| it.rule() == Rule::FILE_UNREADABLE && it.severity() == Severity::Error)
    }

    pub(crate) fn file_count(&self) -> usize {
        self.files.len() - self.folders
    }

    pub(crate) fn kernel_count(&self) -> usize {
        self.reports().map(|(_, report)| report.kernel_count()).sum()
    }

    /// What might hold device code and was not opened, with the reason.
    pub(crate) fn not_opened(&self) -> impl Iterator<Item = (&Path, &Report, &str)> {
        self.reports().filter_map(|(file, report)| Some((file, report, report.not_opened()?)))
    }

    /// For an outcome with no error: how many parts might yet lack code for the `targets`, since they were excluded,
    /// were not opened or name no target. `None` if even the rest might.
    pub(crate) fn parts_of_unknown_coverage(&self) -> Option<usize> {
        // A finding that the settings let pass may be that code is missing.
        let leaves_doubt = |report: &Report| {
            let has = |rule| report.findings().iter().chain(report.known()).any(|it| it.rule() == rule);
            match report.kind() {
                Some(_) => has(Rule::BUNDLE_LABEL_MISMATCH),
                None if report.subject.origin.is_host_file => false,
                None => report.not_opened().is_none() && !has(Rule::BUNDLE_HASH_MISMATCH),
            }
        };
        let judged = self.objects().filter(|(_, report)| report.subject.offload_arch().is_some()).count();
        let is_certain = judged > 0 && !self.reports().any(|(_, report)| leaves_doubt(report));
        is_certain
            .then(|| self.not_opened().count() + self.left_out.paths.len() + self.objects().count() - judged)
    }
}
