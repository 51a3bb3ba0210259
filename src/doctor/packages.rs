//! Whether the paths have code for this machine's GPUs.

use std::path::PathBuf;

use indexmap::IndexSet;

use super::tensile;
use crate::base::text::{escaped, some_of};
use crate::coverage::Rocm;
use crate::error::Result;
use crate::input::{Inputs, Outcome, Package, Status};
use crate::launch::blame_override;
use crate::machine::{Area, Installation, Notes, VisibleGpu, mask_value};
use crate::report::Finding;
use crate::rule::{Rule, rules};
use crate::target::Target;
use crate::verify::Verifier;

rules! {
    GPU_WITHOUT_CODE {
        name: "gpu-without-code",
        severity: Error,
        problem: "HIP shows a GPU that a package has no code for, beside one that it has code for. Usually it is \
            the CPU's integrated GPU. If it comes first, it is the default device, and HIP also drops the other's \
            code. Otherwise it is a warning: only a program that uses every GPU fails.",
        help: "hide it with HIP_VISIBLE_DEVICES",
        reference: "HIP, hip_fatbin.cpp",
        evidence: "Run on HIP 5.2.3, 6.3.3 and 7.2.4: a launch fails if GPU 0 has no code.",
        example: Shell ["SIMULATED_GPUS=gfx1036,gfx90a hsa-loader doctor kernels.hipfb"],
        #[ignore = "needs the command and ROCr"]
        cases: [command("0,1", "1", |list| {
            doctor_on(&["tests/fixtures/gfx90a.hsaco"], "gfx1036,gfx90a", &[("HIP_VISIBLE_DEVICES", list)])
        })
        .says("integrated gfx1036")],
    }
}

pub(super) struct Scope<'a> {
    pub(super) paths: &'a [PathBuf],
    pub(super) installations: &'a [Installation],
    pub(super) release: Option<Rocm>,
    /// What to ask for if no GPU can be used as things stand.
    pub(super) wanted: &'a [Target],
}

impl Scope<'_> {
    pub(super) fn check(
        &self,
        settings: &Verifier,
        inputs: Inputs,
        of_rocr: &[VisibleGpu],
        gpus: &[VisibleGpu],
        notes: &mut Notes,
    ) -> Result<Outcome> {
        let usable = Vec::from_iter(gpus.iter().filter(|gpu| !gpu.poses_as_another_architecture()));
        let targets = if usable.is_empty() {
            self.wanted.to_vec()
        } else {
            usable.iter().map(|gpu| gpu.target).collect()
        };
        if self.paths.is_empty() {
            return Ok(Outcome::default());
        } else if targets.is_empty() {
            notes.unknown(
                Area::Paths,
                "their device code: no GPU is known to judge it for; `verify --target` takes one",
            );
            return Ok(Outcome::default());
        }
        let mut files = IndexSet::<_>::from_iter(self.paths);
        for library in IndexSet::<_>::from_iter(self.installations.iter().flat_map(|it| &it.others)) {
            if let Some(title) = tensile::may_never_be_called(library) {
                notes.unknown(
                    Area::Paths,
                    format!("the device code of {title}, which is often linked and not called"),
                );
            } else {
                files.insert(library);
            }
        }
        let with_folders = Vec::from_iter(files.iter().filter_map(|it| Some((*it, tensile::folder_of(it)?))));
        files.extend(with_folders.iter().map(|(_, folder)| folder));
        let inputs = files.into_iter().fold(inputs, Inputs::path);
        let mut outcome = self.verifier(settings, &targets).check_inputs(&inputs)?;
        with_folders.iter().for_each(|(library, _)| tensile::count_as_checked(library, &mut outcome));
        match outcome.objects().next() {
            Some(_) => notes.unknown(Area::Paths, "their machine code, which `hsa-loader verify` checks"),
            None if outcome.served.is_empty() => notes.fine(Area::Paths, "no device code was found"),
            None => {}
        }
        // Code for other GPUs is no part of the question.
        (outcome.left_out.only, outcome.left_out.objects) = Default::default();
        let packages = outcome.packages();
        let spare = spare_targets(&outcome.targets, &packages, gpus);
        if let Some(finding) = hiding(&spare, of_rocr, gpus, &outcome.targets, &packages) {
            notes.add(Area::Paths, finding);
        }
        for report in outcome.files.iter_mut().flat_map(|(_, reports)| reports) {
            // Outside archives, the stack has been judged by this machine's glibc.
            if report.within().is_empty() {
                report.retain(|finding| finding.rule() != Rule::HOST_STACK_EXECUTABLE);
            }
            report.retain(|finding| finding.device.is_none_or(|device| !spare.contains(&device)));
            *report = std::mem::take(report).reworded(|finding| with_override(finding, &usable));
        }
        Ok(outcome)
    }

    fn verifier(&self, settings: &Verifier, targets: &[Target]) -> Verifier {
        // The libraries that would be loaded tell more of the last two than the number of a release does.
        let others = [Rule::NO_DEVICE_CODE, Rule::ROCM_LIBRARY_MISMATCH, Rule::RELEASE_LACKS_PROCESSOR];
        let verifier = others.into_iter().fold(settings.clone().machine_code(false), Verifier::allow);
        let release = self.release.filter(|_| self.installations.len() <= 1);
        let verifier = release.into_iter().fold(verifier, Verifier::rocm);
        targets.iter().fold(verifier, |verifier, target| verifier.target(*target).only(*target))
    }
}

