//! SARIF 2.1.0, for code-scanning services.

use std::path::Path;

use hsa_loader::Rule;
use hsa_loader::internal::{Cause, Occurrence};
use serde_json::{Value, json};

use super::json::OTHER_PLACES_LISTED;
use crate::failure::Failure;
use crate::outcome::Outcome;

pub fn print(outcome: &Outcome) -> Result<(), Failure> {
    let causes = outcome.causes();
    let results = causes.iter().map(result);
    let not_checked: std::collections::BTreeSet<_> =
        outcome.objects().flat_map(|(_, report)| report.not_checked()).collect();
    let note = |text: String| json!({"level": "note", "message": {"text": text}});
    let not_opened = outcome.not_opened().map(|(source, report, reason)| {
        let mut note =
            note(format!("not opened: {}", [report.within(), &[reason.into()]].concat().join(": ")));
        note["locations"] = json!([{"physicalLocation": {"artifactLocation": {"uri": uri(source)}}}]);
        note
    });
    let notifications =
        not_checked.into_iter().map(|what| note(format!("not checked: {what}"))).chain(not_opened);
    let log = json!({
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "hsa-loader", "version": env!("CARGO_PKG_VERSION"), "rules": Value::from_iter(Rule::all().map(rule))}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": Value::from_iter(notifications)}],
            "results": Value::from_iter(results),
        }],
    });
    super::print(|output| writeln!(output, "{log:#}"))
}

fn rule(rule: Rule) -> Value {
    json!({
        "id": rule.name(),
        "fullDescription": {"text": rule.problem()},
        "help": {"text": format!("{}. See: {}", rule.help(), rule.reference())},
        "defaultConfiguration": {"enabled": rule.is_on_by_default(), "level": rule.severity().to_string()},
    })
}

fn location(Occurrence { source, report, finding }: &Occurrence<&Path>) -> Value {
    let mut location = json!({"physicalLocation": {"artifactLocation": {"uri": uri(source)}}});
    // Inside a container the offset is the object's, which a viewer would take for the file's.
    if let Some(offset) = finding.offset().filter(|_| report.within().is_empty()) {
        location["physicalLocation"]["region"] = json!({"byteOffset": offset});
    }
    let place = report.locate(finding);
    if !place.is_empty() {
        location["logicalLocations"] =
            json!([{"name": finding.kernel().unwrap_or(&place), "fullyQualifiedName": place}]);
    }
    location
}

fn result(Cause { first, others, count }: &Cause<&Path>) -> Value {
    let finding = first.finding;
    // The schema wants them to differ.
    let related = others.iter().take(OTHER_PLACES_LISTED).zip(0..).map(|(other, id)| {
        let mut location = location(other);
        location["id"] = json!(id);
        location
    });
    json!({
        "ruleId": finding.rule().name(),
        "ruleIndex": Rule::all().position(|rule| rule == finding.rule()),
        "level": finding.severity().to_string(),
        "message": {"text": format!("{}; {}", finding.message(), finding.help())},
        "locations": [location(first)],
        "relatedLocations": Value::from_iter(related),
        "occurrenceCount": count,
    })
}

fn uri(path: &Path) -> String {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if path.has_root() { "file://" } else { "" };
    format!("{scheme}{}", percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED))
}
