use super::Rule;

pub(super) const DESCRIPTOR: &str = "LLVM AMDGPU guide, \"Kernel Descriptor\"";
pub(super) const KERNEL: &str = "LLVM AMDGPU guide, \"AMDHSA Code Object V3 Kernel Metadata Map\"";
pub(super) const ARGUMENT: &str = "LLVM AMDGPU guide, \"AMDHSA Code Object V3 Kernel Argument Metadata Map\"";
const PROCESSORS: &str = "LLVM AMDGPU guide, \"Processors\" and \"Memory Spaces\"";

const GUIDE_DEMANDS: &str = "LLVM's guide says that the GPU needs this. ROCr and HIP load and dispatch the kernel unchecked \
    (run). It was not tried on a GPU.";

old_rules! {
    OLD_KERNELS:

    KERNEL_SYMBOL_MISSING = "kernel-symbol-missing", HipError, KERNEL,
        "The metadata names a symbol that the runtime will not find. HIP fails to load the whole object. It is a \
         warning where only .dynsym lacks the descriptor, since ROCr reads .symtab unless LOADER_USE_DYNSYM is \
         set.",
        "make .symbol the name of a global descriptor, which is the kernel's name followed by .kd",
        evidence:
        "HIP 6.3.3 and 7.2.4 refuse the object. ROCr loads it, and finds the kernels that do have a symbol (run).";

    KERNEL_DUPLICATE = "kernel-duplicate", HipError, KERNEL,
        "Two kernels in the metadata have the same name. HIP keeps only the last. It is a warning where both have \
         the same descriptor.",
        "remove or rename one of them",
        evidence:
        "HIP 6.3.3 and 7.2.4 launch the last one for that name (run). ROCr goes by the symbols.";

    DESCRIPTOR_MISPLACED = "descriptor-misplaced", Error + FailsAtLaunch, DESCRIPTOR,
        "A kernel descriptor is not at a 64-byte boundary, or is not what gets loaded at its address. The GPU \
         reads something else. A symbol of another size than 64 is a warning, since nothing reads the size.",
        "put `.rodata` and `.p2align 6` before .amdhsa_kernel",
        evidence: GUIDE_DEMANDS;

    DESCRIPTOR_FIELD_INVALID = "descriptor-field-invalid", Error + FailsAtLaunch, DESCRIPTOR,
        "A descriptor asks for waves that its target does not have. Bits that are reserved there, and values that \
         are not defined, give a warning: nothing is known to fail on them.",
        "let the assembler write the descriptor from .amdhsa_ directives, for the right processor",
        evidence: GUIDE_DEMANDS;

    ENTRY_MISALIGNED = "entry-misaligned", Error + FailsAtLaunch, DESCRIPTOR,
        "A kernel's entry is not at a 256-byte boundary. The GPU drops the low bits and starts elsewhere.",
        "put `.p2align 8` before the kernel's label",
        evidence: GUIDE_DEMANDS;

    ENTRY_OUTSIDE_CODE = "entry-outside-code", Error + FailsAtLaunch, DESCRIPTOR,
        "A descriptor's entry lies in no executable segment. It is a warning where the kernel's function does lie \
         there, since ROCr makes the whole image executable.",
        "put the kernel's code in .text, and link the object again",
        evidence:
        "ROCr and HIP dispatch the kernel unchecked (run), so the GPU would execute data or fault. It was not \
         tried on a GPU.";

    ENTRY_SYMBOL_MISMATCH = "entry-symbol-mismatch", Warning, DESCRIPTOR,
        "A descriptor's entry is not where the function of the same name starts. The GPU goes by the descriptor, \
         so other code runs first or instead.",
        "link the object again, and check any tool that moves its code";

    KERNARG_SIZE_MISMATCH = "kernarg-size-mismatch", Warning, DESCRIPTOR,
        "The descriptor and the metadata disagree on the size of the arguments. HIP uses the second. A program \
         that asks ROCr gets the first, and may set too little aside.",
        "make .amdhsa_kernarg_size and .kernarg_segment_size equal; `hsa-loader edit --set` changes both";

    LDS_SIZE_MISMATCH = "lds-size-mismatch", Error, DESCRIPTOR,
        "The descriptor and the metadata disagree on the fixed LDS. HIP gives the kernel the second, and a \
         program that asks ROCr the first, so one of them may give too little. hsa-loader's own launches give the \
         larger, and the validation layer judges each packet.",
        "make .amdhsa_group_segment_fixed_size and .group_segment_fixed_size equal; `hsa-loader edit --set` changes both",
        evidence:
        "HIP 6.3.3 and 7.2.4 put the metadata's size in the packet (run). It is an error only in a file whose \
         kernel uses LDS and gets none that way. Any other mismatch is a warning: hipBLASLt ships both kinds.";

    SCRATCH_SIZE_MISMATCH = "scratch-size-mismatch", Warning, DESCRIPTOR,
        "The descriptor and the metadata disagree on the fixed scratch. HIP gives the kernel the second, and a \
         program that asks ROCr the first, so one of them may give too little. hsa-loader's own launches give the \
         larger, and the validation layer judges each packet.",
        "make .amdhsa_private_segment_fixed_size and .private_segment_fixed_size equal; `hsa-loader edit --set` changes both";

    WAVEFRONT_SIZE_MISMATCH = "wavefront-size-mismatch", Warning, DESCRIPTOR,
        "The descriptor and the metadata disagree on the wave size. The GPU goes by the descriptor, so code that \
         was written for the other size gives wrong results.",
        "make .wavefront_size agree with .amdhsa_wavefront_size32 and the processor";

    DYNAMIC_STACK_MISMATCH = "dynamic-stack-mismatch", Warning, DESCRIPTOR,
        "The descriptor and the metadata disagree on whether the stack is dynamic. HIP reserves a stack only \
         if the descriptor asks.",
        "make .amdhsa_uses_dynamic_stack and .uses_dynamic_stack agree";

    WGP_MODE_MISMATCH = "wgp-mode-mismatch", Warning, DESCRIPTOR,
        "The descriptor and the metadata disagree on whether workgroups span a WGP or one CU. The GPU goes by \
         the descriptor, and HIP's occupancy figures by the metadata.",
        "make .amdhsa_workgroup_processor_mode and .workgroup_processor_mode agree";

    VGPRS_EXCEED_ALLOCATION = "vgprs-exceed-allocation", Warning, DESCRIPTOR,
        "A kernel declares more vector or accumulation registers than its descriptor allocates. No runtime acts \
         on the counts. An instruction that uses such a register is the error `register-not-allocated`.",
        "raise .amdhsa_next_free_vgpr, or correct .vgpr_count, .agpr_count or .amdhsa_accum_offset";

    SGPRS_EXCEED_ALLOCATION = "sgprs-exceed-allocation", Warning, DESCRIPTOR,
        "The metadata counts more scalar registers than the descriptor allocates. Hand-written kernels often \
         overstate the count.",
        "raise .amdhsa_next_free_sgpr, or correct .sgpr_count";

    REGISTER_LIMIT_EXCEEDED = "register-limit-exceeded", Error + FailsAtLaunch, DESCRIPTOR,
        "A descriptor allocates more registers than a wave can have. The queue aborts with INVALID_ISA or \
         OUT_OF_REGISTERS.",
        "use fewer registers, and check that the descriptor was written for this processor and wave size",
        evidence:
        "LLVM's guide gives the limits, and ROCr turns the GPU's refusal into those statuses (read). It was not \
         tried on a GPU.";

    USER_SGPR_COUNT_INVALID = "user-sgpr-count-invalid", Error + FailsAtLaunch, DESCRIPTOR,
        "The user SGPR count does not cover the enabled inputs, or is more than the processor has. Inputs arrive \
         in the wrong registers.",
        "leave .amdhsa_user_sgpr_count to the assembler; if it is too high, enable or preload fewer inputs",
        evidence: GUIDE_DEMANDS;

    PRELOAD_OUTSIDE_SEGMENT = "preload-outside-segment", Warning,
        "LLVM AMDGPU guide, \"Preloaded Kernel Arguments\"",
        "The arguments to preload into registers reach past the kernarg segment, so the last of those registers \
         hold no argument.",
        "lower .amdhsa_user_sgpr_kernarg_preload_length or _offset, or raise the kernarg size";

    KERNARG_POINTER_DISABLED = "kernarg-pointer-disabled", Warning, DESCRIPTOR,
        "A kernel has arguments but gets no pointer to them. If it reads them, it reads through a register \
         that holds something else.",
        "add `.amdhsa_user_sgpr_kernarg_segment_ptr 1`";

    SCRATCH_DISABLED = "scratch-disabled", Warning, DESCRIPTOR,
        "A kernel declares scratch, but its descriptor does not have the private segment set up.",
        "add `.amdhsa_enable_private_segment 1`, or `.amdhsa_system_sgpr_private_segment_wavefront_offset 1` \
         before gfx942 and gfx11";

    LDS_LIMIT_EXCEEDED = "lds-limit-exceeded", Error + FailsAtLaunch + RecheckedInPacket, PROCESSORS,
        "A workgroup needs more LDS than the GPU has. The queue aborts with INVALID_ALLOCATION.",
        "use less shared memory, or keep the data in global memory",
        evidence:
        "ROCr loads the kernel (run), and turns the GPU's refusal into that status (read). The limits are those \
         at which clang 22 refuses.";

    SCRATCH_LIMIT_EXCEEDED = "scratch-limit-exceeded", Error + FailsAtLaunch + RecheckedInPacket, PROCESSORS,
        "A wave needs more scratch than the GPU can give one. The queue aborts with OUT_OF_RESOURCES.",
        "move large local arrays to global memory, or spill less",
        evidence:
        "ROCr loads the kernel (run), and fails when the GPU asks it for the scratch (read). The limits are those \
         at which clang 22 refuses.";

    REQUIRED_WORKGROUP_INVALID = "required-workgroup-invalid", HipError + FailsAtLaunch, KERNEL,
        "`.reqd_workgroup_size` is larger than `.max_flat_workgroup_size`, or only partly zero, so no launch \
         can satisfy it.",
        "require a workgroup of at least 1 in each dimension and within the kernel's maximum",
        evidence:
        "HIP 6.3.3 and 7.2.4 dispatch the required size in place of the caller's, and divide by a zero in it \
         (run). ROCr reads no metadata.";

    MAX_WORKGROUP_EXCEEDS_REGISTERS = "max-workgroup-exceeds-registers", Warning, KERNEL,
        "A workgroup of the kernel's own maximum size does not fit the register files. Smaller launches work; \
         one of that size aborts the queue.",
        "lower .max_flat_workgroup_size (__launch_bounds__), or use fewer registers";

}
