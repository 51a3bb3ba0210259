//! Findings as a compiler prints them, each cause once and capped, then a short summary.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use hsa_loader::Report;
use hsa_loader::internal::*;

use super::style::{self, GUIDE, STRONG};
use super::{counted, with_commas};
use crate::escape::{shown, shown_path};
use crate::outcome::{Outcome, Verdict};
use crate::target_names::distinct_names;

const SHOWN_PER_RULE: usize = 10;
const OTHER_PLACES_SHOWN: usize = 5;
const FILES_SHOWN: usize = 50;
const TARGETS_SHOWN: usize = 32;

pub fn findings(output: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    // For each rule and severity, how many causes there were, and the files of those that are not shown.
    let mut seen = BTreeMap::<_, (usize, Vec<String>)>::new();
    for cause in outcome.causes() {
        let Occurrence { source, report, finding } = cause.first;
        let (count, files) = seen.entry((finding.rule().name(), finding.severity())).or_default();
        *count += 1;
        if outcome.shows_all || *count <= SHOWN_PER_RULE {
            write_cause(output, &cause)?;
        } else {
            files.push(file_of(source, report));
        }
    }
    for ((rule, _), (_, files)) in seen.into_iter().filter(|(_, (_, files))| !files.is_empty()) {
        let (count, files) = (with_commas(files.len() as u64), in_places(files, FILES_SHOWN));
        writeln!(output, "{count} more of {rule} not shown (--show-all prints every finding){files}")?;
    }
    Ok(())
}

fn write_cause(output: &mut dyn Write, cause: &Cause<&Path>) -> io::Result<()> {
    let Occurrence { source, report, finding } = cause.first;
    let (severity, colour) = (finding.severity(), style::of(finding.severity()));
    writeln!(
        output,
        "{colour}{severity}[{}]{colour:#}{STRONG}: {}{STRONG:#}",
        finding.rule(),
        finding.message()
    )?;
    let steps = [shown_path(source), report.locate(finding)].into_iter().filter(|step| !step.is_empty());
    writeln!(output, "  {GUIDE}-->{GUIDE:#} {}", steps.collect::<Vec<_>>().join(" › "))?;
    if cause.count > 1 {
        // Each other place is told by the first thing that sets it apart.
        let place = |other: &Occurrence<&Path>| match (other.finding.kernel(), other.report.target()) {
            _ if (other.source, other.report.file_steps()) != (source, report.file_steps()) => {
                Some(file_of(other.source, other.report))
            }
            (Some(kernel), _) if Some(kernel) != finding.kernel() => Some(format!("`{}`", shortened(kernel))),
            (_, target) => target.filter(|_| target != report.target()).map(|target| target.to_string()),
        };
        let places = in_places(cause.others.iter().filter_map(place), OTHER_PLACES_SHOWN);
        writeln!(output, "  {GUIDE}also:{GUIDE:#} {}{places}", counted(cause.count - 1, "more time"))?;
    }
    writeln!(output, "  {GUIDE}help:{GUIDE:#} {}\n", finding.help())
}

fn shortened(kernel: &str) -> String {
    let start = &kernel[..kernel.floor_char_boundary(60)];
    shown(start) + if start.len() < kernel.len() { "…" } else { "" }
}

fn file_of(source: &Path, report: &Report) -> String {
    let steps = report.file_steps().iter().map(|step| shown(step));
    [shown_path(source)].into_iter().chain(steps).collect::<Vec<_>>().join(" › ")
}

fn distinct(names: impl IntoIterator<Item = String>) -> Vec<String> {
    grouped(names.into_iter().map(|name| (name, ()))).into_iter().map(|(name, _)| name).collect()
}

/// The end of a sentence that says where: the first few different places, each on a line if they are long.
fn in_places(places: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut places = distinct(places);
    let others = places.len().saturating_sub(most);
    places.truncate(most);
    places.extend((others > 0).then(|| format!("and {}", counted(others, "other"))));
    match places.join(", ") {
        line if line.is_empty() => line,
        line if line.len() <= 80 => format!(", in {line}"),
        _ => format!(", in\n        {}", places.join("\n        ")),
    }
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
    let opened = outcome.reports().filter(|(_, report)| report.not_opened().is_none());
    for what in opened.flat_map(|(_, report)| report.not_checked()) {
        *counts.entry(what).or_default() += 1;
    }
    let objects = outcome.objects().count();
    counts.into_iter().try_for_each(|(what, count)| {
        let share = if count == objects { String::new() } else { format!(" ({})", counted(count, "place")) };
        writeln!(output, "not checked: {what}{share}")
    })?;
    let files = distinct(outcome.not_opened().map(|(source, report, _)| file_of(source, report)));
    let (named, rest) =
        files.split_at(if outcome.shows_all { files.len() } else { files.len().min(FILES_SHOWN) });
    named.iter().try_for_each(|file| writeln!(output, "not checked: some or all of {file}"))?;
    match rest.len() {
        0 => Ok(()),
        more => writeln!(
            output,
            "not checked: some or all of {}; --show-all names each",
            counted(more, "other file")
        ),
    }
}

pub fn verdict(output: &mut dyn Write, outcome: &Outcome, subject: &str) -> io::Result<()> {
    let (word, colour) =
        if outcome.verdict() == Verdict::Passed { ("ok", style::GOOD) } else { ("failed", style::ERROR) };
    let (errors, warnings) = outcome.counts();
    let (errors, warnings) = (counted(errors, "error"), counted(warnings, "warning"));
    writeln!(output, "{colour}{word}{colour:#}: {subject}; {errors}, {warnings}")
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
