use super::Rule;

const BUNDLER: &str = "Clang Offload Bundler, \"Bundled Binary File Layout\"";

const KPACK: &str = "ROCm kpack, runtime loader";

rules! {
    NO_DEVICE_CODE = "no-device-code", Binding, BUNDLER,
        "The input holds no AMDGPU code, so there is nothing to check or load.",
        "name a code object, an offload bundle, or a program or library that was built with --offload-arch";

    CONTAINER_DAMAGED = "container-damaged", Error, BUNDLER,
        "A host file or bundle is cut short or corrupt, so some of its device code cannot be reached.",
        "fetch or build the file again, and check any step that copies, strips or patches it";

    CONTAINER_UNSUPPORTED = "container-unsupported", Warning, BUNDLER,
        "A container is encrypted, or of a kind, version or compression that hsa-loader does not open. What it \
         holds is not checked.",
        "unpack or link it and check the result, or update hsa-loader";

    BUNDLE_HEADER_TOO_LONG = "bundle-header-too-long", Error, "HIP, hip_fatbin.cpp",
        "A plain bundle's list of entries ends past the 4,096 bytes that HIP reads, so HIP finds no code in it.",
        "build for fewer targets, use generic ones, or compress the bundle with --offload-compress";

    LIMIT_EXCEEDED = "limit-exceeded", Binding, "hsa-loader, docs/formats.md",
        "The input is past one of the limits that bound time and memory. They lie far above real files.",
        "the file is most likely corrupt; build it again";

    FILE_UNREADABLE = "file-unreadable", Binding, "hsa-loader, docs/formats.md",
        "A file in a directory, or an archive that a library refers to, cannot be read. It may well be sound, but \
         it is not checked.",
        "make the file readable, or name only the files that are wanted";

    OUT_OF_MEMORY = "out-of-memory", Binding, "hsa-loader, docs/formats.md",
        "There is not enough memory to decompress a part of the input. It may well be sound, but it is not checked.",
        "allow the process more memory, or use fewer threads";

    BUNDLE_LABEL_MISMATCH = "bundle-label-mismatch", Error, "Clang Offload Bundler, \"Bundle Entry ID\"",
        "A bundle entry's label promises devices that its code does not run on. HIP picks an entry by its \
         label, and the load then fails.",
        "give clang-offload-bundler its --targets and its inputs in the same order";

    TARGET_MISSING = "target-missing", Binding, "Clang Offload Bundler, \"Compatibility Rules for Target ID\"",
        "There is no code for the device: none for its processor or generic family with matching xnack and \
         sramecc. HIP reports hipErrorNoBinaryForGpu or an invalid device function.",
        "rebuild with --offload-arch for the device";

    SIDE_FILES_ONLY_GENERIC = "side-files-only-generic", Warning, "Tensile, library lookup",
        "A folder of Tensile files serves the device only through a generic target. Tensile looks its files up \
         by the device's own name, and may find none.",
        "build the Tensile library for the device's own processor";

    KPACK_ARCHIVE_MISSING = "kpack-archive-missing", Warning, KPACK,
        "A library keeps its device code in kpack archives, and none of it was found, so none was checked.",
        "install the package with the archives, and check the library where it is installed";

    KPACK_ENTRY_MISSING = "kpack-entry-missing", Error, KPACK,
        "Some of a library's bundles are in none of its kpack archives. HIP reports hipErrorInvalidImage.",
        "install the library and its archives from the same build";

    KPACK_FALLBACK_NEEDED = "kpack-fallback-needed", Warning, KPACK,
        "The most specific archive for the device lacks bundles that a plainer one has. Some releases of kpack \
         stop at the first, and HIP reports hipErrorInvalidImage.",
        "update ROCm, or put every bundle into the archive for each feature setting";
}
