use super::Rule;

const LAYOUT: &str = "SPIR-V, \"Physical Layout of a SPIR-V Module and Instruction\"";

const VALIDATION: &str = "SPIR-V, \"Universal Validation Rules\"";

const SPIRV_VAL: &str = "spirv-val 2026.4, the reference validator, refuses such a module, which was run. No driver's \
    compiler was tried.";

old_rules! {
    SPIRV:

    SPIRV_HEADER_INVALID = "spirv-header-invalid", Error, LAYOUT,
        "A SPIR-V module's header is cut short, or states a version or an id bound that its consumer need not take.",
        "build the module again, for a SPIR-V version that the environment takes",
        evidence: SPIRV_VAL;

    SPIRV_INSTRUCTION_MALFORMED = "spirv-instruction-malformed", Error, LAYOUT,
        "A SPIR-V instruction's length does not suit its opcode, or the module ends within an instruction or a \
         function. The driver cannot read the module.",
        "fetch or build the file again, and check any step that copies or patches it",
        evidence: SPIRV_VAL;

    SPIRV_ID_INVALID = "spirv-id-invalid", Error, VALIDATION,
        "A SPIR-V id is zero or not below the module's bound, is defined twice, or is used and never defined.",
        "build the module again; a tool that adds instructions must give them new ids and raise the bound",
        evidence: SPIRV_VAL;

    SPIRV_ENTRY_POINT_INVALID = "spirv-entry-point-invalid", Error, VALIDATION,
        "A SPIR-V entry point names no function or no execution model, or a module that is no library has \
         no entry point.",
        "name an OpFunction in each OpEntryPoint, or declare Linkage in a module without kernels",
        evidence: SPIRV_VAL;

    SPIRV_MODEL_INVALID = "spirv-model-invalid", Error, "LLVM, User Guide for SPIR-V Target, \"Target Triples\"",
        "A SPIR-V module does not state exactly one valid memory model, or a HIP entry is not made of kernels with \
         Physical64 addressing and the OpenCL memory model, which ROCm's compiler needs.",
        "build the module again; for HIP, with --offload-arch=amdgcnspirv",
        evidence: "spirv-val 2026.4 refuses a module without one valid memory model, which was run. The demands on \
         a HIP entry are those of its triple, spirv64-amd-amdhsa, as clang 22 writes it; ROCm's compiler was not run.";

    SPIRV_IMAGE_TYPE_INVALID = "spirv-image-type-invalid", Error, "SPIR-V, OpTypeImage and OpTypeSampledImage",
        "An image or sampled-image type has parameters that contradict each other or the environment.",
        "change the image's declaration, or name the right environment with --spirv-env",
        evidence: SPIRV_VAL;

    SPIRV_IMAGE_INSTRUCTION_INVALID = "spirv-image-instruction-invalid", Error, "SPIR-V, \"Image Instructions\"",
        "An image instruction does not suit its image, its arguments, its result type or its shader stage. The \
         driver may refuse the module, or compile it to anything.",
        "change the image access in the source, or report the fault to the makers of the compiler",
        evidence: SPIRV_VAL;

    SPIRV_IMAGE_OPERAND_INVALID = "spirv-image-operand-invalid", Error, "SPIR-V, \"Image Operands\"",
        "An optional image operand, such as Lod or Offset, is missing, has the wrong type, or does not suit its \
         instruction or image.",
        "change the image access in the source, or report the fault to the makers of the compiler",
        evidence: SPIRV_VAL;

    SPIRV_CAPABILITY_MISSING = "spirv-capability-missing", Error, "SPIR-V, \"Capability\"",
        "An image type, instruction or operand needs a capability that the module does not declare.",
        "add the OpCapability, and enable the feature on the device",
        evidence: SPIRV_VAL;

    SPIRV_CAPABILITY_NOT_ALLOWED = "spirv-capability-not-allowed", Error, "SPIR-V, \"Capability\"",
        "A SPIR-V module declares a capability that its environment or its version of SPIR-V does not have, and no \
         extension that brings it.",
        "add the OpExtension, build without the feature, or name the right environment with --spirv-env",
        evidence: SPIRV_VAL;
}