fn with_override(finding: Finding, gpus: &[&VisibleGpu]) -> Finding {
    match gpus.iter().find(|gpu| Some(gpu.target) == finding.device) {
        Some(VisibleGpu { real, target, override_variable: Some(variable), .. }) => {
            blame_override(finding, *real, *target, variable)
        }
        _ => finding,
    }
}

fn lacks(package: &Package, column: usize) -> bool {
    package.answers[column].status >= Status::Partly
}

/// Those for which some package lacks code, while another target loses only some of the same packages. A card
/// is never given up for an integrated GPU.
fn spare_targets(targets: &[Target], packages: &[Package], gpus: &[VisibleGpu]) -> Vec<Target> {
    let columns = 0..targets.len();
    let is_integrated =
        |column: usize| gpus.iter().any(|it| it.target == targets[column] && it.is_integrated());
    let is_better = |other: usize, column: usize| {
        is_integrated(other) <= is_integrated(column)
            && packages.iter().all(|it| lacks(it, column) || !lacks(it, other))
            && packages.iter().any(|it| lacks(it, column) && !lacks(it, other))
    };
    let is_spare = |column: &usize| columns.clone().any(|other| is_better(other, *column));
    columns.clone().filter(is_spare).map(|column| targets[column]).collect()
}

fn hiding(
    spare: &[Target],
    of_rocr: &[VisibleGpu],
    gpus: &[VisibleGpu],
    targets: &[Target],
    packages: &[Package],
) -> Option<Finding> {
    let is_kept = |gpu: &&VisibleGpu| !spare.contains(&gpu.target) && !gpu.poses_as_another_architecture();
    let index = gpus.iter().position(|gpu| spare.contains(&gpu.target))?;
    let gpu = &gpus[index];
    let column = targets.iter().position(|target| *target == gpu.target)?;
    let names = packages.iter().filter(|it| lacks(it, column)).map(|it| escaped(&it.name));
    let kind = if gpu.is_integrated() { "the integrated" } else { "a" };
    let message = format!(
        "GPU {index} is {kind} {}, for which code is missing in {}",
        gpu.target.processor,
        some_of(names)
    );
    let kept = gpus.iter().filter(is_kept).filter_map(|gpu| of_rocr.iter().position(|it| it == gpu));
    let help = format!(
        "hide it with `export HIP_VISIBLE_DEVICES={}`, or use a build that has {}",
        mask_value(kept),
        gpu.target.processor
    );
    Some(Finding::new(Rule::GPU_WITHOUT_CODE, message).with_help(help).warning_if(index > 0))
}
