//! Whether there is code for a device.

use std::collections::BTreeSet;

use super::code_set::{CodeSet, Fit};
use super::support::{Owner, by_owner};
use super::{Candidate, Coverage, Placed, override_advice};
use crate::report::{Finding, ObjectKind, Subject};
use crate::rule::{Rule, rules};
use crate::target::{Target, target_order};

rules! {
    TARGET_MISSING {
        name: "target-missing",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "There is no code for the device: none for its processor or generic family with matching \
            xnack and sramecc. HIP reports hipErrorNoBinaryForGpu or an invalid device function.",
        help: "rebuild with --offload-arch for the device",
        reference: "Clang Offload Bundler, \"Compatibility Rules for Target ID\"",
        evidence: "ROCr 5.2.3 to 7.2.4 refuse code for another processor or feature setting. With no entry \
            for the device, HIP 5.2.3 aborts, 6.4.3 fails each launch, and 7.2.4 crashes in the first (run).",
        example: Shell [
            "clang -x hip --cuda-device-only --offload-arch=gfx90a -c saxpy.hip -o saxpy.hipfb",
            "hsa-loader verify saxpy.hipfb --target MI300X",
        ],
        cases: [
            findings("gfx942", "gfx90a:xnack+", |device| {
                on_disk(for_device(device), Folder::with(&[("file", &sample().0)]), "file")
            }),
            launch("gfx942", "gfx90a:xnack+", |device| check_on(device, sample(), "saxpy", one_block(64))),
        ],
    }

    SIDE_FILES_ONLY_GENERIC {
        name: "side-files-only-generic",
        severity: Warning,
        problem: "A folder of Tensile files serves the device only through a generic target. Tensile looks \
            its files up by the device's own name, and may find none.",
        help: "build the Tensile library for the device's own processor",
        reference: "Tensile, library lookup",
        example: Shell [
            "mkdir library && cp gfx11-generic.hsaco library/TensileLibrary_gfx11-generic.co",
            "hsa-loader verify library --target gfx1152",
        ],
        cases: [
            findings("TensileLibrary_gfx11-generic.co", "kernels_gfx11-generic.co", |name| {
                on_disk(for_device("gfx1152"), Folder::with(&[(name, &generic().0)]), "")
            })
            .alone(),
        ],
    }
}

const TARGETS_LISTED: usize = 40;

impl Owner<'_> {
    /// One finding, however many of its `sets` have nothing that `serves` the device.
    pub(super) fn missing(
        self,
        sets: &[&CodeSet],
        device: Target,
        serves: impl Fn(&Candidate) -> bool,
    ) -> Option<(Subject, Finding)> {
        let lacking: Vec<_> = sets.iter().filter(|set| !set.chosen(device).any(|it| serves(&it))).collect();
        let first = lacking.first()?;
        let subject = match (self, lacking.len(), sets.len()) {
            (Self::Bundles(_), _, 1) => "the file has".into(),
            (Self::Bundles(_), 1, all) => format!("1 of {all} bundles has"),
            (Self::Bundles(_), lacking, all) => format!("{lacking} of {all} bundles have"),
            (Self::Binaries(_), 1, _) => "the objects embedded in this binary have".into(),
            (Self::Binaries(_), lacking, _) => format!("the objects embedded in {lacking} binaries have"),
            (Self::Cache(_), 1, all) => format!("1 of {all} folders of side files has"),
            (Self::Cache(_), lacking, all) => format!("{lacking} of {all} folders of side files have"),
            (Self::Folder(_), ..) => "the folder's side files have".to_owned(),
        };
        let offered =
            listed(lacking.iter().flat_map(|set| set.candidates()).map(|it| (it.target(), it.describe())));
        let finding = target_missing(&subject, device, &offered);
        let finding = match lacking.len() == sets.len() {
            true => finding.standing_for(lacking.len()),
            false => finding.standing_for_each(lacking.iter().map(|set| set.as_part()).collect()),
        };
        let finding = match first.chosen(device).next().map(|candidate| candidate.subject) {
            Some(code) if code.kind == Some(ObjectKind::Spirv) && code.is_portable() => {
                let lack = format!("{subject} no machine code for {device}, only {offered}");
                needs_hip(Rule::TARGET_MISSING, &lack, device.processor.name())
            }
            Some(_) => finding.with_help("link or compile it to machine code first"),
            None if matches!(self, Self::Cache(_)) && lacking.len() < sets.len() => {
                let help = format!(
                    "{}; for a cache of mixed targets, use --only in place of --target",
                    finding.help()
                );
                finding.with_help(help)
            }
            None => finding,
        };
        let place = match self {
            Self::Folder(_) | Self::Cache(_) => self.place(first),
            _ => first.first().subject.enclosing(),
        };
        Some((place, finding))
    }
}

