//! What `edit` and `fix` changed.

use std::io::{self, Write};

use hsa_loader::internal::*;
use hsa_loader::{Change, ChangeKind, Value};
use serde_json::json;

use super::style::STRONG;
use super::{counted, with_commas};
use crate::outcome::Outcome;
use crate::target_names::target_name;

const CHANGES_SHOWN: usize = 40;
const LETTERS_SHOWN: usize = 80;

pub fn json(changes: &[Change]) -> serde_json::Value {
    let one = |change: &Change| {
        json!({
            "object": change.object(),
            "kind": change.kind().to_string(),
            "path": change.path(),
            "kernel": change.kernel(),
            "old": change.old_value().map(super::json::metadata),
            "new": change.new_value().map(super::json::metadata),
        })
    };
    changes.iter().map(one).collect()
}

/// A line for each change, and one for the same change in several objects.
pub fn write_text(
    output: &mut dyn Write,
    changes: &[Change],
    outcome: &Outcome,
    show_all: bool,
) -> io::Result<()> {
    let targets: Vec<_> = outcome.objects().map(|(_, report)| report.target()).collect();
    let mut lines = grouped(changes.iter().map(|change| (describe(change), change.object())));
    let hidden = lines.split_off(if show_all { lines.len() } else { lines.len().min(CHANGES_SHOWN) });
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

fn describe(change: &Change) -> String {
    let shown = |value: &Value| excerpt(&super::json::metadata(value).to_string());
    let values: Vec<_> = [change.old_value(), change.new_value()].into_iter().flatten().map(shown).collect();
    let kernel = change.kernel().map(|name| format!(" of `{}`", excerpt(name))).unwrap_or_default();
    let (verb, place) = match change.kind() {
        ChangeKind::SetInDescriptor => ("set".into(), " the same size in the descriptor".into()),
        ChangeKind::Merged => ("merged".into(), " the notes".into()),
        kind if change.path() == "." => (kind.to_string(), " the metadata".into()),
        kind => (kind.to_string(), format!(" {}", excerpt(change.path()))),
    };
    format!("{STRONG}{verb}{STRONG:#}{place}{kernel}: {}", values.join(" → "))
}

/// The start of a text, escaped for a terminal. Quotes and backslashes are left alone, since it may be JSON.
fn excerpt(text: &str) -> String {
    let escaped = |letter: char| {
        if letter.is_ascii_graphic() { letter.into() } else { letter.escape_debug().to_string() }
    };
    let start: String = text.chars().take(LETTERS_SHOWN).map(escaped).collect();
    if text.chars().nth(LETTERS_SHOWN).is_some() { start + "…" } else { start }
}
