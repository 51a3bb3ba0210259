//! A kernel's descriptor against its metadata. ROCr reads the first and HIP the second; neither compares.

use crate::code_object::Kernel;
use crate::format::descriptor::Descriptor;
use crate::format::metadata::{KernelKey, Key};
use crate::report::Purpose;
use crate::rule::Rule;
use crate::target::Generation;
use crate::verify::Check;

const MOST_SEARCHES: usize = 256;

pub(super) fn check(check: &mut Check, kernel: &Kernel, descriptor: &Descriptor) {
    check_equal_values(check, kernel, descriptor);
    check_register_counts(check, kernel, descriptor);
}

fn check_equal_values(check: &mut Check, kernel: &Kernel, descriptor: &Descriptor) {
    // gfx125x has no WGP mode, and its tools disagree about the bit.
    let has_wgp_mode = descriptor.facts.is_rdna() && descriptor.facts.generation != Generation::Gfx125;
    let pairs = [
        (Rule::KERNARG_SIZE_MISMATCH, KernelKey::KernargSize, descriptor.kernarg_bytes()),
        (Rule::LDS_SIZE_MISMATCH, KernelKey::LdsSize, Some(descriptor.lds_bytes())),
        (Rule::SCRATCH_SIZE_MISMATCH, KernelKey::ScratchSize, Some(descriptor.scratch_bytes())),
        (Rule::WAVEFRONT_SIZE_MISMATCH, KernelKey::WavefrontSize, Some(descriptor.wavefront_size())),
        (Rule::DYNAMIC_STACK_MISMATCH, KernelKey::DynamicStack, Some(descriptor.uses_dynamic_stack().into())),
        (Rule::WGP_MODE_MISMATCH, KernelKey::WgpMode, has_wgp_mode.then(|| descriptor.wgp_mode().into())),
    ];
    for (rule, key, in_descriptor) in pairs {
        if let Some((in_metadata, in_descriptor)) =
            kernel.number(key).zip(in_descriptor).filter(|(a, b)| a != b)
        {
            let (name, label) = (key.name(), kernel.label());
            // The two directions have different effects, and must not pass for one cause.
            let [less, more] = if in_metadata < in_descriptor { ["only ", ""] } else { ["", "only "] };
            let message = format!(
                "`{name}` of {label} is {less}{in_metadata}, but its descriptor says {more}{in_descriptor}"
            );
            // A launch that we make gets the larger size, and one that we see is judged by its packet.
            let gets_no_lds_from_hip = || {
                // Each search may be long, and any number of kernels may share their code.
                let looks = check.collector.purpose == Purpose::Offline
                    && check.verifier.checks_code
                    && check.report().warning_count() + check.report().error_count() < MOST_SEARCHES;
                key == KernelKey::LdsSize && in_metadata == 0 && looks && kernel.accesses_lds()
            };
            let finding = kernel.finding_at_key(rule, key, message).warning_if(!gets_no_lds_from_hip());
            check.add(finding);
        }
    }
}

fn check_register_counts(check: &mut Check, kernel: &Kernel, descriptor: &Descriptor) {
    let mut fits = |rule, key: KernelKey, allocated: u32| {
        if let Some(count) = kernel.number(key).filter(|count| *count > allocated) {
            let (name, label) = (key.name(), kernel.label());
            let message = format!("`{name}` of {label} is {count}, but its descriptor allocates {allocated}");
            check.add(kernel.finding_at_key(rule, key, message));
        }
    };
    fits(Rule::SGPRS_EXCEED_ALLOCATION, KernelKey::Sgprs, descriptor.allocated_sgprs());
    if descriptor.has_dynamic_vgprs() {
        return;
    }
    fits(Rule::VGPRS_EXCEED_ALLOCATION, KernelKey::Vgprs, descriptor.allocated_vgprs());
    if (Generation::Gfx908..=Generation::Gfx94).contains(&descriptor.facts.generation) {
        fits(Rule::VGPRS_EXCEED_ALLOCATION, KernelKey::Agprs, descriptor.allocated_agprs());
    }
}