/// Each name once, in the order of the targets.
pub(super) fn listed(offered: impl Iterator<Item = (Option<Target>, String)>) -> String {
    let offered: BTreeSet<_> = offered.map(|(target, name)| (target_order(target), name)).collect();
    let more = (offered.len() > TARGETS_LISTED).then(|| "…".into());
    offered.into_iter().take(TARGETS_LISTED).map(|(_, name)| name).chain(more).collect::<Vec<_>>().join(", ")
}

impl<'r> Coverage<'r> {
    /// A finding for each library and each folder of side files that has a part with nothing that `serves` the device.
    pub(crate) fn missing(
        &self,
        device: Target,
        serves: impl Fn(&Candidate) -> bool,
    ) -> Vec<(Subject, Finding)> {
        let owners = by_owner(&self.code_sets).into_iter();
        let missing: Vec<_> =
            owners.filter_map(|(owner, sets)| owner.missing(&sets, device, &serves)).collect();
        if missing.is_empty() {
            return missing;
        }
        let is_whole = |pose| self.code_sets.iter().all(|set| set.chosen(pose).any(|it| serves(&it)));
        let advice = override_advice(device, is_whole);
        missing.into_iter().map(|(place, finding)| (place, finding.with_notes(advice.clone()))).collect()
    }

    /// Tensile builds a file's name from the device's own, and never looks for the generic one.
    pub(crate) fn generic_side_files(&self, device: Target) -> impl Iterator<Item = Placed<'r>> {
        let is_tensile =
            |candidate: &Candidate| candidate.subject.within.iter().any(|step| step.contains("Tensile"));
        self.code_sets.iter().filter(|set| set.folder.is_some()).filter_map(move |set| {
            let only_generic =
                set.chosen(device).all(|candidate| candidate.fit(device) == Some(Fit::GenericFamily));
            let candidate = set.chosen(device).find(is_tensile).filter(|_| only_generic)?;
            Some((
                candidate,
                Finding::new(
                    Rule::SIDE_FILES_ONLY_GENERIC,
                    format!("Tensile's files serve {device} only through {}", candidate.describe()),
                ),
            ))
        })
    }
}

/// `subject` ends with its verb.
pub(crate) fn target_missing(subject: &str, device: Target, offered: &str) -> Finding {
    let doubt =
        if device.processor.is_known() { "" } else { "check the name, which hsa-loader does not know, or " };
    Finding::new(Rule::TARGET_MISSING, format!("{subject} no code for {device}, only {offered}"))
        .with_help(format!("{doubt}rebuild with --offload-arch={}", device.processor))
}

/// ROCr loads only machine code. `lack` says what the input has instead.
fn needs_hip(rule: Rule, lack: &str, processor: &str) -> Finding {
    Finding::new(rule, format!("{lack}; the SPIR-V entry needs HIP's compiler, and ROCr cannot load it"))
        .with_help(format!("load it through HIP, or rebuild with --offload-arch={processor}"))
}

/// Why nothing can be loaded from an input that holds only SPIR-V.
pub(crate) fn only_spirv<'r>(subjects: impl Iterator<Item = &'r Subject> + Clone) -> Option<Finding> {
    let is_all_spirv = subjects.clone().all(|subject| subject.kind == Some(ObjectKind::Spirv));
    let lack = "the input holds no machine code";
    Some(match subjects.into_iter().next().filter(|_| is_all_spirv)?.is_portable() {
        true => needs_hip(Rule::NO_DEVICE_CODE, lack, "gfxNNN"),
        false => Finding::new(Rule::NO_DEVICE_CODE, format!("{lack}, only SPIR-V, which ROCr cannot load"))
            .with_help(
                "hand it to HIP's or OpenCL's compiler, or build machine code with --offload-arch or -mcpu",
            ),
    })
}
