//! What `machine` has to say of a runtime that has been opened.

use std::path::Path;

use super::Runtime;
use crate::error::{Missing, Unavailable};
use crate::machine::{self, Installation, Machine, Notes, VisibleGpu};
use crate::report::{Finding, Report};
use crate::rule::Rule;

/// For a runtime that has started from this library.
pub(super) fn why_no_gpu(library: &Path) -> Unavailable {
    machine::cause(library)
        .unwrap_or_else(|| Unavailable::unexplained(Missing::Gpu, "the runtime sees no GPU".into()))
}

impl Runtime {
    /// The indexes of the devices that HIP would show, in its order, and the findings on what decides that.
    pub(crate) fn as_hip_shows_it(&self) -> (Vec<usize>, Report) {
        let visible = self.devices().iter().map(|device| VisibleGpu {
            target: device.target(),
            real: device.limits().real_processor(),
            address: device.pci_address(),
            uuid: device.uuid().into(),
            override_variable: None,
        });
        let (machine, mut notes) = (Machine::read(), Notes::default());
        let (rocr, hip) = (machine::opened_rocr(self.library()), Installation::of_this_process().hip);
        machine.check(rocr.as_ref(), &mut notes);
        machine.check_known(rocr.as_ref(), None, &mut notes);
        let order = machine.check_view(&Vec::from_iter(visible), rocr.as_ref(), hip.as_ref(), &mut notes);
        let mut report = Report::default();
        notes.in_order().findings.into_iter().for_each(|(_, finding)| report.push(finding));
        (order, report)
    }
}

/// A report with one `device-unavailable` error, for a program that cannot do without a GPU.
pub(super) fn device_required(unavailable: &Unavailable) -> Report {
    let finding = Finding::new(Rule::DEVICE_UNAVAILABLE, format!("a GPU is required, but {unavailable}"));
    Report::of_container(Vec::new(), finding.with_help(unavailable.help().to_string()))
}
