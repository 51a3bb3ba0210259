use super::Rule;

const METADATA: &str = "LLVM AMDGPU guide, \"Code Object V3 Metadata\" to \"Code Object V6 Metadata\"";

rules! {
    METADATA_MISSING = "metadata-missing", Error, METADATA,
        "The object, or one of its kernels, has no metadata. HIP cannot load or find the kernel, and nothing \
         says where its arguments go.",
        "describe the kernel in an .amdgpu_metadata block, or start its entry with `hsa-loader edit \
         --from-descriptors`; for plain HSA, use the capability `missing-metadata`";

    METADATA_MALFORMED = "metadata-malformed", Error, "MessagePack specification",
        "The metadata note is not MessagePack that LLVM can decode, so HIP cannot load the object.",
        "build the object again, and check any tool that rewrites its notes";

    METADATA_DUPLICATE_KEY = "metadata-duplicate-key", Error, METADATA,
        "A map has the same key twice. LLVM's decoder refuses the whole note.",
        "remove one of the two entries; in a built file, `hsa-loader edit --erase` removes the later";

    METADATA_MISSING_KEY = "metadata-missing-key", Error, METADATA,
        "A required key is absent.",
        "add the key";

    METADATA_WRONG_TYPE = "metadata-wrong-type", Error, METADATA,
        "A value has the wrong type, or a list has the wrong length.",
        "write a value of the expected type";

    METADATA_UNKNOWN_VALUE = "metadata-unknown-value", Error, METADATA,
        "A key that takes one of a fixed set of words has some other word.",
        "use one of the words that the key takes";

    METADATA_OUT_OF_RANGE = "metadata-out-of-range", Error, METADATA,
        "A number is negative, too large, or not the power of two that it must be. LLVM checks no range.",
        "write a number in the expected range";

    METADATA_COERCED = "metadata-coerced", Warning, METADATA,
        "Non-strict mode read a string as the number or boolean that it spells. The coerced form is what gets \
         loaded.",
        "write the value without quotes";

    METADATA_VERSION_MISMATCH = "metadata-version-mismatch", Warning, METADATA,
        "`amdhsa.version` is not the one that belongs to the ELF header's code object version. HIP goes by \
         the metadata and ROCr by the header.",
        "write [1, 0] for version 3, [1, 1] for version 4, and [1, 2] for versions 5 and 6";

    METADATA_TARGET_MISSING = "metadata-target-missing", Warning, METADATA,
        "`amdhsa.target` is absent although the metadata's own version requires it.",
        "add amdhsa.target";

    METADATA_TARGET_MISMATCH = "metadata-target-mismatch", Error, METADATA,
        "`amdhsa.target` names another processor or feature setting than the ELF header, so the metadata \
         was written for other code.",
        "make amdhsa.target agree with the target that the object is built for";

    METADATA_NOTES_CONFLICT = "metadata-notes-conflict", Warning, "ROCm comgr, metadata merging",
        "The object has several metadata notes whose versions differ, or more than one with printf formats. \
         HIP silently loses the kernels of the later note.",
        "merge the notes with `hsa-loader fix`, or build the parts with one code object version, and link them \
         as bitcode (-flto) if they use printf";
}
