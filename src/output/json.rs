//! The frame of every JSON document, and the records that several have. `docs/command-line.md` lists the keys.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

use super::findings::{Findings, OTHER_PLACES_LISTED};
use super::gate::GateRecord;
use crate::base::text::{as_text, as_text_or_null};
use crate::error::{Missing, Unavailable};
use crate::report::{Cause, Diagnostic, ObjectKind, Occurrence, Report, Site, Subject};
use crate::rule::{Rule, Severity};

/// The `format_version` of every JSON document. Later releases may add keys without raising it.
pub const FORMAT_VERSION: u32 = 1;

/// Writes the members of a struct or a map as one JSON document, after its `format_version`.
pub(super) fn write_json(output: &mut dyn Write, members: &impl Serialize) -> io::Result<()> {
    write_with(output, members, PrettyFormatter::new())
}

/// For lists that may run to many thousands of kernels: each of their items is one line.
pub(super) fn write_json_lines(output: &mut dyn Write, members: &impl Serialize) -> io::Result<()> {
    write_with(output, members, LineEach { pretty: PrettyFormatter::new(), depth: 0 })
}

fn write_with(output: &mut dyn Write, members: &impl Serialize, formatter: impl Formatter) -> io::Result<()> {
    #[derive(Serialize)]
    struct Versioned<M> {
        format_version: u32,
        #[serde(flatten)]
        members: M,
    }
    let document = Versioned { format_version: FORMAT_VERSION, members };
    document.serialize(&mut serde_json::Serializer::with_formatter(&mut *output, formatter))?;
    writeln!(output)
}

/// Indents the document and its members, and is compact below them.
struct LineEach {
    pretty: PrettyFormatter<'static>,
    depth: usize,
}

macro_rules! by_depth {
    ($($method:ident($($argument:ident)?), $before:literal, $after:literal;)*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, output: &mut W $(, $argument: bool)?) -> io::Result<()> {
            self.depth += $before;
            let is_pretty = self.depth <= 2;
            self.depth -= $after;
            if is_pretty { self.pretty.$method(output $(, $argument)?) } else { CompactFormatter.$method(output $(, $argument)?) }
        }
    )*};
}

impl Formatter for LineEach {
    by_depth! {
        begin_array(), 1, 0;
        begin_array_value(is_first), 0, 0;
        end_array_value(), 0, 0;
        end_array(), 0, 1;
        begin_object(), 1, 0;
        begin_object_key(is_first), 0, 0;
        begin_object_value(), 0, 0;
        end_object_value(), 0, 0;
        end_object(), 0, 1;
    }
}

/// A list whose items are made as they are written.
pub(super) struct Lazily<F>(pub(super) F);

impl<I: IntoIterator<Item: Serialize>, F: Fn() -> I> Serialize for Lazily<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

/// Where an object lies, and what it is.
#[derive(Serialize)]
pub(super) struct Location<'a> {
    source: Cow<'a, str>,
    within: &'a [String],
    #[serde(serialize_with = "as_text_or_null")]
    kind: Option<ObjectKind>,
    target: Option<String>,
}

impl<'a> Location<'a> {
    pub(super) fn of(source: &'a Path, subject: &'a Subject) -> Self {
        Self {
            source: source.to_string_lossy(),
            within: &subject.within,
            kind: subject.kind,
            target: subject.offload_arch(),
        }
    }
}

#[derive(Serialize)]
pub(super) struct ObjectRecord<'a> {
    #[serde(flatten)]
    location: Location<'a>,
    code_object_version: Option<u32>,
    kernels: usize,
    not_checked: &'a [String],
}

impl<'a> ObjectRecord<'a> {
    pub(super) fn of(source: &'a Path, subject: &'a Subject, not_checked: &'a [String]) -> Self {
        let location = Location::of(source, subject);
        Self { location, code_object_version: subject.version, kernels: subject.kernels, not_checked }
    }
}

/// Where one finding is, and what it says there.
#[derive(Serialize)]
struct Place<'a> {
    source: Option<Cow<'a, str>>,
    within: &'a [String],
    /// Its index in the document's `objects`. A finding by itself has no such key.
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<Option<usize>>,
    kernel: Option<&'a str>,
    path: Option<&'a str>,
    offset: Option<u64>,
    #[serde(flatten)]
    site: SiteRecord<'a>,
    message: Cow<'a, str>,
}

/// All null for a finding that is on neither machine code nor text.
#[derive(Default, Serialize)]
struct SiteRecord<'a> {
    address: Option<u64>,
    instruction: Option<&'a str>,
    file: Option<Cow<'a, str>>,
    line: Option<u32>,
    column: Option<u32>,
}

impl<'a> SiteRecord<'a> {
    fn of(site: &'a Site, input: Option<&Cow<'a, str>>) -> Self {
        let file = site.file().map(Cow::from).or_else(|| site.line().and(input).cloned());
        let (address, instruction) = (site.address(), site.instruction());
        Self { address, instruction, file, line: site.line(), column: site.column() }
    }
}

#[derive(Serialize)]
struct RelatedRecord<'a> {
    label: &'a str,
    offset: Option<u64>,
    #[serde(flatten)]
    site: SiteRecord<'a>,
}

#[derive(Serialize)]
struct FindingRecord<'a> {
    #[serde(serialize_with = "as_text")]
    rule: Rule,
    #[serde(serialize_with = "as_text")]
    severity: Severity,
    #[serde(flatten)]
    place: Place<'a>,
    related: Vec<RelatedRecord<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
    help: &'a str,
}

