//! The checks, one file a topic.

mod brig;
mod by_path;
mod capability;
mod code;
mod denial;
mod elf;
mod kernel;
mod label;
mod looked_for;
mod metadata;
mod only;
mod triton;
mod verdict;
mod verified;
mod verifier;

pub use by_path::RuleSettings;
pub use capability::Capability;
pub use denial::Denial;
pub(crate) use elf::undefined_symbol;
pub(crate) use metadata::{check_document, target_text_agrees};
pub use verified::Verified;
pub use verifier::Verifier;

use std::sync::OnceLock;

use goblin::elf::header::EI_ABIVERSION;

use crate::base::limits;
use crate::code_object::{CodeObject, Contents, KernelEntry, Tables, unreadable};
use crate::container::{Blob, Label};
use crate::format::elf::{Elf, Identity};
use crate::report::{Collector, ContainerKind, Finding, KernelId, ObjectKind, Purpose, Report};
use crate::rule::{Rule, Topic};

impl Topic {
    pub(crate) const BUNDLE_LABELS: Self = Self(&[label::RULES]);
}

/// One code object under examination.
struct Check<'c, 'e, 'a> {
    verifier: &'c Verifier,
    tables: &'c Tables<'e, 'a>,
    contents: &'c Contents,
    collector: Collector<'c>,
}

impl Check<'_, '_, '_> {
    fn add(&mut self, finding: Finding) {
        self.collector.add(finding);
    }

    fn not_checked(&mut self, what: impl Into<String>) {
        self.collector.not_checked(what);
    }

    fn report(&self) -> &Report {
        &self.collector.report
    }

    fn has(&self, capability: Capability) -> bool {
        // What is meant for a linker, or for a program that may be one, need not be linked.
        let container = self.report().subject.origin.container;
        let awaits_linking = !self.contents.linked
            && matches!(container, ContainerKind::LinkerInput | ContainerKind::Embedded);
        self.verifier.capabilities.contains(&capability)
            || (awaits_linking && capability == Capability::Relocatable)
    }
}

/// Runs every check on a code object. `label` is that of the bundle entry that holds it.
fn examine(
    verifier: &Verifier,
    collector: Collector,
    bytes: &[u8],
    label: Option<&Label>,
    brig_sections: brig::Sections,
) -> (Report, Contents) {
    let parsed = OnceLock::new();
    let report = examine_once(verifier, collector, &Blob::Borrowed(bytes), label, brig_sections, &parsed);
    (report, parsed.into_inner().map(|object| object.contents).unwrap_or_default())
}

/// As [`examine`]. The object is parsed into `parsed`, unless it is there already.
fn examine_once<'a>(
    verifier: &Verifier,
    mut collector: Collector,
    bytes: &Blob<'a>,
    label: Option<&Label>,
    brig_sections: brig::Sections,
    parsed: &OnceLock<CodeObject<'a>>,
) -> Report {
    collector.report.subject.kind = Some(ObjectKind::CodeObject);
    collector.report.subject.target = label.and_then(|label| label.target);
    let elf = match Elf::read(bytes) {
        Ok(elf) => elf,
        Err(why) => {
            collector.add(unreadable(why, bytes));
            collector.not_checked("everything: the ELF header cannot be used");
            return collector.report;
        }
    };
    if brig_sections == brig::Sections::WithTheObject {
        brig::check_sections(&elf, &mut collector);
    }
    let tables = Tables::read(&elf);
    let parse = || CodeObject { bytes: bytes.clone(), contents: Contents::read(&tables) };
    let contents = &parsed.get_or_init(parse).contents;
    let subject = &mut collector.report.subject;
    subject.target = contents.target(bytes).or(subject.target);
    (subject.version, subject.kernels) = (contents.identity.version, contents.distinct_kernels().count());
    if subject.origin.is_picked_by_name() && !parsed.get().is_some_and(CodeObject::may_hide_kernels) {
        let id = |kernel: &KernelEntry| KernelId::of(kernel.name.name(bytes).as_bytes());
        let mut ids: Vec<_> = contents.distinct_kernels().map(id).collect();
        ids.sort_unstable();
        subject.kernel_ids = Some(ids.into());
    }
    if subject.origin.is_one_of_several() {
        let names = contents.distinct_kernels().map(|kernel| kernel.name.name(bytes).as_bytes());
        subject.first_kernel = names.min().map_or(0, |name| KernelId::of(name).checksum);
    }
    subject.keeps_linker_relocations = contents.linked && elf.keeps_linker_relocations();

    let mut check = Check { verifier, tables: &tables, contents, collector };
    if Identity::is_version_1(&elf, &tables.notes) {
        report_version_1(&mut check);
        return check.collector.report;
    }
    elf::check(&mut check);
    if let Some(label) = label {
        label::check(&mut check, label);
    }
    if let (Some(_), Some(version), Some(target)) =
        (contents.facts(), contents.identity.version, contents.identity.target)
    {
        metadata::check(&mut check, version, target);
        if !elf.names_overlap_too_much() {
            kernel::check(&mut check);
            code::check_or_defer(&mut check);
        }
    }
    if elf.names_overlap_too_much() {
        let factor = limits::OVERLAP_FACTOR;
        let message =
            format!("the names, counted at each use, add up to more than {factor} times the object's size");
        check.add(Finding::new(Rule::LIMIT_EXCEEDED, message));
        check.not_checked("kernels: their symbols cannot be read");
    }
    check.collector.report
}

/// Version 1 has a layout of its own, by which every other rule would fail.
fn report_version_1(check: &mut Check) {
    check.not_checked("everything: code object version 1");
    // Every ROCr holds three that it never loads.
    if check.report().subject.origin.container != ContainerKind::Embedded
        || check.collector.purpose == Purpose::Loading
    {
        check.add(Finding::new(Rule::VERSION_OBSOLETE, "the object is of version 1").at(EI_ABIVERSION));
    }
}
