//! What `diff` prints. `docs/inspecting.md` lists the keys.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::findings::Findings;
use super::json::{Lazily, Problems, write_json_lines};
use super::{Document, Options};
use crate::base::text::{as_text_or_null, counted, escaped, short_name, with_commas};
use crate::inspect::{ArgumentInfo, Diff, Difference, DifferenceKind as Kind, KernelInfo, Resource, layout};
use crate::target::{Target, target_name};

const SHOWN_PER_GROUP: usize = 10;
const NAME_WIDTH: usize = 80;

#[derive(Serialize)]
struct DiffRecord<'a, C> {
    summary: Summary,
    changes: C,
    passed_over: usize,
    #[serde(flatten)]
    problems: Problems<'a>,
}

#[derive(Serialize)]
struct Summary {
    matched: usize,
    changes: usize,
    regressions: usize,
}

#[derive(Serialize)]
struct DifferenceRecord<'a> {
    kind: &'static str,
    regression: bool,
    within_threshold: bool,
    #[serde(serialize_with = "as_text_or_null")]
    target: Option<Target>,
    name: Option<&'a str>,
    demangled: Option<String>,
    kernels: usize,
    resource: Option<Resource>,
    old: Option<Side<'a>>,
    new: Option<Side<'a>>,
    old_file: Option<&'a str>,
    new_file: Option<&'a str>,
    within: Option<&'a [String]>,
    namesakes: usize,
}

/// What one build has of the thing that changed.
#[derive(Serialize)]
#[serde(untagged)]
enum Side<'a> {
    Amount(u32),
    Arguments(Vec<&'a ArgumentInfo>),
}

impl<'a> DifferenceRecord<'a> {
    fn of(change: &'a Difference) -> Self {
        let (kind, resource) = match change.kind {
            Kind::TargetLost => ("target-lost", None),
            Kind::TargetAdded => ("target-added", None),
            Kind::KernelLost => ("kernel-lost", None),
            Kind::KernelAdded => ("kernel-added", None),
            Kind::Arguments => ("arguments", None),
            Kind::Resource(resource) => ("resource", Some(resource)),
        };
        let side = |kernel: Option<&'a KernelInfo>| match change.kind {
            Kind::Resource(resource) => kernel?.get(resource).map(Side::Amount),
            Kind::Arguments => Some(Side::Arguments(kernel?.explicit_arguments().collect())),
            _ => None,
        };
        Self {
            kind,
            regression: change.is_regression(),
            within_threshold: change.within_threshold,
            target: change.target,
            name: change.kernel().map(|kernel| &*kernel.name),
            demangled: change.kernel().map(KernelInfo::demangled),
            kernels: change.kernels,
            resource,
            old: side(change.old.as_deref()),
            new: side(change.new.as_deref()),
            old_file: change.old_file.as_deref(),
            new_file: change.new_file.as_deref(),
            within: change.within.as_deref(),
            namesakes: change.namesakes,
        }
    }
}

impl Document for Diff {
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let findings = Findings::of(self.outcome(), options);
        findings.write_findings(output)?;
        if self.lacks_a_build {
            return findings.write_gate(output);
        }
        write_groups(output, self.differences(), options)?;
        if self.passed_over > 0 {
            writeln!(output, "not compared: {} with no machine code", counted(self.passed_over, "object"))?;
        }
        findings.write_not_checked(output)?;
        if !self.is_ok() {
            let color = options.palette().error;
            write!(output, "{color}failed{color:#}: ")?;
        }
        let changes = match (self.differences().len(), self.regressions()) {
            (0, _) => "no changes".into(),
            (all, worse) => {
                format!("{}, {}", counted(worse, "regression"), counted(all - worse, "other change"))
            }
        };
        let scope = if self.outcome().not_opened().next().is_some() { " in what was opened" } else { "" };
        writeln!(output, "{} in both builds; {changes}{scope}", counted(self.matched, "kernel"))
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let record = DiffRecord {
            summary: Summary {
                matched: self.matched,
                changes: self.differences().len(),
                regressions: self.regressions(),
            },
            changes: Lazily(|| self.differences().iter().map(DifferenceRecord::of)),
            passed_over: self.passed_over,
            problems: Problems::of(&Findings::of(self.outcome(), options)),
        };
        write_json_lines(output, &record)
    }
}

