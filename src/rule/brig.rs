use super::Rule;

const HSAILASM: &str = "HSAILasm, the reference validator, refuses such a module (run), but for two cases in \
    docs/brig.md that rest on the manual alone. ROCm has no finalizer, and so reads no BRIG.";

old_rules! {
    BRIG:

    BRIG_HEADER_INVALID = "brig-header-invalid", Error, "HSA Programmer's Reference Manual, 18.2",
        "A BRIG module's header, section index or section headers are cut short, misaligned or out of step with its \
         size.",
        "assemble the module again, and check any step that copies or pads it",
        evidence: HSAILASM;

    BRIG_VERSION_UNSUPPORTED = "brig-version-unsupported", Error, "HSA Programmer's Reference Manual, 14.1 and 18.3.21",
        "A BRIG module is of another version than 1.0, the only one that has a reference validator.",
        "assemble it for HSAIL 1:0",
        evidence: HSAILASM;

    BRIG_RECORD_MALFORMED = "brig-record-malformed", Error, "HSA Programmer's Reference Manual, 18.2 and 18.4",
        "An entry of a BRIG section is of no known kind, is too short for its kind, or does not fit.",
        "write each entry whole, with its size rounded up to 4 and padded with zeros",
        evidence: HSAILASM;

    BRIG_OFFSET_INVALID = "brig-offset-invalid", Error, "HSA Programmer's Reference Manual, 18.3.1",
        "An offset or list in a BRIG record does not lead to the start of the entry that it must.",
        "count offsets from the start of the section, its header included, and update them when entries move",
        evidence: HSAILASM;

    BRIG_FIELD_INVALID = "brig-field-invalid", Error, "HSA Programmer's Reference Manual, 18.3",
        "A field of a BRIG record has a value that its enumeration lacks, or reserved bits are set.",
        "clear each record before filling it in, and use the values of BRIG 1.0",
        evidence: HSAILASM;

    BRIG_INSTRUCTION_INVALID = "brig-instruction-invalid", Error, "HSA Programmer's Reference Manual, 5 to 11 and 18.7",
        "An instruction has a format, type, segment or modifier that its opcode does not take, or not together.",
        "use one of the values that the message lists",
        evidence: HSAILASM;

    BRIG_OPERAND_INVALID = "brig-operand-invalid", Error, "HSA Programmer's Reference Manual, 4.16 to 4.18",
        "An instruction has too few or too many operands, or one of the wrong kind, size, type or segment.",
        "give the operand the kind and size that the instruction's types and segment call for",
        evidence: HSAILASM;

    BRIG_ACCESS_OUTSIDE_VARIABLE = "brig-access-outside-variable", Error, "HSA Programmer's Reference Manual, 4.18",
        "A load, store or atomic at a fixed offset reaches past the end of the variable that it names.",
        "lower the offset, or make the variable larger",
        evidence: HSAILASM;

    BRIG_CONSTANT_INVALID = "brig-constant-invalid", Error, "HSA Programmer's Reference Manual, 4.8, 7.1.7 and 7.1.8",
        "A constant's bytes or elements do not match its type, or an image or sampler constant contradicts itself.",
        "give the constant the size and properties that its type calls for",
        evidence: HSAILASM;

    BRIG_EXTENSION_MISSING = "brig-extension-missing", Error, "HSA Programmer's Reference Manual, 13.1",
        "A BRIG module uses an opcode or type of an extension that it does not declare.",
        "add the extension directive after the module directive",
        evidence: HSAILASM;

    BRIG_OUTSIDE_PROFILE = "brig-outside-profile", Error, "HSA Programmer's Reference Manual, 2.9 and 16.2",
        "A BRIG module uses what its profile or machine model lacks.",
        "declare the module $full or with the other machine model, or do without",
        evidence: HSAILASM;

    BRIG_NAME_INVALID = "brig-name-invalid", Error, "HSA Programmer's Reference Manual, 4.6",
        "A name is not an HSAIL identifier, or has the wrong prefix for its scope.",
        "start module names with &, local ones with % and labels with @, and go on in letters, digits, _ and .",
        evidence: HSAILASM;

    BRIG_DECLARATION_INVALID = "brig-declaration-invalid", Error, "HSA Programmer's Reference Manual, 4.3 and 4.12",
        "A variable, fbarrier, kernel, function or signature has a segment, linkage, size or alignment that it \
         cannot have where it stands.",
        "change the qualifier that the message names, or move the declaration",
        evidence: HSAILASM;

    BRIG_INITIALIZER_INVALID = "brig-initializer-invalid", Error, "HSA Programmer's Reference Manual, 4.10",
        "A variable's initializer is of another type or size, is missing, or is not allowed.",
        "initialize definitions only, with a constant of the variable's own type and size",
        evidence: HSAILASM;

    BRIG_DIRECTIVE_INVALID = "brig-directive-invalid", Error, "HSA Programmer's Reference Manual, 13 and 14",
        "A module, extension, control, pragma, loc or comment directive has a value or operand that it cannot take.",
        "give the directive what the message expects",
        evidence: HSAILASM;

    BRIG_MISPLACED = "brig-misplaced", Error, "HSA Programmer's Reference Manual, 4.3",
        "A directive or instruction is out of order, or in a scope that cannot hold it.",
        "write the module directive, extensions and declarations in that order, and in a body control directives, \
         variables and statements",
        evidence: HSAILASM;

    BRIG_SYMBOL_CONFLICT = "brig-symbol-conflict", Error, "HSA Programmer's Reference Manual, 4.3.10 and 4.6.2",
        "A name is defined twice in one scope, or its declarations disagree.",
        "rename one, or make the declarations match the definition",
        evidence: HSAILASM;

    BRIG_SYMBOL_NOT_VISIBLE = "brig-symbol-not-visible", Error, "HSA Programmer's Reference Manual, 4.6.2 and 18.5.1.1",
        "An operand names a variable, function or label that is not in scope there.",
        "declare the symbol before its use, refer to its definition, and keep branches inside their block",
        evidence: HSAILASM;

    BRIG_CALL_INVALID = "brig-call-invalid", Error, "HSA Programmer's Reference Manual, 4.3.6 and 10.2",
        "A call does not match its argument block or the function that it calls, or a function misuses an argument.",
        "give each call a block of its own, with one arg variable for each formal argument, of its type and alignment",
        evidence: HSAILASM;

    BRIG_TOO_MANY_REGISTERS = "brig-too-many-registers", Error, "HSA Programmer's Reference Manual, Appendix A",
        "A kernel or function numbers its registers past HSAIL's limits. The highest number counts, not how many \
         are used.",
        "number the registers without gaps, or move values to the spill segment",
        evidence: HSAILASM;

    BRIG_NONCONFORMING = "brig-nonconforming", Warning, "hsa-loader, docs/brig.md",
        "A BRIG module breaks the manual in a way that the reference validator lets pass.",
        "mend what the message names; a finalizer may not cope with it";

    BRIG_NOT_LOADABLE = "brig-not-loadable", Binding, "ROCr, hsa_ext_finalize.h",
        "The input holds BRIG and no code object. ROCm has no finalizer to turn BRIG into machine code.",
        "compile the kernels' source to a code object, with clang --target=amdgcn-amd-amdhsa or hipcc",
        evidence: "ROCr loads only ELF code objects. Its source for ROCm 5.2.3 says that the finalizer is no longer \
         distributed, and does not load one.";
}
