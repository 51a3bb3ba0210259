//! What `edit` and `fix` print.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use anstyle::Style;
use serde::Serialize;

use super::findings::Findings;
use super::json::OutcomeRecord;
use super::{Document, Options, write_json};
use crate::base::group::grouped;
use crate::base::text::{as_text, counted, escaped_path, with_commas};
use crate::edit::{Change, ChangeKind, Edited};
use crate::format::msgpack::Value;
use crate::input::Outcome;
use crate::report::Report;
use crate::target::target_name;

const CHANGES_SHOWN: usize = 40;
const LETTERS_SHOWN: usize = 80;

/// What came of an [`Editor`](crate::Editor)'s changes to a file.
#[derive(Clone, Debug)]
pub struct EditAttempt<'a> {
    output: &'a Path,
    changes: &'a [Change],
    was_up_to_date: bool,
    outcome: Outcome,
}

#[derive(Serialize)]
struct EditRecord<'a> {
    output: Option<Cow<'a, str>>,
    changes: Vec<ChangeRecord<'a>>,
    #[serde(flatten)]
    outcome: OutcomeRecord<'a>,
}

#[derive(Serialize)]
struct ChangeRecord<'a> {
    object: usize,
    #[serde(serialize_with = "as_text")]
    kind: ChangeKind,
    path: &'a str,
    kernel: Option<&'a str>,
    old: Option<&'a Value>,
    new: Option<&'a Value>,
}

impl<'a> EditAttempt<'a> {
    /// The result is in `output`, which was written unless it `was_up_to_date`.
    pub fn saved(edited: &'a Edited, output: &'a Path, was_up_to_date: bool) -> Self {
        Self {
            output,
            changes: edited.changes(),
            was_up_to_date,
            outcome: Outcome::of(output, edited.reports().to_vec()),
        }
    }

    /// The editor rejected its result from `input` with these reports, so nothing was written to `output`.
    pub fn rejected(reports: &[Report], input: &Path, output: &'a Path) -> Self {
        Self { output, changes: &[], was_up_to_date: false, outcome: Outcome::of(input, reports.to_vec()) }
    }

    /// The reports on the result.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }
}

impl Document for EditAttempt<'_> {
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let (findings, path) = (Findings::of(&self.outcome, options), escaped_path(self.output));
        findings.write_findings(output)?;
        if !self.outcome.is_ok() {
            return findings.write_verdict(output, &format!("nothing was written to {path}"));
        }
        write_changes(output, self.changes, &self.outcome, options)?;
        findings.write_not_checked(output)?;
        let count = counted(self.changes.len(), "change");
        let subject = match self.was_up_to_date {
            true => format!("{path} is up to date with {count}, and was left as it is"),
            false => format!("wrote {path} with {count}"),
        };
        findings.write_verdict(output, &subject)
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let changes = self.changes.iter().map(|change| ChangeRecord {
            object: change.object(),
            kind: change.kind(),
            path: change.path(),
            kernel: change.kernel(),
            old: change.old_value(),
            new: change.new_value(),
        });
        let record = EditRecord {
            output: self.outcome.is_ok().then(|| self.output.to_string_lossy()),
            changes: changes.collect(),
            outcome: OutcomeRecord::of(&Findings::of(&self.outcome, options)),
        };
        write_json(output, &record)
    }
}

/// A line for each change, and one for the same change in several objects.
fn write_changes(
    output: &mut dyn Write,
    changes: &[Change],
    outcome: &Outcome,
    options: Options,
) -> io::Result<()> {
    let targets: Vec<_> = outcome.objects().map(|(_, report)| report.target()).collect();
    let mut lines =
        grouped(changes.iter().map(|change| (describe(change, options.palette().strong), change.object())));
    let hidden = lines.split_off(options.shown(lines.len(), CHANGES_SHOWN));
    for (line, mut objects) in lines {
        objects.dedup();
        let place = match objects.len() {
            _ if targets.len() == 1 => String::new(),
            ..=3 => {
                let names = objects.iter().map(|index| target_name(targets.get(*index).copied().flatten()));
                format!(" ({})", names.collect::<Vec<_>>().join(", "))
            }
            count => format!(" ({})", counted(count, "object")),
        };
        writeln!(output, "{line}{place}")?;
    }
    match hidden.iter().map(|(_, objects)| objects.len() as u64).sum() {
        0 => Ok(()),
        count => writeln!(output, "{} more not shown; --show-all prints every change", with_commas(count)),
    }
}

fn describe(change: &Change, strong: Style) -> String {
    let shown = |value: &Value| excerpt(&serde_json::to_string(value).unwrap_or_default());
    let values: Vec<_> = [change.old_value(), change.new_value()].into_iter().flatten().map(shown).collect();
    let kernel = change.kernel().map(|name| format!(" of `{}`", excerpt(name))).unwrap_or_default();
    let (verb, place) = match change.kind() {
        ChangeKind::SetInDescriptor => ("set".into(), " the same size in the descriptor".into()),
        ChangeKind::Merged => ("merged".into(), " the notes".into()),
        kind if change.path() == "." => (kind.to_string(), " the metadata".into()),
        kind => (kind.to_string(), format!(" {}", excerpt(change.path()))),
    };
    format!("{strong}{verb}{strong:#}{place}{kernel}: {}", values.join(" → "))
}

/// The start of a text, escaped for a terminal. Quotes and backslashes are left alone, since it may be JSON.
fn excerpt(text: &str) -> String {
    let escaped = |letter: char| {
        if letter.is_ascii_graphic() { letter.into() } else { letter.escape_debug().to_string() }
    };
    let start: String = text.chars().take(LETTERS_SHOWN).map(escaped).collect();
    if text.chars().nth(LETTERS_SHOWN).is_some() { start + "…" } else { start }
}
