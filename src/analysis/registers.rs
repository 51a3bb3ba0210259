//! Does the code name a register that the descriptor does not allocate?

use amdgpu_isa::{RegisterFile, Registers};

use super::Code;
use crate::format::descriptor::Descriptor;
use crate::rule::{Rule, rules};

rules! {
    REGISTER_NOT_ALLOCATED {
        name: "register-not-allocated",
        severity: Error,
        problem: "An instruction names a VGPR, AGPR or SGPR beyond those that the kernel's descriptor allocates. \
            The GPU reads another register or drops the result, and reports nothing. It is only a warning for a \
            VGPR within the larger block that an RDNA processor rounds the count up to.",
        help: "raise .amdhsa_next_free_vgpr or .amdhsa_next_free_sgpr, or use a lower register",
        reference: "LLVM AMDGPU guide, \"Kernel Descriptor\"",
        evidence: "The GPU, under every runtime. AMD's CDNA and RDNA ISA guides say that an out-of-range source \
            reads register 0, and that an out-of-range destination is not written. Not run on hardware.",
        example: Assembly [".amdhsa_next_free_vgpr 8", "v_mov_b32 v8, 0", "s_endpgm"],
        cases: [file(8, 7, |vgpr| saxpy_of(&[clear_vgpr(vgpr), S_ENDPGM])).says("names v8")],
    }
}

/// How many SGPRs, VGPRs and AGPRs the code may name. Hand-written kernels reach their AGPRs as VGPRs past
/// `accum_offset`, so VGPRs count against the whole.
pub(super) fn allocation(descriptor: &Descriptor) -> [u32; 3] {
    let vgprs = if descriptor.has_dynamic_vgprs() { u32::MAX } else { descriptor.vgprs_with_shared() };
    [descriptor.allocated_sgprs(), vgprs, descriptor.allocated_agprs()]
}

pub(super) fn check(code: &Code) {
    for (registers, at) in code.summary.highest.iter().flatten() {
        check_highest(code, *registers, *at);
    }
    if code.descriptor.has_dynamic_vgprs() {
        code.not_checked("VGPRs of kernels that allocate them as they run");
    }
}

fn check_highest(code: &Code, registers: Registers, at: usize) {
    let descriptor = &code.descriptor;
    let allocated = allocation(descriptor)[registers.file as usize];
    if registers.end() <= allocated {
        return;
    }
    let (noun, directive, before, granted) = match registers.file {
        RegisterFile::Sgpr => ("SGPRs", "sgpr", 0, allocated),
        RegisterFile::Vgpr => ("VGPRs", "vgpr", 0, descriptor.granted_vgprs()),
        _ => ("AGPRs", "vgpr", descriptor.accum_offset().unwrap_or(0), allocated),
    };
    let mut problem = format!("names {registers}, but the descriptor allocates {allocated} {noun}");
    let is_harmless = registers.end() <= granted;
    if is_harmless {
        problem +=
            &format!(", and it works only because {} rounds them up to {granted}", descriptor.facts.name);
    }
    let help = format!(
        "raise .amdhsa_next_free_{directive} to {}, or use a lower register",
        before + registers.end()
    );
    code.add(code.finding(Rule::REGISTER_NOT_ALLOCATED, at, problem).with_help(help).warning_if(is_harmless));
}
