//! What the layer has to say, as text and as JSON. `docs/layer.md` lists the keys.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use hsa_loader::{Finding, Name, Report, Rule, Severity};
use serde_json::{Value, json};

/// What became of the load or the dispatch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Passed,
    Refused,
    Withheld,
}

pub struct Event {
    pub text: String,
    pub name: &'static str,
    pub members: Value,
}

/// A finding of the library's, or one that only the layer can make.
pub struct Problem<'a> {
    pub rule: Rule,
    pub severity: Severity,
    pub message: &'a str,
    pub found: Option<(&'a Report, &'a Finding)>,
    pub source: &'a dyn Display,
}

impl Problem<'_> {
    pub fn kernel(&self) -> Option<&str> {
        self.found.and_then(|(_, finding)| finding.kernel())
    }

    pub fn event(&self, action: Action) -> Event {
        let (rule, severity, finding) = (self.rule, self.severity, self.found.map(|(_, finding)| finding));
        let demangled = self.kernel().map(|name| Name::from(name).demangled());
        let message = match self.kernel().zip(demangled.as_deref()) {
            Some((stored, demangled)) => with_name_replaced(self.message, stored, demangled),
            None => self.message.into(),
        };
        let within =
            self.found.map(|(report, finding)| report.locate(finding)).filter(|steps| !steps.is_empty());
        let within = within.map(|steps| format!(" › {steps}")).unwrap_or_default();
        let help = finding.map_or(rule.help(), Finding::help);
        let (action, note) = match (action, severity) {
            (Action::Refused, _) => ("refused", "\n  note: the load was refused"),
            (Action::Withheld, _) => {
                ("withheld", "\n  note: the dispatch was withheld, so its results are missing")
            }
            (Action::Passed, Severity::Error) => {
                ("passed", "\n  note: it was let through, as --warn-only asks")
            }
            (Action::Passed, _) => ("passed", ""),
        };
        let source_text = self.source.to_string();
        let source = Name::from(source_text.as_str());
        Event {
            text: format!("{severity}[{rule}]: {message}\n  --> {source}{within}\n  help: {help}{note}"),
            name: "finding",
            members: json!({
                "rule": rule.name(),
                "severity": severity.to_string(),
                "source": source_text,
                "kernel": self.kernel(),
                "demangled": demangled,
                "path": finding.and_then(Finding::path),
                "offset": finding.and_then(Finding::offset),
                "message": message,
                "help": help,
                "action": action,
            }),
        }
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

impl Event {
    pub fn gap(what: &str) -> Self {
        Self { text: format!("not checked: {what}"), name: "not-checked", members: json!({"what": what}) }
    }

    pub fn complaint(what: &str) -> Self {
        let text = format!("warning: a setting is ignored: {what}");
        Self { text, name: "setting-ignored", members: json!({"what": what}) }
    }
}

#[derive(Clone, Copy, Default)]
pub struct RuleCount {
    pub found: u64,
    pub shown: u64,
}

#[derive(Default)]
pub struct Summary {
    pub objects: u64,
    pub refused: u64,
    pub dispatches: u64,
    pub withheld: u64,
    pub errors: u64,
    pub warnings: u64,
    pub rules: BTreeMap<&'static str, RuleCount>,
    /// How often each thing was not checked.
    pub gaps: BTreeMap<String, u64>,
}

impl Summary {
    pub fn event(&self) -> Event {
        let Self { objects, refused, dispatches, withheld, errors, warnings, .. } = *self;
        let some = |count: u64, noun: &str, ending| {
            format!("{count} {noun}{}", if count == 1 { "" } else { ending })
        };
        let stopped =
            |count: u64, how: &str| if count == 0 { String::new() } else { format!(" ({count} {how})") };
        let mut text = format!(
            "checked {}{} and {}{}; {}, {}",
            some(objects, "object", "s"),
            stopped(refused, "refused"),
            some(dispatches, "dispatch", "es"),
            stopped(withheld, "withheld"),
            some(errors, "error", "s"),
            some(warnings, "warning", "s"),
        );
        for (rule, count) in self.rules.iter().filter(|(_, count)| count.found > count.shown) {
            let _ = write!(
                text,
                "\n  not shown: {} more of {rule}; --show-all prints them",
                count.found - count.shown
            );
        }
        for (what, count) in &self.gaps {
            let _ = write!(text, "\n  not checked: {what} ({})", some(*count, "time", "s"));
        }
        let rules: BTreeMap<_, _> = self.rules.iter().map(|(rule, count)| (rule, count.found)).collect();
        let members = json!({
            "objects": objects,
            "refused": refused,
            "dispatches": dispatches,
            "withheld": withheld,
            "errors": errors,
            "warnings": warnings,
            "rules": rules,
            "not_checked": self.gaps,
        });
        Event { text, name: "summary", members }
    }
}
