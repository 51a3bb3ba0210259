use super::Rule;
use super::kernel::DESCRIPTOR;

const INITIAL_STATE: &str = "LLVM AMDGPU guide, \"Initial Kernel Execution State\"";
const FORMATS: &str = "AMD's ISA guide for the processor, \"Microcode Formats\"";
const FLOW: &str = "AMD's ISA guide for the processor, \"Program Flow Control\"";

const BY_THE_GUIDES: &str = "The GPU, under every runtime, once a wave takes that path. By AMD's ISA guides a wave \
    executes whatever its program counter points to until it meets s_endpgm. Not run on hardware.";

old_rules! {
    MACHINE_CODE:

    REGISTER_NOT_ALLOCATED = "register-not-allocated", Error, DESCRIPTOR,
        "An instruction names a VGPR, AGPR or SGPR beyond those that the kernel's descriptor allocates. The GPU \
         reads another register or drops the result, and reports nothing. It is only a warning for a VGPR within the \
         larger block that an RDNA processor rounds the count up to.",
        "raise .amdhsa_next_free_vgpr or .amdhsa_next_free_sgpr, or use a lower register",
        evidence: "The GPU, under every runtime. AMD's CDNA and RDNA ISA guides say that an out-of-range source reads \
         register 0, and that an out-of-range destination is not written. Not run on hardware.";

    INSTRUCTION_UNSUPPORTED = "instruction-unsupported", Error, FORMATS,
        "An instruction exists on other processors, but not on the one that the object is for, or not in waves of \
         the kernel's size. The wave traps, or does something else.",
        "replace the instruction, or build for a processor and wave size that have it",
        evidence: "The GPU, under every runtime. LLVM 22 decodes the words for other processors or waves, and not for \
         this one. Not run on hardware.";

    INSTRUCTION_UNKNOWN = "instruction-unknown", Warning, FORMATS,
        "A kernel reaches words that are no instruction that we know. They may be data, or newer than our tables. \
         What follows them is not checked.",
        "branch around any data in the code; if the instruction is new, update hsa-loader";

    BRANCH_OUTSIDE_CODE = "branch-outside-code", Error, FLOW,
        "A branch leads out of the executable segments. The wave faults, or executes data.",
        "branch to a label in the code, and let the assembler work out the distance",
        evidence: BY_THE_GUIDES;

    BRANCH_INTO_INSTRUCTION = "branch-into-instruction", Error, FLOW,
        "A branch leads into the middle of an instruction, so the wave executes its operands.",
        "branch to a label, and let the assembler work out the distance",
        evidence: BY_THE_GUIDES;

    CODE_RUNS_OFF_END = "code-runs-off-end", Error, FLOW,
        "A path through a kernel has nothing that ends it, so the wave runs on into padding or the next function.",
        "end every path with s_endpgm",
        evidence: BY_THE_GUIDES;

    CONTROL_FLOW_SUSPECT = "control-flow-suspect", Warning, FLOW,
        "A branch leads into what reads as the middle of an instruction, but may be data. Or a path through compiled \
         code runs off the end, which is sound only if the source is right to call it unreachable.",
        "branch only to labels, and end every path with s_endpgm";

    LOAD_OUTSIDE_KERNARGS = "load-outside-kernargs", Warning, INITIAL_STATE,
        "A scalar load through the kernarg pointer starts beyond the kernarg segment, so it reads no argument.",
        "correct the offset, or raise .kernarg_segment_size and .amdhsa_kernarg_size";

    SGPR_NOT_ENABLED = "sgpr-not-enabled", Warning, INITIAL_STATE,
        "An instruction reads an SGPR that the descriptor does not have filled, and that no earlier instruction \
         writes. It holds whatever the last wave left there.",
        "enable the input with its .amdhsa_user_sgpr_ or .amdhsa_system_sgpr_ directive, or write the register first";
}
