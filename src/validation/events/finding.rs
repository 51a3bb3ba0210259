use std::fmt;

use serde::Serialize;

use crate::base::name::Name;
use crate::report::{Diagnostic, Finding, Report};
use crate::rule::Severity;

/// What became of the load or the dispatch that a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// It went on.
    Passed,
    /// The load failed.
    Refused,
    /// The dispatch was kept from the GPU.
    Withheld,
    /// A call into HIP failed in some other way.
    Failed,
    /// It reached the GPU, and failed there.
    Faulted,
}

/// A finding in a running program, with what was done about it. Its message names the kernel as the source code does.
#[derive(Clone, Debug, Serialize)]
pub struct FindingEvent<'a> {
    #[serde(flatten)]
    diagnostic: Diagnostic<'a>,
    demangled: Option<String>,
    action: Action,
    call: Option<&'a str>,
    caller: Option<&'a str>,
}

/// A call into HIP, during which something was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HipCall<'a> {
    /// Such as `hipLaunchKernel`.
    pub name: &'a str,
    /// The function or the library that made it, ready to print.
    pub caller: Option<&'a str>,
}

impl<'a> FindingEvent<'a> {
    /// One of a report's findings. `source` says where the program had the object, such as the path of its file.
    pub fn new(
        report: &'a Report,
        finding: &'a Finding,
        source: &'a str,
        action: Action,
        call: Option<HipCall<'a>>,
    ) -> Self {
        let outcome = match (action, finding.severity()) {
            (Action::Refused, _) => Some("the load was refused"),
            (Action::Withheld, _) => Some("the dispatch was withheld, and the program gets an error"),
            (Action::Passed, Severity::Error) => Some("it was let through, as --warn-only asks"),
            (Action::Passed, Severity::Warning) | (Action::Failed | Action::Faulted, _) => None,
        };
        let place = call.map(|HipCall { name, caller }| match caller {
            Some(caller) => format!("in {name}, called from {caller}"),
            None => format!("in {name}"),
        });
        let diagnostic = report.diagnostic(finding).in_file(source).demangled();
        let notes = place.into_iter().chain(outcome.map(String::from));
        Self {
            diagnostic: notes.fold(diagnostic, Diagnostic::note),
            demangled: finding.kernel().map(|name| Name::from(name).demangled()),
            action,
            call: call.map(|call| call.name),
            caller: call.and_then(|call| call.caller),
        }
    }
}

impl fmt::Display for FindingEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostic.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::Event;
    use super::*;
    use crate::rule::Rule;

    #[test]
    fn code_that_is_checked_at_its_launch_has_its_source_line() {
        let (verifier, object) =
            (crate::Verifier::new().defer_code(true), test_support::fixture("dwarf-5.hsaco"));
        let verified = verifier.verify(&object).unwrap();
        let report = verified.check_code(&verified.kernel("faulty").unwrap());
        let event = FindingEvent::new(report, &report.findings()[0], "a.out", Action::Withheld, None);
        let line: Value = serde_json::from_str(&Event::Finding(&event).to_json(7)).unwrap();
        assert_eq!(json!([line["file"], line["line"]]), json!(["tests/fixtures/src/faulty.s", 13]));
        assert!(event.to_string().contains("13 |   v_mov_b32 v40, 1 ; the mistake\n"), "{event}");
    }

    #[test]
    fn the_line_has_the_keys_that_the_docs_list() {
        let finding = Finding::new(Rule::KERNEL_OBJECT_INVALID, "`_Z1fi` is empty")
            .in_kernel("_Z1fi".into())
            .with_help("fill it");
        let report = Report::default();
        let call = HipCall { name: "hipLaunchKernel", caller: Some("`main` in a.out") };
        let event = FindingEvent::new(&report, &finding, "a.out", Action::Withheld, Some(call));
        let line = Event::Finding(&event).to_json(7);
        let expected = json!({
            "format_version": 1, "event": "finding", "pid": 7, "rule": "kernel-object-invalid", "severity": "error",
            "source": "a.out", "within": [], "kernel": "_Z1fi", "demangled": "f(int)", "path": null, "offset": null,
            "address": null, "instruction": null, "file": null, "line": null, "column": null, "related": [],
            "message": "`f(int)` is empty", "help": "fill it", "action": "withheld", "call": "hipLaunchKernel",
            "caller": "`main` in a.out",
        });
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), expected);
    }
}
