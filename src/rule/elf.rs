use super::Rule;

const HEADER: &str = "LLVM AMDGPU guide, \"ELF Code Object: Header\"";
const SYMBOLS: &str = "LLVM AMDGPU guide, \"ELF Code Object: Symbols\"";
const RELOCATIONS: &str = "LLVM AMDGPU guide, \"ELF Code Object: Relocation Records\"";

const REFUSED: &str = "ROCr 5.2.3, 6.3.3 and 7.2.4 refuse the object, and so HIP does (run).";

old_rules! {
    ELF:

    ELF_HEADER_INVALID = "elf-header-invalid", Binding, HEADER,
        "The ELF header is not that of a 64-bit little-endian AMDGPU file.",
        "build the object again for the triple amdgcn-amd-amdhsa",
        evidence: REFUSED;

    ELF_TRUNCATED = "elf-truncated", Binding, "System V ABI, \"Object Files\"",
        "A table, segment or section reaches past the end of the object. ROCr never looks at the size of \
         the buffer, and crashes.",
        "the file was cut short or its headers are corrupt; copy or build it again",
        evidence:
        "ROCr 5.2.3, 6.3.3 and 7.2.4 read past the buffer, and crash where nothing lies there (run).";

    OS_ABI_NOT_HSA = "os-abi-not-hsa", Error, HEADER,
        "The object was built for PAL, Mesa or no operating system, and ROCr refuses it.",
        "compile with --target=amdgcn-amd-amdhsa",
        evidence: REFUSED;

    OBJECT_NOT_LINKED = "object-not-linked", Error, HEADER,
        "The object is not a shared object. A compiler's or assembler's output has no segments, and its \
         descriptors do not yet point at their code.",
        "link it with `ld.lld -shared`, or check it as it is with the capability `relocatable`",
        evidence:
        "HIP 6.3.3 and 7.2.4 refuse every type but DYN (run). ROCr ignores the type, and refuses an object that \
         has no segments (read).";

    VERSION_OBSOLETE = "version-obsolete", Binding, HEADER,
        "The object is of version 1, or of version 2 without the notes that name its version and processor. One \
         that only lies in a host binary, as three do in every ROCr, is listed as not checked instead.",
        "rebuild it as code object version 4 or later",
        evidence:
        "HIP 6.3.3 and 7.2.4 refuse version 1. Debian's ROCr 5.2.3 and 7.2.4 abort on it, and 6.3.3 loads it \
         (run).";

    VERSION_UNKNOWN = "version-unknown", Warning, HEADER,
        "The code object version is newer than 6. Only the ELF structure is checked.",
        "update hsa-loader, or build with -mcode-object-version=6";

    PROCESSOR_MISSING = "processor-missing", Error, HEADER,
        "The object names no GPU that HSA runs on, and ROCr refuses it.",
        "compile or assemble with -mcpu, such as -mcpu=gfx942",
        evidence: REFUSED;

    PROCESSOR_UNKNOWN = "processor-unknown", Warning, HEADER,
        "The object is for a processor that hsa-loader does not know: a newer one, or a corrupt number. Only \
         the ELF structure is checked. A runtime that does not know it either refuses the object.",
        "update hsa-loader; the capability `unknown-processors` accepts it in silence";

    TARGET_FLAGS_INVALID = "target-flags-invalid", Error, HEADER,
        "`e_flags` names a target that cannot exist: a feature that the processor lacks, or a generic target \
         before version 6 or without its generic version. ROCr refuses it.",
        "build the object again with a valid target id",
        evidence: REFUSED;

    SEGMENT_INVALID = "segment-invalid", Binding, "System V ABI, \"Program Header\"",
        "Loadable segments are missing, out of order, overlapping, far too large, or larger in the file than in \
         memory. ROCr sizes the image by the last segment and copies every segment into it unchecked.",
        "link the object again, and check any linker script or tool that rewrites it",
        evidence:
        "ROCr 5.2.3, 6.3.3 and 7.2.4 write past the image, and crash if that is far (run). Where segments \
         overlap, one overwrites the other, so what runs is not what was checked (read).";

    IMAGE_BASE_NOT_ZERO = "image-base-not-zero", Hazard, "ROCr, loader/executable.cpp",
        "The first loadable segment is not at address 0. A ROCr that was built with assertions, as Debian's is, \
         aborts on it.",
        "link at address 0: drop --image-base and -N, and start a linker script with `. = SIZEOF_HEADERS`",
        evidence:
        "Debian's ROCr 5.2.3 aborts, and conda-forge's 6.3.3 loads the object (run).";

    EMPTY_VARIABLE_AT_END = "empty-variable-at-end", Hazard, "ROCr, loader/executable.cpp",
        "A variable of no size lies at the very end of the image. A ROCr that was built with assertions, as \
         Debian's is, aborts on it.",
        "give the variable a size of at least one byte, or make it static",
        evidence:
        "Debian's ROCr 5.2.3 aborts, and conda-forge's 6.3.3 loads the object (run).";

    SECTION_INVALID = "section-invalid", Binding, "System V ABI, \"Sections\"",
        "The section table is missing, or a section has a name, type, link or size that ROCr would misread or \
         follow out of bounds.",
        "link the object again, and check any tool that strips or rewrites it",
        evidence:
        "ROCr 5.2.3, 6.3.3 and 7.2.4 crash on a bad type, link or size, and refuse an object with no sections \
         (run).";

    NOTE_INVALID = "note-invalid", Binding, "System V ABI, \"Note Section\"",
        "A note record does not fit the section or segment that holds it. ROCr walks the notes unchecked.",
        "link the object again, and check any tool that rewrites its notes",
        evidence:
        "HIP 6.3.3 and 7.2.4 refuse the object. ROCr reads only the notes of version 2, and crashes on those \
         (run).";

    SYMBOL_INVALID = "symbol-invalid", Binding, SYMBOLS,
        "A symbol has a name, section or address that ROCr would follow out of bounds.",
        "link the object again, and check any tool that rewrites it",
        evidence:
        "ROCr 5.2.3, 6.3.3 and 7.2.4 crash on a bad section, and hand out addresses beyond the image (run). They \
         read .dynsym only if LOADER_USE_DYNSYM is set (read).";

    SYMBOL_DUPLICATE = "symbol-duplicate", Error, SYMBOLS,
        "Two global variables or descriptors have the same name, and ROCr refuses the object.",
        "rename one of them, or make it local",
        evidence: REFUSED;

    SYMBOL_UNDEFINED = "symbol-undefined", Error, RELOCATIONS,
        "A relocation uses, or the object declares, a symbol that nothing defines. ROCr refuses the object \
         without naming the symbol, or writes a wrong address.",
        "link in what defines it; if the application defines it, use the capability `external-symbols`",
        evidence: REFUSED;

    OBJECT_STRIPPED = "object-stripped", Error, SYMBOLS,
        "The object has lost `.symtab` and `.strtab`. ROCr then finds no kernel in it, and HIP cannot read it.",
        "do not strip code objects fully; `llvm-strip --strip-debug` is safe",
        evidence:
        "ROCr 5.2.3, 6.3.3 and 7.2.4 find no kernel, and HIP 6.3.3 and 7.2.4 refuse the object (run).";

    RELOCATION_INVALID = "relocation-invalid", Binding, RELOCATIONS,
        "A relocation writes outside the loaded image, or refers to a symbol that is not there. ROCr applies \
         it unchecked.",
        "link the object again, and check any tool that rewrites it",
        evidence:
        "ROCr 5.2.3, 6.3.3 and 7.2.4 write or read out of bounds, and crash if that is far (run).";

    RELOCATION_UNSUPPORTED = "relocation-unsupported", Error, RELOCATIONS,
        "A dynamic relocation is of a kind that ROCr refuses or skips.",
        "compile as position-independent code, and link with plain `ld.lld -shared`",
        evidence:
        "ROCr 5.2.3, 6.3.3 and 7.2.4 refuse an unknown type (run). They skip other kinds of section, which leaves \
         the addresses wrong (read).";
}
