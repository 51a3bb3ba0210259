//! SARIF 2.1.0, for code-scanning services. The types have only the members that we fill.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::Path;

use md5::{Digest, Md5};
use serde::Serialize;

use super::Options;
use super::findings::{Findings, OTHER_PLACES_LISTED};
use crate::gate::Identities;
use crate::input::Outcome;
use crate::report::{Cause, Identity, Occurrence, Report, Site, Sources};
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
        occurrence_count: usize,
        partial_fingerprints: Fingerprints
    }
    struct Fingerprints {
        #[serde(rename = "hsaLoaderIdentity/v1")] identity: String,
        #[serde(skip_serializing_if = "Option::is_none")] primary_location_line_hash: Option<String>
    }
    struct Location {
        physical_location: PhysicalLocation,
        #[serde(skip_serializing_if = "Option::is_none")] logical_locations: Option<[LogicalLocation; 1]>,
        #[serde(skip_serializing_if = "Option::is_none")] id: Option<usize>,
        #[serde(skip_serializing_if = "Option::is_none")] message: Option<Message>
    }
    struct PhysicalLocation {
        artifact_location: Artifact,
        #[serde(skip_serializing_if = "Option::is_none")] region: Option<Region>,
        #[serde(skip_serializing_if = "Option::is_none")] address: Option<Address>
    }
    struct Artifact { uri: String }
    struct Address { absolute_address: u64 }
    struct LogicalLocation { name: String, fully_qualified_name: String }
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Region {
    Binary {
        byte_offset: u64,
    },
    Text {
        start_line: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        start_column: Option<u32>,
    },
}

