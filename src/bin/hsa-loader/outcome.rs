//! What a command found, apart from how it is printed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use hsa_loader::internal::*;
use hsa_loader::{Report, Rule, Severity};

use crate::failure::Failure;
use crate::walk::Visited;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
}

impl From<Verdict> for ExitCode {
    fn from(verdict: Verdict) -> Self {
        Self::from(u8::from(verdict == Verdict::Failed))
    }
}

/// The reports on one file.
pub struct Checked {
    pub source: PathBuf,
    pub reports: Vec<Report>,
}

#[derive(Default)]
pub struct Outcome {
    pub files: Vec<Checked>,
    /// Whether each finding stands alone, and none is left out.
    pub shows_all: bool,
}

impl Outcome {
    pub fn of_file(source: PathBuf, reports: Vec<Report>) -> Self {
        Self { files: vec![Checked { source, reports }], shows_all: false }
    }

    /// The reports on one scan of a file or a directory.
    pub fn of_scan(root: &Path, reports: Vec<Report>) -> Self {
        if !root.is_dir() {
            return Self::of_file(root.into(), reports);
        }
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for (name, report) in reports.into_iter().map(Report::split_off_file) {
            files.entry(name.map_or(root.into(), |name| root.join(name))).or_default().push(report);
        }
        Self {
            files: files.into_iter().map(|(source, reports)| Checked { source, reports }).collect(),
            shows_all: false,
        }
    }

    /// What was made of the entries, apart from the reports on containers.
    pub fn separate<T>(visited: Vec<Visited<T>>) -> (Vec<T>, Self) {
        let (mut entries, mut outcome) = (Vec::new(), Self::default());
        for Visited { source, results } in visited {
            let reports = results
                .into_iter()
                .filter_map(|result| result.map(|entry| entries.push(entry)).err())
                .collect();
            outcome.files.push(Checked { source, reports });
        }
        (entries, outcome)
    }

    pub fn reports(&self) -> impl Iterator<Item = (&PathBuf, &Report)> {
        self.files.iter().flat_map(|file| file.reports.iter().map(move |report| (&file.source, report)))
    }

    /// The reports on objects, without those on containers.
    pub fn objects(&self) -> impl Iterator<Item = (&PathBuf, &Report)> {
        self.reports().filter(|(_, report)| report.kind().is_some())
    }

    pub fn total(&self, count: fn(&Report) -> usize) -> usize {
        self.reports().map(|(_, report)| count(report)).sum()
    }

    #[must_use]
    pub fn showing_all(self, shows_all: bool) -> Self {
        Self { shows_all, ..self }
    }

    /// The findings as they are printed and counted.
    pub fn causes(&self) -> Vec<Cause<'_, &Path>> {
        causes(self.reports().map(|(source, report)| (source.as_path(), report)), !self.shows_all)
    }

    /// The numbers of errors and of warnings among them.
    pub fn counts(&self) -> (usize, usize) {
        let causes = self.causes();
        let errors = causes.iter().filter(|cause| cause.first.finding.severity() == Severity::Error).count();
        (errors, causes.len() - errors)
    }

    /// What might hold device code and was not opened, with the reason.
    pub fn not_opened(&self) -> impl Iterator<Item = (&PathBuf, &Report, &str)> {
        self.reports().filter_map(|(source, report)| Some((source, report, report.not_opened()?)))
    }

    /// How the command ends once all is printed. A file that could not be read ends it as a named one does.
    pub fn conclusion(&self) -> Result<Verdict, Failure> {
        let mut findings = self.reports().flat_map(|(_, report)| report.findings());
        match findings.find(|it| it.rule() == Rule::FILE_UNREADABLE && it.severity() == Severity::Error) {
            Some(unreadable) => Err(Failure(unreadable.message().into())),
            None => Ok(self.verdict()),
        }
    }

    pub fn verdict(&self) -> Verdict {
        if self.total(Report::error_count) == 0 { Verdict::Passed } else { Verdict::Failed }
    }
}
