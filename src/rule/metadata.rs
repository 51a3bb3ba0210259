use super::Rule;

const METADATA: &str = "LLVM AMDGPU guide, \"Code Object V3 Metadata\" to \"Code Object V6 Metadata\"";

const HIP_REFUSES: &str =
    "HIP 6.3.3 and 7.2.4 refuse the object. ROCr reads no metadata, and loads it (run).";
const BY_KEY: &str = "HIP 6.3.3 and 7.2.4 refuse the object, crash or pack wrong arguments if the key is one that they \
    need: a name, a symbol, a segment's size, a workgroup size, an argument's place, or a list of those. They also \
    crash on a kernarg alignment that is negative or 16 MiB (run). Any other fault gives a warning. ROCr reads no metadata.";

old_rules! {
    METADATA:

    METADATA_MISSING = "metadata-missing", HipError, METADATA,
        "The object, or one of its kernels, has no metadata. HIP cannot load or find the kernel, and nothing \
         says where its arguments go.",
        "describe the kernel in an .amdgpu_metadata block, or start its entry with `hsa-loader edit \
         --from-descriptors`; for plain HSA, use the capability `missing-metadata`",
        evidence:
        "HIP 6.3.3 and 7.2.4 refuse an object with no metadata, and abort when asked for a kernel that it does \
         not list. ROCr loads both (run).";

    METADATA_MALFORMED = "metadata-malformed", HipError, "MessagePack specification",
        "The metadata note is not MessagePack that LLVM can decode, so HIP cannot load the object.",
        "build the object again, and check any tool that rewrites its notes",
        evidence: HIP_REFUSES;

    METADATA_DUPLICATE_KEY = "metadata-duplicate-key", HipError, METADATA,
        "A map has the same key twice. LLVM's decoder refuses the whole note.",
        "remove one of the two entries; in a built file, `hsa-loader edit --erase` removes the later",
        evidence: HIP_REFUSES;

    METADATA_MISSING_KEY = "metadata-missing-key", HipError, METADATA,
        "A key that LLVM's verifier requires is absent.",
        "add the key",
        evidence: BY_KEY;

    METADATA_WRONG_TYPE = "metadata-wrong-type", HipError, METADATA,
        "A value has the wrong type, or a list has the wrong length. In strict mode, a string that non-strict \
         mode would coerce is always an error, except under the validation layer.",
        "write a value of the expected type",
        evidence: BY_KEY;

    METADATA_UNKNOWN_VALUE = "metadata-unknown-value", HipError, METADATA,
        "A key that takes one of a fixed set of words has some other word.",
        "use one of the words that the key takes",
        evidence:
        "HIP takes an argument of an unknown kind for one that the caller passes by value (read), and hsa-loader \
         cannot pack it. HIP 6.3.3 and 7.2.4 ignore other unknown words (run), which give a warning.";

    METADATA_OUT_OF_RANGE = "metadata-out-of-range", HipError, METADATA,
        "A number is negative, too large, or not the power of two that it must be. LLVM checks no range.",
        "write a number in the expected range",
        evidence: BY_KEY;

    METADATA_COERCED = "metadata-coerced", Warning, METADATA,
        "Non-strict mode read a string as the number or boolean that it spells. The coerced form is what gets \
         loaded.",
        "write the value without quotes";

    METADATA_VERSION_MISMATCH = "metadata-version-mismatch", Off, METADATA,
        "`amdhsa.version` is not the one that belongs to the ELF header's code object version. Most of AITER's \
         objects are so, and HIP launches them as any other.",
        "write [1, 0] for version 3, [1, 1] for version 4, and [1, 2] for versions 5 and 6";

    METADATA_TARGET_MISSING = "metadata-target-missing", Off, METADATA,
        "`amdhsa.target` is absent although the metadata's own version requires it. Tensile leaves it out, and no \
         runtime reads it.",
        "add amdhsa.target";

    METADATA_TARGET_MISMATCH = "metadata-target-mismatch", Warning, METADATA,
        "`amdhsa.target` names another processor or feature setting than the ELF header, so the metadata may have \
         been written for other code. No runtime reads it.",
        "make amdhsa.target agree with the target that the object is built for";

    METADATA_NOTES_CONFLICT = "metadata-notes-conflict", Warning, "ROCm comgr, metadata merging",
        "The object has several metadata notes whose versions differ, or more than one with printf formats. \
         HIP silently loses the kernels of the later note.",
        "merge the notes with `hsa-loader fix`, or build the parts with one code object version, and link them \
         as bitcode (-flto) if they use printf";
}