/// Writes an outcome as SARIF 2.1.0. What was not checked or not opened is in its notifications. A baseline's
/// findings are only counted there, since GitHub would show suppressed results as open alerts.
pub fn write_sarif(output: &mut dyn Write, outcome: &Outcome, options: Options) -> io::Result<()> {
    let (rules, findings) = (Rule::all().map(rule).collect(), Findings::of(outcome, options));
    let run = Run {
        tool: Tool { driver: Driver { name: "hsa-loader", version: env!("CARGO_PKG_VERSION"), rules } },
        invocations: [Invocation {
            execution_successful: true,
            tool_execution_notifications: notifications(&findings),
        }],
        results: results(&findings),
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

fn notifications(findings: &Findings) -> Vec<Notification> {
    let outcome = findings.outcome;
    let note = |text, locations| Notification { level: "note", message: Message { text }, locations };
    let not_checked: BTreeSet<_> = outcome.objects().flat_map(|(_, report)| report.not_checked()).collect();
    let not_opened = |(source, report, reason): (_, &Report, &str)| {
        let steps = [report.within(), &[reason.into()]].concat();
        note(format!("not opened: {}", steps.join(": ")), Some([in_file(source, None)]))
    };
    let not_checked = not_checked.into_iter().map(|what| note(format!("not checked: {what}"), None));
    let gate = findings.gate_lines().into_iter().map(|line| note(line, None));
    not_checked.chain(outcome.not_opened().map(not_opened)).chain(gate).collect()
}

fn results(Findings { outcome, causes, .. }: &Findings) -> Vec<RunResult> {
    let (identities, sources) = (Identities::of(outcome), Sources::default());
    let (mut seen, mut results) = (HashMap::<_, usize>::new(), Vec::new());
    for cause in causes {
        let identity = |it: &Occurrence<&Path>| identities.of_finding(it.source, it.report, it.finding);
        // The least, since the order of the places changes from build to build.
        let hash = hash(cause.others.iter().map(identity).fold(identity(&cause.first), Ord::min));
        let number = seen.entry(hash).and_modify(|count| *count += 1).or_insert(1);
        results.push(result(cause, format!("{hash:032x}:{number}"), &sources));
    }
    results
}

/// Services store it, so a change here needs a new version in the fingerprint's name.
fn hash(Identity { file, rule, target, kernel, .. }: Identity) -> u128 {
    let text = [file, rule, target.unwrap_or_default(), kernel.unwrap_or_default()].join("\n");
    u128::from_be_bytes(Md5::digest(text).into())
}

fn result(Cause { first, others, count }: &Cause<&Path>, identity: String, sources: &Sources) -> RunResult {
    let finding = first.finding;
    let own =
        |occurrence: &Occurrence<&Path>| location(occurrence, occurrence.finding.sites().first(), sources);
    let labelled =
        |text: &str, location| Location { message: Some(Message { text: text.into() }), ..location };
    let sites = finding
        .sites()
        .iter()
        .skip(1)
        .map(|site| labelled(site.label(), location(first, Some(site), sources)));
    // Where the location is a source line, nothing else would name the file that was checked.
    let built = finding.sites().first().and_then(Site::file);
    let built = built.map(|_| labelled("the compiled code", location(first, None, sources)));
    let related = sites.chain(built).chain(others.iter().take(OTHER_PLACES_LISTED).map(own));
    // GitHub reads no other fingerprint. Its upload makes this one from the source, but only where there is a line.
    let line = finding.sites().first().and_then(Site::line);
    let primary_location_line_hash = line.is_none().then(|| identity.clone());
    RunResult {
        rule_id: finding.rule().name(),
        rule_index: Rule::all().position(|rule| rule == finding.rule()),
        level: finding.severity().to_string(),
        message: Message { text: format!("{}; {}", finding.message(), finding.help()) },
        locations: [own(first)],
        // The schema wants them to differ.
        related_locations: related.enumerate().map(|(id, it)| Location { id: Some(id), ..it }).collect(),
        occurrence_count: *count,
        partial_fingerprints: Fingerprints { identity, primary_location_line_hash },
    }
}

fn location(occurrence: &Occurrence<&Path>, site: Option<&Site>, sources: &Sources) -> Location {
    let Occurrence { source, report, finding } = *occurrence;
    let mut location = match site.and_then(|site| Some((site, site.line()?))) {
        Some((site, start_line)) => {
            // Code-scanning services match a path from the root of the checkout.
            let file = site.file().map_or(source, |file| sources.shorten(file).as_ref());
            in_file(file, Some(Region::Text { start_line, start_column: site.column() }))
        }
        None => {
            // Inside a container the offset is the object's, which a viewer would take for the file's.
            let offset = site.map_or(finding.offset(), Site::offset).filter(|_| report.within().is_empty());
            in_file(source, offset.map(|byte_offset| Region::Binary { byte_offset }))
        }
    };
    let address = site.and_then(Site::address);
    location.physical_location.address = address.map(|absolute_address| Address { absolute_address });
    let is_own = site.is_none_or(|site| site.offset() == finding.offset());
    let place = Some(report.locate(finding)).filter(|place| is_own && !place.is_empty());
    let logical = |place: String| {
        [LogicalLocation { name: finding.kernel().unwrap_or(&place).into(), fully_qualified_name: place }]
    };
    Location { logical_locations: place.map(logical), ..location }
}

fn in_file(path: &Path, region: Option<Region>) -> Location {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if path.has_root() { "file://" } else { "" };
    let uri =
        format!("{scheme}{}", percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED));
    let physical_location = PhysicalLocation { artifact_location: Artifact { uri }, region, address: None };
    Location { physical_location, logical_locations: None, id: None, message: None }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use test_support::fixture;

    use super::*;
    use crate::code_object::CodeObject;
    use crate::output::Document;
    use crate::report::Finding;

    /// A finding on the store in line 14 that also names the load in line 8, as text, JSON and SARIF.
    fn printed() -> (String, Value, Value) {
        let bytes = fixture("dwarf-5.hsaco");
        let object = CodeObject::parse(&bytes).unwrap();
        let load = bytes.windows(4).position(|word| word == 0xc006_0100_u32.to_le_bytes()).unwrap();
        let finding = Finding::new(Rule::LIMIT_EXCEEDED, "early").at(load + 28).with_help("wait");
        let finding = finding.labelled("read here").related(load / 4, "the load");
        let mut report = Report::default();
        report.push(object.kernel("faulty").unwrap().with_sites(finding));
        let outcome = Outcome::of("k.co", [report]);
        let (mut text, mut json, mut sarif) = (Vec::new(), Vec::new(), Vec::new());
        outcome.write_text(&mut text, Options::new()).unwrap();
        outcome.write_json(&mut json, Options::new()).unwrap();
        write_sarif(&mut sarif, &outcome, Options::new()).unwrap();
        let [json, sarif] = [json, sarif].map(|bytes| serde_json::from_slice(&bytes).unwrap());
        (String::from_utf8(text).unwrap(), json, sarif)
    }

    #[test]
    fn a_second_place_is_in_every_format() {
        let ((text, json, sarif), file) = (printed(), "tests/fixtures/src/faulty.s");
        let excerpt = "
     |
   8 |   s_load_dwordx2 s[4:5], s[0:1], 0x0
     |   ---------------------------------- the load
  14 |   global_store_dword v0, v0, s[4:5]
     |   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ read here
  in: k.co";
        assert!(text.contains(&format!("--> {file}:14{excerpt}")), "{text}");

        let related = &json["findings"][0]["related"][0];
        assert_eq!(json!([related["label"], related["file"], related["line"]]), json!(["the load", file, 8]));

        let result = &sarif["runs"][0]["results"][0];
        let place = |location: &Value| {
            let physical = &location["physicalLocation"];
            json!([
                physical["artifactLocation"]["uri"],
                physical["region"]["startLine"],
                location["message"]["text"]
            ])
        };
        assert_eq!(place(&result["locations"][0]), json!([file, 14, null]));
        assert_eq!(place(&result["relatedLocations"][0]), json!([file, 8, "the load"]));
        assert_eq!(place(&result["relatedLocations"][1]), json!(["k.co", null, "the compiled code"]));
    }
}
