use std::fmt;

use serde::Serialize;

use crate::base::name::Name;
use crate::report::{Finding, Report};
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
}

/// A finding in a running program. Its message names the kernel as the source code does.
#[derive(Clone, Debug, Serialize)]
pub struct FindingEvent<'a> {
    rule: &'static str,
    severity: String,
    source: &'a str,
    kernel: Option<&'a str>,
    demangled: Option<String>,
    path: Option<&'a str>,
    offset: Option<u64>,
    message: String,
    help: &'a str,
    action: Action,
    #[serde(skip)]
    found: (&'a Report, &'a Finding),
}

impl<'a> FindingEvent<'a> {
    /// One of a report's findings. `source` says where the program had the object, such as the path of its file.
    pub fn new(report: &'a Report, finding: &'a Finding, source: &'a str, action: Action) -> Self {
        let demangled = finding.kernel().map(|name| Name::from(name).demangled());
        let message = match finding.kernel().zip(demangled.as_deref()) {
            Some((stored, demangled)) => with_name_replaced(finding.message(), stored, demangled),
            None => finding.message().into(),
        };
        Self {
            rule: finding.rule().name(),
            severity: finding.severity().to_string(),
            source,
            kernel: finding.kernel(),
            demangled,
            path: finding.path(),
            offset: finding.offset(),
            message,
            help: finding.help(),
            action,
            found: (report, finding),
        }
    }

    fn note(&self) -> Option<&'static str> {
        match (self.action, self.found.1.severity()) {
            (Action::Refused, _) => Some("the load was refused"),
            (Action::Withheld, _) => Some("the dispatch was withheld, so its results are missing"),
            (Action::Passed, Severity::Error) => Some("it was let through, as --warn-only asks"),
            (Action::Passed, Severity::Warning) => None,
        }
    }
}

impl fmt::Display for FindingEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { severity, rule, message, help, found: (report, finding), .. } = self;
        let steps = [Name::from(self.source).to_string(), report.locate(finding)];
        let place = steps.into_iter().filter(|step| !step.is_empty()).collect::<Vec<_>>().join(" › ");
        write!(f, "{severity}[{rule}]: {message}\n  --> {place}\n  help: {help}")?;
        self.note().map_or(Ok(()), |note| write!(f, "\n  note: {note}"))
    }
}

/// A message has the stored name in backquotes, cut short if it is long. One that lacks it gains it.
fn with_name_replaced(message: &str, stored: &str, demangled: &str) -> String {
    let (stored, demangled) = (Name::from(stored).to_string(), Name::from(demangled));
    let is_name = |part: &&str| {
        *part == stored || part.strip_suffix('…').is_some_and(|start| stored.starts_with(start))
    };
    match message.split('`').find(is_name) {
        Some(name) => message.replace(&format!("`{name}`"), &format!("`{demangled}`")),
        None => format!("in `{demangled}`, {message}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_names_the_kernel_once_as_the_source_does() {
        let shown = |message| with_name_replaced(message, "_Z5saxpyf", "saxpy(float)");
        assert_eq!(shown("`_Z5saxpyf` is empty"), "`saxpy(float)` is empty");
        assert_eq!(shown("`_Z5sa…` is empty"), "`saxpy(float)` is empty");
        assert_eq!(shown("`x` overlaps `y`"), "in `saxpy(float)`, `x` overlaps `y`");
    }
}