impl<'a> FindingRecord<'a> {
    fn of(
        Diagnostic { report, finding, file, message, .. }: Diagnostic<'a>,
        object: Option<Option<usize>>,
    ) -> Self {
        let (kernel, path, offset) = (finding.kernel(), finding.path(), finding.offset());
        let record = |site| SiteRecord::of(site, file.as_ref());
        let related = (finding.sites().iter().skip(1))
            .map(|site| RelatedRecord { label: site.label(), offset: site.offset(), site: record(site) })
            .collect();
        let site = finding.sites().first().map(record).unwrap_or_default();
        let place = Place {
            source: file.filter(|name| !name.is_empty()),
            within: report.within(),
            object,
            kernel,
            path,
            offset,
            site,
            message,
        };
        let (notes, help) = (finding.notes(), finding.help());
        Self { rule: finding.rule(), severity: finding.severity(), place, related, notes, help }
    }
}

impl Serialize for Diagnostic<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        FindingRecord::of(self.clone(), None).serialize(serializer)
    }
}

#[derive(Serialize)]
struct CauseRecord<'a> {
    #[serde(flatten)]
    first: FindingRecord<'a>,
    count: usize,
    also: Vec<Place<'a>>,
}

#[derive(Serialize)]
struct NotOpened<'a> {
    source: Cow<'a, str>,
    within: &'a [String],
    reason: &'a str,
}

/// The last keys of most documents.
#[derive(Serialize)]
pub(super) struct Problems<'a> {
    findings: Vec<CauseRecord<'a>>,
    not_opened: Vec<NotOpened<'a>>,
    #[serde(flatten)]
    gate: GateRecord<'a>,
}

impl<'a> Problems<'a> {
    /// For a document with no list of objects to point into.
    pub(super) fn of(findings: &Findings<'a>) -> Self {
        Self::pointing_into(findings, &HashMap::new())
    }

    fn pointing_into(findings: &Findings<'a>, objects: &HashMap<*const Report, usize>) -> Self {
        let record = |&Occurrence { source, report, finding }: &Occurrence<'a, &'a Path>| {
            let object = objects.get(&std::ptr::from_ref(report)).copied();
            FindingRecord::of(report.diagnostic(finding).in_file(source.to_string_lossy()), Some(object))
        };
        let cause = |Cause { first, others, count }: &Cause<'a, &'a Path>| {
            let also = others.iter().take(OTHER_PLACES_LISTED).map(|other| record(other).place).collect();
            CauseRecord { first: record(first), count: *count, also }
        };
        let not_opened = |(source, report, reason): (&'a Path, &'a Report, _)| NotOpened {
            source: source.to_string_lossy(),
            within: report.within(),
            reason,
        };
        Self {
            findings: findings.causes.iter().map(cause).collect(),
            not_opened: findings.outcome.not_opened().map(not_opened).collect(),
            gate: GateRecord::of(findings.outcome),
        }
    }
}

#[derive(Serialize)]
struct Summary {
    files: usize,
    objects: usize,
    kernels: usize,
    errors: usize,
    warnings: usize,
}

/// What `verify` prints, and the other commands that report on objects.
#[derive(Serialize)]
pub(super) struct OutcomeRecord<'a, O = ObjectRecord<'a>> {
    summary: Summary,
    objects: Vec<O>,
    #[serde(flatten)]
    problems: Problems<'a>,
}

impl<'a> OutcomeRecord<'a> {
    pub(super) fn of(findings: &Findings<'a>) -> Self {
        let record = |(source, report): (_, &'a Report)| {
            ObjectRecord::of(source, &report.subject, report.not_checked())
        };
        Self::with_objects(
            findings,
            findings.outcome.objects().map(record).collect(),
            findings.outcome.kernel_count(),
        )
    }
}

impl<'a, O> OutcomeRecord<'a, O> {
    pub(super) fn with_objects(findings: &Findings<'a>, objects: Vec<O>, kernels: usize) -> Self {
        let Findings { outcome, errors, warnings, .. } = *findings;
        let summary =
            Summary { files: outcome.file_count(), objects: objects.len(), kernels, errors, warnings };
        let indexes = outcome.objects().map(|(_, report)| std::ptr::from_ref(report)).zip(0..).collect();
        Self { summary, objects, problems: Problems::pointing_into(findings, &indexes) }
    }
}

/// Why there is no GPU, or two nulls.
#[derive(Serialize)]
pub(super) struct UnavailableRecord<'a> {
    #[serde(serialize_with = "as_text_or_null")]
    reason: Option<&'a Unavailable>,
    #[serde(serialize_with = "as_text_or_null")]
    missing: Option<Missing>,
}

impl<'a> UnavailableRecord<'a> {
    pub(super) fn of(reason: Option<&'a Unavailable>) -> Self {
        Self { reason, missing: reason.map(Unavailable::missing) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_list_has_an_item_on_each_line() {
        let mut text = Vec::new();
        write_json_lines(&mut text, &json!({"none": [], "rows": [{"a": [1, {}]}, {"a": []}], "last": 1}))
            .unwrap();
        let expected = "{\n  \"format_version\": 1,\n  \"none\": [],\n  \"rows\": [\n    {\"a\":[1,{}]},\n    {\"a\":[]}\n  ],\n  \"last\": 1\n}\n";
        assert_eq!(String::from_utf8(text).unwrap(), expected);
    }
}
