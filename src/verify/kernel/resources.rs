//! What a kernel needs against what its target has.

use crate::code_object::Kernel;
use crate::format::descriptor::{Field, fields};
use crate::format::metadata::KernelKey;
use crate::report::Finding;
use crate::rule::Rule;
use crate::target::Facts;
use crate::verify::Check;

pub(super) fn check(check: &mut Check, kernel: &Kernel) {
    let Some(facts) = check.contents.facts() else { return };
    check_memory(check, kernel, facts);
    check_required_workgroup(check, kernel);
    check_workgroup_fits_registers(check, kernel, facts);
}

/// A size that both the metadata and the descriptor state. The larger counts, since one runtime will use it.
struct Size {
    bytes: u32,
    key: KernelKey,
    field: Field,
}

impl Size {
    fn of(kernel: &Kernel, key: KernelKey, field: Field) -> Self {
        let in_descriptor = kernel.descriptor().map(|descriptor| descriptor.get(field));
        Self { bytes: kernel.number(key).max(in_descriptor).unwrap_or(0), key, field }
    }

    fn finding(&self, kernel: &Kernel, rule: Rule, message: String) -> Finding {
        if kernel.number(self.key) == Some(self.bytes) {
            kernel.finding_at_key(rule, self.key, message)
        } else {
            kernel.finding_at_field(rule, self.field, message)
        }
    }
}

fn check_memory(check: &mut Check, kernel: &Kernel, facts: &Facts) {
    let lds = Size::of(kernel, KernelKey::LdsSize, fields::LDS_SIZE);
    if lds.bytes > facts.lds_bytes() {
        let message = format!(
            "{} needs {} bytes of LDS, but {} has {}",
            kernel.label(),
            lds.bytes,
            facts.name,
            facts.lds_bytes()
        );
        check.add(lds.finding(kernel, Rule::LDS_LIMIT_EXCEEDED, message));
    }
    let scratch = Size::of(kernel, KernelKey::ScratchSize, fields::SCRATCH_SIZE);
    let wave_size = kernel.wavefront_size().unwrap_or(32);
    let limit = facts.scratch_bytes_per_wave() / wave_size;
    if scratch.bytes > limit {
        let message = format!(
            "{} needs {} bytes of scratch for each work-item, but {} has {limit} in waves of {wave_size}",
            kernel.label(),
            scratch.bytes,
            facts.name
        );
        check.add(scratch.finding(kernel, Rule::SCRATCH_LIMIT_EXCEEDED, message));
    }
}

fn check_required_workgroup(check: &mut Check, kernel: &Kernel) {
    let Some(required) = kernel.required_workgroup_size() else { return };
    let work_items: u128 = required.into_iter().map(u128::from).product();
    let problem = match kernel.max_workgroup_size() {
        _ if work_items == 0 => "which is empty".into(),
        Some(most) if work_items > most.into() => {
            format!("which is {work_items} work-items, but its maximum is {most}")
        }
        _ => return,
    };
    let message = format!("{} requires a workgroup of {required:?}, {problem}", kernel.label());
    check.add(kernel.finding_at_key(Rule::REQUIRED_WORKGROUP_INVALID, KernelKey::RequiredWorkgroup, message));
}

fn check_workgroup_fits_registers(check: &mut Check, kernel: &Kernel, facts: &Facts) {
    let Some((descriptor, most)) = kernel.descriptor().zip(kernel.max_workgroup_size()) else { return };
    let required = kernel.required_workgroup_size().map(|size| size.into_iter().fold(1, u32::saturating_mul));
    let largest = required.map_or(most, |required| required.min(most));
    if let Some(fit) = descriptor.work_items_that_fit(facts).filter(|fit| *fit < largest) {
        let (label, vgprs) = (kernel.label(), descriptor.allocated_vgprs());
        let message = format!(
            "{label} allows {largest} work-items, but at {vgprs} VGPRs each only {fit} fit on {}",
            facts.name
        );
        check.add(kernel.finding_at_key(
            Rule::MAX_WORKGROUP_EXCEEDS_REGISTERS,
            KernelKey::MaxWorkgroupSize,
            message,
        ));
    }
}
