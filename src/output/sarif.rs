//! SARIF 2.1.0, for code-scanning services. The types have only the members that we fill.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::Options;
use super::findings::{Findings, OTHER_PLACES_LISTED};
use crate::input::Outcome;
use crate::report::{Cause, Occurrence, Report};
use crate::rule::Rule;

macro_rules! records {
    ($(struct $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* })*) => {$(
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct $name { $($(#[$attribute])* $field: $type),* }
    )*};
}

records! {
    struct Log { version: &'static str, runs: [Run; 1] }
    struct Run { tool: Tool, invocations: [Invocation; 1], results: Vec<RunResult> }
    struct Tool { driver: Driver }
    struct Driver { name: &'static str, version: &'static str, rules: Vec<RuleDescriptor> }
    struct RuleDescriptor { id: &'static str, full_description: Message, help: Message, default_configuration: Configuration }
    struct Configuration { enabled: bool, level: String }
    struct Message { text: String }
    struct Invocation { execution_successful: bool, tool_execution_notifications: Vec<Notification> }
    struct Notification {
        level: &'static str,
        message: Message,
        #[serde(skip_serializing_if = "Option::is_none")] locations: Option<[Location; 1]>
    }
    struct RunResult {
        rule_id: &'static str,
        rule_index: Option<usize>,
        level: String,
        message: Message,
        locations: [Location; 1],
        related_locations: Vec<Location>,
        occurrence_count: usize
    }
    struct Location {
        physical_location: PhysicalLocation,
        #[serde(skip_serializing_if = "Option::is_none")] logical_locations: Option<[LogicalLocation; 1]>,
        #[serde(skip_serializing_if = "Option::is_none")] id: Option<usize>
    }
    struct PhysicalLocation {
        artifact_location: Artifact,
        #[serde(skip_serializing_if = "Option::is_none")] region: Option<Region>
    }
    struct Artifact { uri: String }
    struct Region { byte_offset: u64 }
    struct LogicalLocation { name: String, fully_qualified_name: String }
}

/// Writes an outcome as SARIF 2.1.0. What was not checked or not opened is in its notifications.
pub fn write_sarif(output: &mut dyn Write, outcome: &Outcome, options: Options) -> io::Result<()> {
    let rules = Rule::all().map(rule).collect();
    let run = Run {
        tool: Tool { driver: Driver { name: "hsa-loader", version: env!("CARGO_PKG_VERSION"), rules } },
        invocations: [Invocation {
            execution_successful: true,
            tool_execution_notifications: notifications(outcome),
        }],
        results: Findings::of(outcome, options).causes.iter().map(result).collect(),
    };
    serde_json::to_writer_pretty(&mut *output, &Log { version: "2.1.0", runs: [run] })?;
    writeln!(output)
}

fn rule(rule: Rule) -> RuleDescriptor {
    RuleDescriptor {
        id: rule.name(),
        full_description: Message { text: rule.problem().into() },
        help: Message { text: format!("{}. See: {}", rule.help(), rule.reference()) },
        default_configuration: Configuration {
            enabled: rule.is_on_by_default(),
            level: rule.severity().to_string(),
        },
    }
}

fn notifications(outcome: &Outcome) -> Vec<Notification> {
    let note = |text, locations| Notification { level: "note", message: Message { text }, locations };
    let not_checked: BTreeSet<_> = outcome.objects().flat_map(|(_, report)| report.not_checked()).collect();
    let not_opened = |(source, report, reason): (_, &Report, &str)| {
        let steps = [report.within(), &[reason.into()]].concat();
        note(format!("not opened: {}", steps.join(": ")), Some([in_file(source, None)]))
    };
    let not_checked = not_checked.into_iter().map(|what| note(format!("not checked: {what}"), None));
    not_checked.chain(outcome.not_opened().map(not_opened)).collect()
}

fn result(Cause { first, others, count }: &Cause<&Path>) -> RunResult {
    let finding = first.finding;
    // The schema wants them to differ.
    let numbered = |(id, other)| Location { id: Some(id), ..location(other) };
    RunResult {
        rule_id: finding.rule().name(),
        rule_index: Rule::all().position(|rule| rule == finding.rule()),
        level: finding.severity().to_string(),
        message: Message { text: format!("{}; {}", finding.message(), finding.help()) },
        locations: [location(first)],
        related_locations: others.iter().take(OTHER_PLACES_LISTED).enumerate().map(numbered).collect(),
        occurrence_count: *count,
    }
}

fn location(Occurrence { source, report, finding }: &Occurrence<&Path>) -> Location {
    // Inside a container the offset is the object's, which a viewer would take for the file's.
    let offset = finding.offset().filter(|_| report.within().is_empty());
    let place = Some(report.locate(finding)).filter(|place| !place.is_empty());
    let logical = |place: String| {
        [LogicalLocation { name: finding.kernel().unwrap_or(&place).into(), fully_qualified_name: place }]
    };
    Location { logical_locations: place.map(logical), ..in_file(source, offset) }
}

fn in_file(path: &Path, offset: Option<u64>) -> Location {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if path.has_root() { "file://" } else { "" };
    let uri =
        format!("{scheme}{}", percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED));
    let region = offset.map(|byte_offset| Region { byte_offset });
    let physical_location = PhysicalLocation { artifact_location: Artifact { uri }, region };
    Location { physical_location, logical_locations: None, id: None }
}
