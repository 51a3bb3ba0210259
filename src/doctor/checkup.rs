use std::collections::BTreeMap;

use crate::input::Outcome;
use crate::machine::{Area, Host, VisibleGpu};
use crate::report::Finding;

/// What a [`Doctor`](super::Doctor) found. [`output`](crate::output) prints it as the command does.
#[derive(Clone, Debug)]
pub struct Checkup {
    pub(super) fine: Vec<(Area, String)>,
    pub(super) not_checked: Vec<(Area, String)>,
    /// `None` if it is not known which there are.
    pub(crate) gpus: Option<Vec<VisibleGpu>>,
    pub(super) outcome: Outcome,
    pub(crate) host: Host,
    pub(crate) variables: BTreeMap<String, String>,
}

impl Checkup {
    /// Whether no error was found. There may be warnings, and things that were not checked.
    pub fn is_ok(&self) -> bool {
        self.outcome.is_ok()
    }

    /// Those on the machine, from the driver up, and then those on the paths' device code.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.outcome.reports().flat_map(|(_, report)| report.findings())
    }

    /// The same with their places. The first report is on the machine, and its file's name is empty.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The GPUs that a HIP program will see, in its order.
    pub fn gpus(&self) -> &[VisibleGpu] {
        self.gpus.as_deref().unwrap_or_default()
    }

    /// A line for each thing that is fine.
    pub fn fine(&self) -> impl Iterator<Item = (Area, &str)> {
        self.fine.iter().map(|(area, text)| (*area, text.as_str()))
    }

    /// A line for each thing that could not be looked at, with the reason.
    pub fn not_checked(&self) -> impl Iterator<Item = (Area, &str)> {
        self.not_checked.iter().map(|(area, text)| (*area, text.as_str()))
    }
}
