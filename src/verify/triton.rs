//! What Triton's JSON file says that its kernel needs, against what the target has.

use super::Verifier;
use crate::code_object::CodeObject;
use crate::container::Entry;
use crate::report::{Collector, Purpose, Report};
use crate::rule::Rule;

impl Verifier {
    /// `report` is on `object`, which `entry` holds.
    pub(super) fn with_triton_launch(&self, entry: &Entry, object: &CodeObject, report: Report) -> Report {
        let mut collector = Collector::new(&self.severities, Purpose::Offline, report);
        match (object.triton_launch(entry), object.kernels().next().zip(object.contents.facts())) {
            (Ok(Some(launch)), Some((kernel, facts))) => {
                let (fixed, limit) = (kernel.lds_bytes().unwrap_or(0), facts.lds_bytes());
                let needed = u64::from(fixed) + u64::from(launch.dynamic_lds);
                // Too much fixed LDS has its own finding.
                if fixed <= limit && needed > limit.into() {
                    let (name, file) = (kernel.quoted_name(), launch.file_name());
                    let message = format!(
                        "{name} needs {needed} bytes of LDS, as {file} says, but {} has {limit}",
                        facts.name
                    );
                    let help =
                        "compile it with smaller blocks or a lower `num_stages`: Triton refuses to launch it";
                    collector.add(kernel.finding(Rule::LDS_LIMIT_EXCEEDED, message).with_help(help));
                }
            }
            (Err(gap), _) => collector.not_checked(gap),
            _ => {}
        }
        collector.report
    }
}
