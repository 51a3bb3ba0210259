//! Findings as a compiler prints them, grouped and capped, then a short summary.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;

use hsa_loader::{Finding, Report, Rule};

use super::style::{self, GUIDE, STRONG};
use super::{counted, with_commas};
use crate::escape::shown_path;
use crate::outcome::{Outcome, Verdict};
use crate::target_names::distinct_names;

const SHOWN_PER_RULE: usize = 10;
const TARGETS_SHOWN: usize = 32;

/// A finding, with the count of those that differ from it only in which object of the file they are in.
struct Group<'a> {
    source: &'a Path,
    report: &'a Report,
    finding: &'a Finding,
    repeats: usize,
}

#[derive(Default)]
struct Grouped<'a> {
    groups: Vec<Group<'a>>,
    /// For each rule, the groups that are shown and the findings that are not.
    counts: BTreeMap<&'static str, (usize, usize)>,
}

fn group(outcome: &Outcome, show_all: bool) -> Grouped<'_> {
    let mut grouped = Grouped::default();
    let mut index_of: HashMap<(&Path, Rule, &str, Option<&str>), usize> = HashMap::new();
    for (source, report) in outcome.reports() {
        for finding in report.findings() {
            let key = (source.as_path(), finding.rule(), finding.message(), finding.kernel());
            let (shown, hidden) = grouped.counts.entry(finding.rule().name()).or_default();
            match index_of.get(&key) {
                Some(&index) if !show_all => grouped.groups[index].repeats += 1,
                None if !show_all && *shown == SHOWN_PER_RULE => *hidden += 1,
                _ => {
                    *shown += 1;
                    index_of.insert(key, grouped.groups.len());
                    grouped.groups.push(Group { source, report, finding, repeats: 0 });
                }
            }
        }
    }
    grouped
}

pub fn findings(output: &mut dyn Write, outcome: &Outcome, show_all: bool) -> io::Result<()> {
    let Grouped { groups, counts } = group(outcome, show_all);
    for Group { source, report, finding, repeats } in groups {
        let (severity, colour) = (finding.severity(), style::of(finding.severity()));
        writeln!(
            output,
            "{colour}{severity}[{}]{colour:#}{STRONG}: {}{STRONG:#}",
            finding.rule(),
            finding.message()
        )?;
        let steps = [shown_path(source), report.locate(finding)].into_iter().filter(|step| !step.is_empty());
        writeln!(output, "  {GUIDE}-->{GUIDE:#} {}", steps.collect::<Vec<_>>().join(" › "))?;
        if repeats > 0 {
            writeln!(output, "  {GUIDE}also:{GUIDE:#} {} in this file", counted(repeats, "more time"))?;
        }
        writeln!(output, "  {GUIDE}help:{GUIDE:#} {}\n", finding.help())?;
    }
    for (rule, (_, hidden)) in counts.into_iter().filter(|(_, (_, hidden))| *hidden > 0) {
        writeln!(
            output,
            "{} more of {rule} not shown; --show-all prints every finding",
            with_commas(hidden as u64)
        )?;
    }
    Ok(())
}

pub fn summary(output: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    let objects = outcome.objects().count();
    // A file with no device code has had its one sentence.
    if objects == 0 && outcome.files.len() == 1 && outcome.verdict() == Verdict::Failed {
        return Ok(());
    }
    not_checked(output, outcome)?;
    write_targets(output, outcome)?;
    let kernels = counted(outcome.total(Report::kernel_count), "kernel");
    verdict(
        output,
        outcome,
        &format!("{}, {kernels} in {}", counted(objects, "object"), counted(outcome.files.len(), "file")),
    )
}

pub fn not_checked(output: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for what in outcome.reports().flat_map(|(_, report)| report.not_checked()) {
        *counts.entry(what).or_default() += 1;
    }
    let objects = outcome.objects().count();
    counts.into_iter().try_for_each(|(what, count)| {
        let share = if count == objects { String::new() } else { format!(" ({})", counted(count, "place")) };
        writeln!(output, "not checked: {what}{share}")
    })
}

pub fn verdict(output: &mut dyn Write, outcome: &Outcome, subject: &str) -> io::Result<()> {
    let (word, colour) =
        if outcome.verdict() == Verdict::Passed { ("ok", style::GOOD) } else { ("failed", style::ERROR) };
    let errors = counted(outcome.total(Report::error_count), "error");
    writeln!(
        output,
        "{colour}{word}{colour:#}: {subject}; {errors}, {}",
        counted(outcome.total(Report::warning_count), "warning")
    )
}

fn write_targets(output: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    let targets =
        distinct_names(outcome.objects().map(|(_, report)| report.target()).filter(Option::is_some));
    if targets.is_empty() {
        return Ok(());
    }
    let shown = &targets[..targets.len().min(TARGETS_SHOWN)];
    writeln!(output, "targets: {}{}", shown.join(", "), if targets.len() > shown.len() { ", …" } else { "" })
}
