//! A kernel's descriptor against its metadata. ROCr reads the first and HIP the second; neither compares.

use crate::code_object::Kernel;
use crate::format::descriptor::Descriptor;
use crate::format::metadata::{KernelKey, Key};
use crate::report::Purpose;
use crate::rule::sources::DESCRIPTOR;
use crate::rule::{Rule, rules};
use crate::target::Generation;
use crate::verify::Check;

rules! {
    KERNARG_SIZE_MISMATCH {
        name: "kernarg-size-mismatch",
        severity: Warning,
        attributes: [LeftToDispatch],
        problem: "The descriptor and the metadata disagree on the size of the arguments. HIP uses the \
            second. A program that asks ROCr gets the first, and may set too little aside.",
        help: "make .amdhsa_kernarg_size and .kernarg_segment_size equal; `hsa-loader edit --set` changes \
            both",
        reference: DESCRIPTOR,
        example: Assembly [
            ".amdhsa_kernarg_size 16",
            ".kernarg_segment_size: 24",
        ],
        cases: [file(4, 0, |size| sample().in_descriptor("saxpy", KD_KERNARG, size))],
    }

    LDS_SIZE_MISMATCH {
        name: "lds-size-mismatch",
        severity: Error,
        attributes: [LeftToDispatch],
        problem: "The descriptor and the metadata disagree on the fixed LDS. HIP gives the kernel the \
            second, and a program that asks ROCr the first, so one of them may give too little. hsa-loader's \
            own launches give the larger, and the validation layer judges each packet.",
        help: "make .amdhsa_group_segment_fixed_size and .group_segment_fixed_size equal; `hsa-loader edit \
            --set` changes both",
        reference: DESCRIPTOR,
        evidence: "HIP 6.3.3 and 7.2.4 put the metadata's size in the packet (run). It is an error only in a \
            file whose kernel uses LDS and gets none that way. Any other mismatch is a warning: hipBLASLt \
            ships both kinds.",
        example: Assembly [
            "ds_write_b32 v0, v1",
            "s_endpgm",
            ".amdhsa_group_segment_fixed_size 1024",
            ".group_segment_fixed_size: 0",
        ],
        cases: [file(260, 256, |size| sample().in_descriptor("reverse", KD_LDS, size))],
    }

    SCRATCH_SIZE_MISMATCH {
        name: "scratch-size-mismatch",
        severity: Warning,
        attributes: [LeftToDispatch],
        problem: "The descriptor and the metadata disagree on the fixed scratch. HIP gives the kernel the \
            second, and a program that asks ROCr the first, so one of them may give too little. hsa-loader's \
            own launches give the larger, and the validation layer judges each packet.",
        help: "make .amdhsa_private_segment_fixed_size and .private_segment_fixed_size equal; `hsa-loader \
            edit --set` changes both",
        reference: DESCRIPTOR,
        example: Assembly [
            ".amdhsa_private_segment_fixed_size 0",
            ".private_segment_fixed_size: 64",
        ],
        cases: [file(4, 0, |size| sample().set("0/.private_segment_fixed_size", size))],
    }

    WAVEFRONT_SIZE_MISMATCH {
        name: "wavefront-size-mismatch",
        severity: Warning,
        problem: "The descriptor and the metadata disagree on the wave size. The GPU goes by the descriptor, \
            so code that was written for the other size gives wrong results.",
        help: "make .wavefront_size agree with .amdhsa_wavefront_size32 and the processor",
        reference: DESCRIPTOR,
        example: Assembly [
            r#".amdgcn_target "amdgcn-amd-amdhsa--gfx1100""#,
            ".amdhsa_wavefront_size32 1",
            ".wavefront_size: 64",
        ],
        cases: [file(64, 32, |size| Object::rdna().set("0/.wavefront_size", size))],
    }

    DYNAMIC_STACK_MISMATCH {
        name: "dynamic-stack-mismatch",
        severity: Warning,
        problem: "The descriptor and the metadata disagree on whether the stack is dynamic. HIP reserves a \
            stack only if the descriptor asks.",
        help: "make .amdhsa_uses_dynamic_stack and .uses_dynamic_stack agree",
        reference: DESCRIPTOR,
        example: Assembly [
            ".amdhsa_uses_dynamic_stack 0",
            ".uses_dynamic_stack: true",
        ],
        cases: [
            files(
                sample().set("0/.uses_dynamic_stack", true),
                saxpy_bits(KD_PROPERTIES, 11, 1, 1).remove("0/.uses_dynamic_stack"),
            ),
        ],
    }

    WGP_MODE_MISMATCH {
        name: "wgp-mode-mismatch",
        severity: Warning,
        problem: "The descriptor and the metadata disagree on whether workgroups span a WGP or one CU. The \
            GPU goes by the descriptor, and HIP's occupancy figures by the metadata.",
        help: "make .amdhsa_workgroup_processor_mode and .workgroup_processor_mode agree",
        reference: DESCRIPTOR,
        example: Assembly [
            r#".amdgcn_target "amdgcn-amd-amdhsa--gfx1100""#,
            ".amdhsa_workgroup_processor_mode 0",
            ".workgroup_processor_mode: 1",
        ],
        cases: [file(0, 1, |mode| Object::rdna().set("0/.workgroup_processor_mode", mode))],
    }

    VGPRS_EXCEED_ALLOCATION {
        name: "vgprs-exceed-allocation",
        severity: Warning,
        attributes: [LeftToDispatch],
        problem: "A kernel declares more vector or accumulation registers than its descriptor allocates. No \
            runtime acts on the counts. An instruction that uses such a register is the error \
            `register-not-allocated`.",
        help: "raise .amdhsa_next_free_vgpr, or correct .vgpr_count, .agpr_count or .amdhsa_accum_offset",
        reference: DESCRIPTOR,
        example: Assembly [
            ".amdhsa_next_free_vgpr 8",
            ".vgpr_count: 12",
        ],
        cases: [
            file(9, 8, |count| saxpy_bits(KD_RSRC1, 0, 6, 0).set("0/.vgpr_count", count)),
            file(5, 4, |count| saxpy_bits(KD_RSRC1, 0, 6, 0).set("0/.agpr_count", count)),
            file(2, 1, |offset| saxpy_bits(KD_RSRC1, 0, 6, 0).in_descriptor("saxpy", KD_RSRC3, offset)),
        ],
    }

    SGPRS_EXCEED_ALLOCATION {
        name: "sgprs-exceed-allocation",
        severity: Warning,
        attributes: [LeftToDispatch],
        problem: "The metadata counts more scalar registers than the descriptor allocates. Hand-written \
            kernels often overstate the count.",
        help: "raise .amdhsa_next_free_sgpr, or correct .sgpr_count",
        reference: DESCRIPTOR,
        example: Assembly [
            ".amdhsa_next_free_sgpr 16",
            ".sgpr_count: 48",
        ],
        cases: [file(33, 32, |count| saxpy_bits(KD_RSRC1, 6, 4, 2).set("0/.sgpr_count", count))],
    }
}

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
            let (name, label) = (key.name(), kernel.quoted_name());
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
            let (name, label) = (key.name(), kernel.quoted_name());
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
