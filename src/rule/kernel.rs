use super::Rule;

pub(super) const DESCRIPTOR: &str = "LLVM AMDGPU guide, \"Kernel Descriptor\"";
pub(super) const KERNEL: &str = "LLVM AMDGPU guide, \"AMDHSA Code Object V3 Kernel Metadata Map\"";
pub(super) const ARGUMENT: &str = "LLVM AMDGPU guide, \"AMDHSA Code Object V3 Kernel Argument Metadata Map\"";
const PROCESSORS: &str = "LLVM AMDGPU guide, \"Processors\" and \"Memory Spaces\"";

rules! {
    KERNEL_SYMBOL_MISSING = "kernel-symbol-missing", Error, KERNEL,
        "The metadata names a symbol that the runtime will not find, or .dynsym does not have a descriptor where \
         .symtab does. HIP fails to load the whole object.",
        "make .symbol the name of a global descriptor, which is the kernel's name followed by .kd";

    KERNEL_DUPLICATE = "kernel-duplicate", Error, KERNEL,
        "Two kernels in the metadata have the same name. HIP keeps only the last.",
        "remove or rename one of them";

    DESCRIPTOR_MISPLACED = "descriptor-misplaced", Error, DESCRIPTOR,
        "A kernel descriptor is not a 64-byte object at a 64-byte boundary, or is not what gets loaded at its \
         address. The GPU reads something else.",
        "put `.rodata` and `.p2align 6` before .amdhsa_kernel";

    DESCRIPTOR_FIELD_INVALID = "descriptor-field-invalid", Error, DESCRIPTOR,
        "A descriptor sets bits that are reserved on its target, or gives a field a value that is not defined.",
        "let the assembler write the descriptor from .amdhsa_ directives, for the right processor";

    ENTRY_MISALIGNED = "entry-misaligned", Error, DESCRIPTOR,
        "A kernel's entry is not at a 256-byte boundary. The GPU drops the low bits and starts elsewhere.",
        "put `.p2align 8` before the kernel's label";

    ENTRY_OUTSIDE_CODE = "entry-outside-code", Error, DESCRIPTOR,
        "A descriptor's entry lies in no executable segment.",
        "put the kernel's code in .text, and link the object again";

    ENTRY_SYMBOL_MISMATCH = "entry-symbol-mismatch", Error, DESCRIPTOR,
        "A descriptor's entry is not where the function of the same name starts, so other code would run.",
        "link the object again, and check any tool that moves its code";

    KERNARG_SIZE_MISMATCH = "kernarg-size-mismatch", Error, DESCRIPTOR,
        "The descriptor and the metadata disagree on the size of the arguments. ROCr reports the first and \
         HIP uses the second.",
        "make .amdhsa_kernarg_size and .kernarg_segment_size equal; `hsa-loader edit --set` changes both";

    LDS_SIZE_MISMATCH = "lds-size-mismatch", Error, DESCRIPTOR,
        "The descriptor and the metadata disagree on the fixed LDS. ROCr reports the first and HIP uses the \
         second.",
        "make .amdhsa_group_segment_fixed_size and .group_segment_fixed_size equal; `hsa-loader edit --set` changes both";

    SCRATCH_SIZE_MISMATCH = "scratch-size-mismatch", Error, DESCRIPTOR,
        "The descriptor and the metadata disagree on the fixed scratch. ROCr reports the first and HIP uses \
         the second.",
        "make .amdhsa_private_segment_fixed_size and .private_segment_fixed_size equal; `hsa-loader edit --set` changes both";

    WAVEFRONT_SIZE_MISMATCH = "wavefront-size-mismatch", Error, DESCRIPTOR,
        "The descriptor and the metadata disagree on the wave size. The GPU goes by the descriptor.",
        "make .wavefront_size agree with .amdhsa_wavefront_size32 and the processor";

    DYNAMIC_STACK_MISMATCH = "dynamic-stack-mismatch", Warning, DESCRIPTOR,
        "The descriptor and the metadata disagree on whether the stack is dynamic. HIP reserves a stack only \
         if the descriptor asks.",
        "make .amdhsa_uses_dynamic_stack and .uses_dynamic_stack agree";

    WGP_MODE_MISMATCH = "wgp-mode-mismatch", Warning, DESCRIPTOR,
        "The descriptor and the metadata disagree on whether workgroups span a WGP or one CU. The GPU goes by \
         the descriptor, and HIP's occupancy figures by the metadata.",
        "make .amdhsa_workgroup_processor_mode and .workgroup_processor_mode agree";

    VGPRS_EXCEED_ALLOCATION = "vgprs-exceed-allocation", Error, DESCRIPTOR,
        "A kernel needs more vector or accumulation registers than its descriptor allocates. Registers past \
         the allocation do not hold their values.",
        "raise .amdhsa_next_free_vgpr, or correct .vgpr_count, .agpr_count or .amdhsa_accum_offset";

    SGPRS_EXCEED_ALLOCATION = "sgprs-exceed-allocation", Warning, DESCRIPTOR,
        "The metadata counts more scalar registers than the descriptor allocates. Hand-written kernels often \
         overstate the count.",
        "raise .amdhsa_next_free_sgpr, or correct .sgpr_count";

    REGISTER_LIMIT_EXCEEDED = "register-limit-exceeded", Error, DESCRIPTOR,
        "A descriptor allocates more registers than a wave can have. The queue aborts with INVALID_ISA or \
         OUT_OF_REGISTERS.",
        "use fewer registers, and check that the descriptor was written for this processor and wave size";

    USER_SGPR_COUNT_INVALID = "user-sgpr-count-invalid", Error, DESCRIPTOR,
        "The user SGPR count does not cover the enabled inputs, or is more than the processor has. Inputs arrive \
         in the wrong registers.",
        "leave .amdhsa_user_sgpr_count to the assembler; if it is too high, enable or preload fewer inputs";

    PRELOAD_OUTSIDE_SEGMENT = "preload-outside-segment", Error,
        "LLVM AMDGPU guide, \"Preloaded Kernel Arguments\"",
        "The arguments to preload into registers reach past the kernarg segment.",
        "lower .amdhsa_user_sgpr_kernarg_preload_length or _offset, or raise the kernarg size";

    KERNARG_POINTER_DISABLED = "kernarg-pointer-disabled", Warning, DESCRIPTOR,
        "A kernel has arguments but gets no pointer to them. If it reads them, it reads through a register \
         that holds something else.",
        "add `.amdhsa_user_sgpr_kernarg_segment_ptr 1`";

    SCRATCH_DISABLED = "scratch-disabled", Warning, DESCRIPTOR,
        "A kernel declares scratch, but its descriptor does not have the private segment set up.",
        "add `.amdhsa_enable_private_segment 1`, or `.amdhsa_system_sgpr_private_segment_wavefront_offset 1` \
         before gfx942 and gfx11";

    LDS_LIMIT_EXCEEDED = "lds-limit-exceeded", Error, PROCESSORS,
        "A workgroup needs more LDS than the GPU has. The queue aborts with INVALID_ALLOCATION.",
        "use less shared memory, or keep the data in global memory";

    SCRATCH_LIMIT_EXCEEDED = "scratch-limit-exceeded", Error, PROCESSORS,
        "A wave needs more scratch than the GPU can give one. The queue aborts with OUT_OF_RESOURCES.",
        "move large local arrays to global memory, or spill less";

    REQUIRED_WORKGROUP_INVALID = "required-workgroup-invalid", Error, KERNEL,
        "`.reqd_workgroup_size` is larger than `.max_flat_workgroup_size`, or only partly zero, so no launch \
         can satisfy it.",
        "require a workgroup of at least 1 in each dimension and within the kernel's maximum";

    MAX_WORKGROUP_EXCEEDS_REGISTERS = "max-workgroup-exceeds-registers", Warning, KERNEL,
        "A workgroup of the kernel's own maximum size does not fit the register files. Smaller launches work; \
         one of that size aborts the queue.",
        "lower .max_flat_workgroup_size (__launch_bounds__), or use fewer registers";

    ARGUMENT_OUTSIDE_SEGMENT = "argument-outside-segment", Error, ARGUMENT,
        "An argument ends past the kernarg segment, so it is cut off or written over other memory.",
        "raise .kernarg_segment_size and .amdhsa_kernarg_size, or correct the argument";

    PADDING_OUTSIDE_SEGMENT = "padding-outside-segment", Warning, ARGUMENT,
        "An argument that is only padding ends past the kernarg segment. The kernel does not read it.",
        "drop the padding, or raise .kernarg_segment_size and .amdhsa_kernarg_size";

    ARGUMENT_OVERLAP = "argument-overlap", Error, ARGUMENT,
        "Two arguments share bytes, so setting one changes the other.",
        "correct .offset or .size";

    ARGUMENT_MISALIGNED = "argument-misaligned", Warning, ARGUMENT,
        "A pointer or hidden argument is not aligned to its size. Scalar loads ignore the low address bits.",
        "move the argument to a multiple of its size";

    ARGUMENT_SIZE_UNUSUAL = "argument-size-unusual", Warning, ARGUMENT,
        "A pointer or hidden argument does not have the size of its kind, so the runtime writes too much or \
         too little.",
        "correct .size or .value_kind";

    HIDDEN_ARGUMENT_MISPLACED = "hidden-argument-misplaced", Warning,
        "LLVM AMDGPU guide, \"Code Object V5 Metadata\"",
        "From version 5 on, hidden arguments have fixed places in one block, where compiled code reads them. \
         This one is declared elsewhere, and the runtime fills it where it is declared.",
        "move the argument to its place in the block";
}
