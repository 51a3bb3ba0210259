//! A launch of a Triton kernel, against the one that Triton would make.

use super::Launch;
use super::explain::by;
use crate::code_object::{Kernel, TritonLaunch};
use crate::report::{Finding, Purpose, Report, Subject};
use crate::rule::{Rule, rules};
use crate::verify::Verifier;

rules! {
    TRITON_LAUNCH_MISMATCH {
        name: "triton-launch-mismatch",
        severity: Warning,
        problem: "A Triton kernel is launched with another block, or with less LDS, than the JSON file beside it states. \
            The compiler has shared each tile out among that many work-items, and laid it out in that much LDS, so the \
            results are most likely wrong.",
        help: "launch it with `num_warps` times the wave size in X, and with `shared` bytes of dynamic LDS",
        reference: "Triton 3.9, third_party/amd/backend/driver.py",
        example: Shell [
            r#"echo 'kernel void k() {}' >k.cl"#,
            "clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a k.cl -o k.hsaco",
            r#"echo '{"name": "k", "shared": 0, "num_warps": 4}' >k.json"#,
            "hsa-loader check-launch k.hsaco --kernel k --target gfx90a --blocks 1 --block 64",
        ],
        cases: [
            findings(64, 128, |size| beside_its_json(one_block(size).dynamic_lds(512))),
            findings(511, 512, |bytes| beside_its_json(one_block(128).dynamic_lds(bytes))),
        ],
    }
}

impl Verifier {
    /// Adds to `report`, which is on the launch, what none of its findings has said.
    pub(super) fn with_triton_mismatches(
        &self,
        kernel: &Kernel,
        (launch, triton): (&Launch, &TritonLaunch),
        report: Report,
    ) -> Report {
        let has = |rule| report.findings().iter().any(|finding| finding.rule() == rule);
        let is_refused = has(Rule::WORKGROUP_EXCEEDS_KERNEL) || has(Rule::WORKGROUP_EXCEEDS_DEVICE);
        let block = (launch.workgroup != [triton.block.into(), 1, 1] && !is_refused)
            .then(|| (format!("workgroups of {}", by(launch.workgroup)), triton.block));
        let lds = (launch.dynamic_lds < triton.dynamic_lds.into() && !has(Rule::LDS_MISSING))
            .then(|| (format!("{} bytes of dynamic LDS", launch.dynamic_lds), triton.dynamic_lds));
        let finding = |(given, stated)| {
            let (name, file) = (kernel.quoted_name(), triton.file_name());
            let message = format!("{name} is launched with {given}, but {file} says {stated}");
            Finding::new(Rule::TRITON_LAUNCH_MISMATCH, message).in_kernel(kernel.name())
        };
        let findings = block.into_iter().chain(lds).map(finding);
        report.merge(self.report_on(Subject::default(), Purpose::Offline, findings))
    }
}

#[cfg(test)]
fn beside_its_json(launch: Launch) -> Vec<Finding> {
    use test_support::command::Folder;

    let device = "gfx90a".parse().unwrap();
    let scan = crate::scan_path(test_support::project_file("examples/saxpy.hsaco")).unwrap();
    let object = crate::Selection::new(scan, device).entries[0].bytes().to_vec();
    let json = br#"{"name": "saxpy", "shared": 512, "num_warps": 2}"#;
    let folder = Folder::with(&[("k.hsaco", &object), ("k.json", json)]);
    let kernel = super::KernelQuery::new("saxpy", device);
    let checked =
        Verifier::new().check_launch_in(&crate::Inputs::new().path(folder.0.path()), &kernel, &launch);
    checked.unwrap().outcome().reports().flat_map(|(_, report)| report.findings()).cloned().collect()
}
