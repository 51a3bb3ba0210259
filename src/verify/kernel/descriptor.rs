//! Each field of a descriptor against its target.

use crate::code_object::Kernel;
use crate::format::descriptor::{Descriptor, Field, fields};
use crate::rule::Rule;
use crate::target::Generation;
use crate::verify::Check;

pub(super) fn check(check: &mut Check, kernel: &Kernel, descriptor: &Descriptor) {
    check_reserved_bits(check, kernel, descriptor);
    let mut report = |rule, field: Field, problem: String| {
        let message = format!("the descriptor of {} {problem}", kernel.label());
        let is_only_undefined = rule == Rule::DESCRIPTOR_FIELD_INVALID && field.name != fields::WAVE32.name;
        check.add(kernel.finding_at_field(rule, field, message).warning_if(is_only_undefined));
    };
    check_values(&mut report, descriptor);
    check_registers(&mut report, descriptor);
    check_inputs(&mut report, kernel, descriptor);
}

fn check_reserved_bits(check: &mut Check, kernel: &Kernel, descriptor: &Descriptor) {
    let facts = descriptor.facts;
    for bits in descriptor.reserved_bits_set() {
        let problem = match bits.field {
            Some(field) if field.exists_on(facts.generation) => {
                format!("sets {} to {}, but it must be 0", field.name, descriptor.bits(*field))
            }
            Some(field) => format!(
                "sets bit {} ({} elsewhere), which must be 0 on {}",
                bits.first, field.name, facts.name
            ),
            None => format!("sets bit {}, which is reserved and must be 0", bits.first),
        };
        let message = format!("the descriptor of {} {problem}", kernel.label());
        let finding = kernel.finding_in_descriptor(Rule::DESCRIPTOR_FIELD_INVALID, bits.first / 8, message);
        check.add(finding.into_warning());
    }
}

fn check_values(report: &mut impl FnMut(Rule, Field, String), descriptor: &Descriptor) {
    let wave32 = descriptor.wavefront_size() == 32;
    let largest = [
        (fields::WORKITEM_ID, 2),
        (fields::NAMED_BARRIERS, 4),
        (fields::SHARED_VGPRS, if wave32 { 0 } else { 15 }),
    ];
    for (field, largest) in largest.into_iter().filter(|(field, largest)| descriptor.get(*field) > *largest) {
        let problem =
            format!("sets {} to {}, but it can be at most {largest}", field.name, descriptor.get(field));
        report(Rule::DESCRIPTOR_FIELD_INVALID, field, problem);
    }
    if descriptor.facts.generation == Generation::Gfx125 && !wave32 {
        let problem = format!("asks for waves of 64, but {} has only waves of 32", descriptor.facts.name);
        report(Rule::DESCRIPTOR_FIELD_INVALID, fields::WAVE32, problem);
    }
}

fn check_registers(report: &mut impl FnMut(Rule, Field, String), descriptor: &Descriptor) {
    const MAX_SGPRS: u32 = 112;
    let facts = descriptor.facts;
    let vgprs = descriptor.allocated_vgprs();
    let with_shared = descriptor.vgprs_with_shared();
    if with_shared > facts.max_vgprs() {
        let problem = format!("allocates {with_shared} VGPRs, but {} has {}", facts.name, facts.max_vgprs());
        report(Rule::REGISTER_LIMIT_EXCEEDED, fields::VGPR_BLOCKS, problem);
    }
    if !facts.is_rdna() && descriptor.allocated_sgprs() > MAX_SGPRS {
        let problem =
            format!("allocates {} SGPRs, but {} has {MAX_SGPRS}", descriptor.allocated_sgprs(), facts.name);
        report(Rule::REGISTER_LIMIT_EXCEEDED, fields::SGPR_BLOCKS, problem);
    }
    if let Some(offset) = descriptor.accum_offset().filter(|offset| *offset > vgprs) {
        let problem = format!("starts the AGPRs at register {offset}, but allocates only {vgprs}");
        report(Rule::VGPRS_EXCEED_ALLOCATION, fields::ACCUM_OFFSET, problem);
    }
}

/// What the GPU puts into registers before the kernel starts.
fn check_inputs(report: &mut impl FnMut(Rule, Field, String), kernel: &Kernel, descriptor: &Descriptor) {
    let (count, enabled, most) =
        (descriptor.user_sgprs(), descriptor.enabled_user_sgprs(), descriptor.facts.max_user_sgprs());
    if count < enabled {
        let problem = format!("counts {count} user SGPRs, but its enabled inputs take {enabled}");
        report(Rule::USER_SGPR_COUNT_INVALID, fields::USER_SGPRS, problem);
    } else if count > most {
        let problem = format!("counts {count} user SGPRs, but {} has {most}", descriptor.facts.name);
        report(Rule::USER_SGPR_COUNT_INVALID, fields::USER_SGPRS, problem);
    }
    let preloaded = descriptor.bits(fields::PRELOAD_LENGTH);
    let preload_end = 4 * (descriptor.bits(fields::PRELOAD_OFFSET) + preloaded);
    // Whole words are preloaded, so the last may end past an argument of one byte.
    if preloaded > 0
        && let Some(size) =
            kernel.kernarg_bytes().filter(|size| u64::from(*size).next_multiple_of(4) < preload_end.into())
    {
        let problem =
            format!("preloads arguments up to byte {preload_end}, but the kernarg segment has {size}");
        report(Rule::PRELOAD_OUTSIDE_SEGMENT, fields::PRELOAD_LENGTH, problem);
    }
    // The dispatch packet holds the kernarg address too.
    let reaches_arguments =
        descriptor.get(fields::KERNARG_POINTER) + descriptor.get(fields::DISPATCH_POINTER) + preloaded > 0;
    if !reaches_arguments && kernel.arguments().any(|argument| !argument.kind().is_hidden()) {
        let problem = "does not enable the kernarg pointer, although the kernel has arguments".into();
        report(Rule::KERNARG_POINTER_DISABLED, fields::KERNARG_POINTER, problem);
    }
    if descriptor.scratch_bytes() > 0 && descriptor.get(fields::SCRATCH_ENABLED) == 0 {
        let problem = format!(
            "has {} bytes of scratch, but does not enable the private segment",
            descriptor.scratch_bytes()
        );
        report(Rule::SCRATCH_DISABLED, fields::SCRATCH_ENABLED, problem);
    }
}
