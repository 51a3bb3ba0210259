//! Changes grouped by kind, with regressions first and the largest of each kind at its top.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use super::Gaps;
use super::compare::{Change, Comparison, Kind, layout};
use crate::escape::shown;
use crate::outcome::Verdict;
use crate::output::names::short_name;
use crate::output::style::{ERROR, GOOD, STRONG};
use crate::output::{counted, text, with_commas};
use crate::profile::Resource;
use crate::target_names::target_name;

const SHOWN_PER_GROUP: usize = 10;
const NAME_WIDTH: usize = 80;

pub fn write(
    output: &mut dyn Write,
    comparison: &Comparison,
    gaps: &Gaps,
    verdict: Verdict,
    show_all: bool,
) -> io::Result<()> {
    text::findings(output, &gaps.outcome)?;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for change in &comparison.changes {
        groups.entry((Reverse(change.is_regression()), change.kind)).or_default().push(change);
    }
    for ((Reverse(regression), kind), mut changes) in groups {
        changes.sort_by_key(|change| Reverse(change.amounts().map(|(old, new)| old.abs_diff(new))));
        let (word, colour) = if regression { ("regression", ERROR) } else { ("change", GOOD) };
        writeln!(
            output,
            "{colour}{word}{colour:#}{STRONG}: {}{STRONG:#}",
            heading(kind, regression, changes.len())
        )?;
        let shown = if show_all { changes.len() } else { changes.len().min(SHOWN_PER_GROUP) };
        changes[..shown].iter().try_for_each(|change| writeln!(output, "  {}", describe(change)))?;
        if shown < changes.len() {
            let hidden = with_commas((changes.len() - shown) as u64);
            writeln!(output, "  and {hidden} more; --show-all prints every change")?;
        }
        writeln!(output)?;
    }
    if gaps.passed_over > 0 {
        writeln!(output, "not compared: {} with no machine code", counted(gaps.passed_over, "object"))?;
    }
    text::not_checked(output, &gaps.outcome)?;
    let regressions = comparison.regressions();
    if verdict == Verdict::Failed {
        write!(output, "{ERROR}failed{ERROR:#}: ")?;
    }
    let others = counted(comparison.changes.len() - regressions, "other change");
    let changes = match comparison.changes.len() {
        0 => "no changes".into(),
        _ => format!("{}, {others}", counted(regressions, "regression")),
    };
    let scope = if gaps.outcome.not_opened().next().is_some() { " in what was opened" } else { "" };
    writeln!(output, "{} in both builds; {changes}{scope}", counted(comparison.matched, "kernel"))
}

fn heading(kind: Kind, regression: bool, count: usize) -> String {
    let (targets, kernels) = (counted(count, "target"), counted(count, "kernel"));
    match kind {
        Kind::TargetLost => format!("{targets} lost"),
        Kind::TargetAdded => format!("{targets} added"),
        Kind::KernelLost => format!("{kernels} lost"),
        Kind::KernelAdded => format!("{kernels} added"),
        Kind::Arguments => format!("argument layout changed in {kernels}"),
        Kind::Resource(resource) => {
            let rose = regression != (resource == Resource::Occupancy);
            format!("{} {} in {kernels}", resource.names().1, if rose { "rose" } else { "fell" })
        }
    }
}

fn describe(change: &Change) -> String {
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
fn place(change: &Change) -> String {
    let file = match change.files.map(|name| name.filter(|name| !name.is_empty()).map(shown)) {
        [Some(old), Some(new)] if old != new => format!(", in {old} → {new}"),
        [old, new] => new.or(old).map(|name| format!(", in {name}")).unwrap_or_default(),
    };
    if change.namesakes == 1 {
        return file;
    }
    let step = change.new.or(change.old).and_then(|placed| placed.within.last());
    let step = step.map(|step| format!(", in {}", shown(step))).unwrap_or_default();
    format!("{file} (one of {} of this name{step})", with_commas(change.namesakes as u64))
}

fn first_changed_argument(change: &Change) -> Option<String> {
    let (old, new) = (layout(change.old?.kernel)?, layout(change.new?.kernel)?);
    let index = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let [old, new] = [old, new].map(|layout| match layout.get(index) {
        Some((offset, size, kind)) => format!("{kind} of {} at {offset}", counted(*size as usize, "byte")),
        None => "absent".into(),
    });
    Some(format!(": argument {index}: {old} → {new}"))
}
