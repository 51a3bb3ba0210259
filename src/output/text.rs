//! Findings as a compiler prints them, each cause once and capped, and the summary after them.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use anstyle::Style;
use indexmap::IndexSet;

use super::findings::Findings;
use crate::base::group::grouped;
use crate::base::text::{counted, escaped, escaped_place, with_commas};
use crate::report::{Cause, Occurrence, Report, Sources};
use crate::target::distinct_names;

const OTHER_PLACES_SHOWN: usize = 5;
const FILES_SHOWN: usize = 50;
const REASONS_WIDTH: usize = 100;
const TARGETS_SHOWN: usize = 32;

/// How much is printed of each rule, and of what was not checked.
#[derive(Clone, Copy)]
pub(super) struct Length {
    findings: usize,
    /// The files of the other findings, and those that were not opened.
    files: usize,
    /// Whether each topic that was not checked gets only one line, and the code's targets none.
    is_brief: bool,
}

impl Length {
    pub(super) const USUAL: Self = Self { findings: 10, files: FILES_SHOWN, is_brief: false };
    /// The table names each package that is affected.
    pub(super) const BEFORE_A_TABLE: Self = Self { findings: 3, files: 5, is_brief: true };
}

impl Findings<'_> {
    pub(super) fn write_findings(&self, output: &mut dyn Write) -> io::Result<()> {
        self.write_findings_at(output, Length::USUAL)
    }

    pub(super) fn write_findings_at(&self, output: &mut dyn Write, length: Length) -> io::Result<()> {
        // For each rule and severity, how many causes there were, and the files of those that are not shown.
        let mut seen = BTreeMap::<_, (usize, Vec<String>)>::new();
        let sources = Sources::default();
        for cause in &self.causes {
            let Occurrence { source, report, finding } = cause.first;
            let (count, files) = seen.entry((finding.rule().name(), finding.severity())).or_default();
            *count += 1;
            if self.options.shows_all || *count <= length.findings {
                let mut diagnostic = report.diagnostic(finding).in_file(source.to_string_lossy());
                (diagnostic.also, diagnostic.palette) = (other_places(cause), self.options.palette());
                writeln!(output, "{}\n", diagnostic.quoting(&sources))?;
            } else {
                files.push(file_of(source, report));
            }
        }
        for ((rule, _), (_, files)) in seen.into_iter().filter(|(_, (_, files))| !files.is_empty()) {
            let (count, files) = (with_commas(files.len() as u64), in_places(files, length.files));
            writeln!(output, "{count} more of {rule} not shown (--show-all prints every finding){files}")?;
        }
        Ok(())
    }

    /// What was not checked, the targets, and the verdict.
    pub(super) fn write_summary(&self, output: &mut dyn Write) -> io::Result<()> {
        self.write_summary_at(output, Length::USUAL)
    }

    pub(super) fn write_summary_at(&self, output: &mut dyn Write, length: Length) -> io::Result<()> {
        let (objects, files) = (self.outcome.objects().count(), self.outcome.file_count());
        // A file with no device code has had its one sentence.
        if objects == 0 && files == 1 && !self.outcome.is_ok() {
            return self.write_gate(output);
        }
        self.write_not_checked_at(output, length)?;
        if super::Document::is_inconclusive(self.outcome) {
            return self.write_inconclusive(output, "all the code is for other devices");
        }
        let targets = self.outcome.objects().map(|(_, report)| report.target());
        let targets = distinct_names(targets.filter(Option::is_some));
        if !targets.is_empty() && (!length.is_brief || self.options.shows_all) {
            let (shown, rest) = targets.split_at(targets.len().min(TARGETS_SHOWN));
            writeln!(output, "targets: {}{}", shown.join(", "), if rest.is_empty() { "" } else { ", …" })?;
        }
        let kernels = counted(self.outcome.kernel_count(), "kernel");
        self.write_verdict(
            output,
            &format!("{}, {kernels} in {}", counted(objects, "object"), counted(files, "file")),
        )
    }

    pub(super) fn write_not_checked(&self, output: &mut dyn Write) -> io::Result<()> {
        self.write_not_checked_at(output, Length::USUAL)
    }

    fn write_not_checked_at(&self, output: &mut dyn Write, length: Length) -> io::Result<()> {
        let mut counts = BTreeMap::<&str, usize>::new();
        let opened = self.outcome.reports().filter(|(_, report)| report.not_opened().is_none());
        for what in opened.flat_map(|(_, report)| report.not_checked()) {
            *counts.entry(what).or_default() += 1;
        }
        let objects = self.outcome.objects().count();
        let by_topic =
            counts.into_iter().map(|it| (it.0.split_once(": ").map_or(it.0, |(topic, _)| topic), it));
        for (topic, reasons) in grouped(by_topic) {
            if length.is_brief && !self.options.shows_all && reasons.len() > 1 {
                writeln!(output, "not checked: {}", in_one_line(topic, &reasons))?;
                continue;
            }
            let (shown, rest) = reasons.split_at(self.options.shown(reasons.len(), length.findings));
            for &(what, count) in shown {
                let share =
                    if count == objects { String::new() } else { format!(" ({})", counted(count, "place")) };
                writeln!(output, "not checked: {what}{share}")?;
            }
            if !rest.is_empty() {
                let places = counted(rest.iter().map(|(_, count)| count).sum(), "more place");
                writeln!(output, "not checked: {topic}, in {places}; --show-all names each")?;
            }
        }
        self.write_not_opened(output, length)
    }

    /// The files that were not opened, and what the settings have left out.
    pub(super) fn write_not_opened(&self, output: &mut dyn Write, length: Length) -> io::Result<()> {
        let files: IndexSet<_> =
            self.outcome.not_opened().map(|(source, report, _)| file_of(source, report)).collect();
        let named = self.options.shown(files.len(), length.files);
        files
            .iter()
            .take(named)
            .try_for_each(|file| writeln!(output, "not checked: some or all of {file}"))?;
        if named < files.len() {
            let others = counted(files.len() - named, "other file");
            writeln!(output, "not checked: some or all of {others}; --show-all names each")?;
        }
        self.write_gate(output)
    }

    pub(super) fn write_verdict(&self, output: &mut dyn Write, subject: &str) -> io::Result<()> {
        let palette = self.options.palette();
        let (word, color) =
            if self.outcome.is_ok() { ("ok", palette.good) } else { ("failed", palette.error) };
        self.write_last_line(output, word, color, subject)
    }

    /// For a check that found no error, but did not get far enough to say more.
    pub(super) fn write_inconclusive(&self, output: &mut dyn Write, subject: &str) -> io::Result<()> {
        self.write_last_line(output, "inconclusive", self.options.palette().warning, subject)
    }

    fn write_last_line(
        &self,
        output: &mut dyn Write,
        word: &str,
        color: Style,
        subject: &str,
    ) -> io::Result<()> {
        let (errors, warnings) = (counted(self.errors, "error"), counted(self.warnings, "warning"));
        writeln!(output, "{color}{word}{color:#}: {subject}; {errors}, {warnings}")
    }
}