/// Grouped by kind, with regressions first and the largest of each kind at its top.
fn write_groups(output: &mut dyn Write, changes: &[Difference], options: Options) -> io::Result<()> {
    let (mut groups, palette) = (BTreeMap::<_, Vec<_>>::new(), options.palette());
    for change in changes {
        groups
            .entry((Reverse((change.is_regression(), change.is_worse())), change.kind))
            .or_default()
            .push(change);
    }
    for ((Reverse((is_regression, is_worse)), kind), mut changes) in groups {
        changes.sort_by_key(|change| Reverse(change.amounts().map(|(old, new)| old.abs_diff(new))));
        let (word, color) = match (is_regression, is_worse) {
            (true, _) => ("regression", palette.error),
            (_, true) => ("within the threshold", palette.warning),
            _ => ("change", palette.good),
        };
        let (strong, heading) = (palette.strong, heading(kind, is_worse, changes.len()));
        writeln!(output, "{color}{word}{color:#}{strong}: {heading}{strong:#}")?;
        let (shown, hidden) = changes.split_at(options.shown(changes.len(), SHOWN_PER_GROUP));
        shown.iter().try_for_each(|change| writeln!(output, "  {}", describe(change)))?;
        if !hidden.is_empty() {
            writeln!(
                output,
                "  and {} more; --show-all prints every change",
                with_commas(hidden.len() as u64)
            )?;
        }
        writeln!(output)?;
    }
    Ok(())
}

fn heading(kind: Kind, is_worse: bool, count: usize) -> String {
    let (targets, kernels) = (counted(count, "target"), counted(count, "kernel"));
    match kind {
        Kind::TargetLost => format!("{targets} lost"),
        Kind::TargetAdded => format!("{targets} added"),
        Kind::KernelLost => format!("{kernels} lost"),
        Kind::KernelAdded => format!("{kernels} added"),
        Kind::Arguments => format!("argument layout changed in {kernels}"),
        Kind::Resource(resource) => {
            let rose = is_worse != (resource == Resource::Occupancy);
            format!("{} {} in {kernels}", resource.in_words(), if rose { "rose" } else { "fell" })
        }
    }
}

fn describe(change: &Difference) -> String {
    let target = target_name(change.target);
    let Some(kernel) = change.kernel() else {
        return format!("{target}, with {}{}", counted(change.kernels, "kernel"), place(change));
    };
    let detail = match change.amounts() {
        Some((old, new)) => format!(": {} → {}", with_commas(old.into()), with_commas(new.into())),
        None => first_changed_argument(change).unwrap_or_default(),
    };
    format!("{target}  {}{detail}{}", short_name(&kernel.demangled(), NAME_WIDTH), place(change))
}

/// The file, where a build has several, and which of several kernels of one name is meant.
fn place(change: &Difference) -> String {
    let file = match [&change.old_file, &change.new_file].map(|name| name.as_deref().map(escaped)) {
        [Some(old), Some(new)] if old != new => format!(", in {old} → {new}"),
        [old, new] => new.or(old).map(|name| format!(", in {name}")).unwrap_or_default(),
    };
    if change.namesakes == 1 {
        return file;
    }
    let step = change.within.as_ref().and_then(|within| within.last());
    let step = step.map(|step| format!(", in {}", escaped(step))).unwrap_or_default();
    format!("{file} (one of {} of this name{step})", with_commas(change.namesakes as u64))
}

fn first_changed_argument(change: &Difference) -> Option<String> {
    let (old, new) = (layout(change.old.as_ref()?)?, layout(change.new.as_ref()?)?);
    let index = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let [old, new] = [old, new].map(|layout| match layout.get(index) {
        Some((offset, size, kind)) => format!("{kind} of {} at {offset}", counted(*size as usize, "byte")),
        None => "absent".into(),
    });
    Some(format!(": argument {index}: {old} → {new}"))
}
