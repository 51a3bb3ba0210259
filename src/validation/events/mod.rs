//! What the validation layer says, as text and as JSON lines, and what it tells `hsa-loader run`. A tool that writes
//! these events has the same log. `docs/layer.md` lists the keys.
//!
//! ```
//! use hsa_loader::validation::events::Event;
//!
//! let event = Event::NotChecked { what: "dispatches" };
//! assert_eq!(event.to_string(), "not checked: dispatches");
//! assert_eq!(event.to_json(7), r#"{"format_version":1,"event":"not-checked","pid":7,"what":"dispatches"}"#);
//! ```

mod finding;
mod message;
mod summary;

use std::fmt;

use serde::Serialize;

pub use self::finding::{Action, FindingEvent, HipCall};
pub use self::message::Message;
pub use self::summary::{DryRunCounts, RuleCount, Summary};
use crate::output::FORMAT_VERSION;

/// One line of the log. `Display` gives its text for a terminal.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A defect in a load or a dispatch.
    Finding(&'a FindingEvent<'a>),
    /// Something that was not checked.
    NotChecked {
        /// What it is, and why.
        what: &'a str,
    },
    /// A setting that could not be understood.
    SettingIgnored {
        /// The variable, its value, and what it takes.
        what: &'a str,
    },
    /// A process's counts, at its end.
    Summary(&'a Summary),
}

#[derive(Serialize)]
struct Line<'a> {
    format_version: u32,
    event: &'static str,
    pid: u32,
    #[serde(flatten)]
    members: Event<'a>,
}

impl Event<'_> {
    /// The line for the log, with no line break. `pid` is the process that it comes from.
    pub fn to_json(self, pid: u32) -> String {
        let event = match self {
            Self::Finding(_) => "finding",
            Self::NotChecked { .. } => "not-checked",
            Self::SettingIgnored { .. } => "setting-ignored",
            Self::Summary(_) => "summary",
        };
        serde_json::to_string(&Line { format_version: FORMAT_VERSION, event, pid, members: self })
            .expect("an event has only text and numbers")
    }
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finding(finding) => finding.fmt(f),
            Self::NotChecked { what } => write!(f, "not checked: {what}"),
            Self::SettingIgnored { what } => write!(f, "warning: a setting is ignored: {what}"),
            Self::Summary(summary) => summary.fmt(f),
        }
    }
}