/// As many of a topic's reasons as fit, each with its count of places.
fn in_one_line(topic: &str, reasons: &[(&str, usize)]) -> String {
    let mut line = String::new();
    for (index, (what, count)) in reasons.iter().enumerate() {
        let reason = if index == 0 { what } else { what.trim_start_matches(topic).trim_start_matches(": ") };
        if index > 0 && line.len() + reason.len() > REASONS_WIDTH {
            let places = counted(reasons[index..].iter().map(|(_, count)| count).sum(), "more place");
            return format!("{line}; --show-all names {places}");
        }
        line += &format!("{}{reason} ({})", if index == 0 { "" } else { "; " }, counted(*count, "place"));
    }
    line
}

/// Each other place is told by the first thing that sets it apart.
fn other_places(cause: &Cause<&Path>) -> Option<String> {
    let Occurrence { source, report, finding } = cause.first;
    let place = |other: &Occurrence<&Path>| match (other.finding.kernel(), other.report.target()) {
        _ if (other.source, other.report.subject.library()) != (source, report.subject.library()) => {
            Some(file_of(other.source, other.report))
        }
        (Some(kernel), _) if Some(kernel) != finding.kernel() => {
            let start = &kernel[..kernel.floor_char_boundary(60)];
            Some(format!("`{}{}`", escaped(start), if start.len() < kernel.len() { "…" } else { "" }))
        }
        (_, target) => target.filter(|_| target != report.target()).map(|target| target.to_string()),
    };
    let places = || in_places(cause.others.iter().filter_map(place), OTHER_PLACES_SHOWN);
    (cause.count > 1).then(|| counted(cause.count - 1, "more time") + &places())
}

fn file_of(source: &Path, report: &Report) -> String {
    escaped_place(source, report.subject.library())
}

/// The end of a sentence that says where: the first few different places, each on a line if they are long.
fn in_places(places: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut places = Vec::from_iter(IndexSet::<_>::from_iter(places));
    let others = places.len().saturating_sub(most);
    places.truncate(most);
    places.extend((others > 0).then(|| format!("and {}", counted(others, "other"))));
    match places.join(", ") {
        line if line.is_empty() => line,
        line if line.len() <= 80 => format!(", in {line}"),
        _ => format!(", in\n        {}", places.join("\n        ")),
    }
}
