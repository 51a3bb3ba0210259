use super::Rule;

const BUNDLER: &str = "Clang Offload Bundler, \"Bundled Binary File Layout\"";

const KPACK: &str = "ROCm kpack, runtime loader";

const UNCHECKED: &str =
    "No runtime is known to fail. The check itself could not be made, so there is no pass to give.";

old_rules! {
    CONTAINERS:

    NO_DEVICE_CODE = "no-device-code", Binding, BUNDLER,
        "The input holds no AMDGPU code, so there is nothing to check or load.",
        "name a code object, an offload bundle, or a program or library that was built with --offload-arch",
        evidence: UNCHECKED;

    CONTAINER_DAMAGED = "container-damaged", Error + HidesCode, BUNDLER,
        "A host file or bundle is cut short or corrupt, so some of its device code cannot be reached.",
        "fetch or build the file again, and check any step that copies, strips or patches it",
        evidence:
        "HIP 6.3.3 and 7.2.4 refuse a bundle that does not expand, and read past the end of one that is cut \
         short. glibc refuses a library whose segments cannot be mapped (run).";

    CONTAINER_UNSUPPORTED = "container-unsupported", Warning + HidesCode, BUNDLER,
        "Something may hold device code, and was not opened: a package or a compressed file, a link to a folder, \
         or a container that is encrypted or of a newer version. No verdict covers what it holds.",
        "unpack or link it and check the result, or update hsa-loader";

    KERNEL_FILE_UNUSABLE = "kernel-file-unusable", Warning + HidesCode, "hsa-loader, docs/formats.md",
        "A file is named like device code, and holds none: it is empty, a Git LFS pointer, a link to nothing, or in \
         no known format. Whatever loads it by that name fails. No verdict covers what it should hold.",
        "fetch or build the file again, or remove it";

    BUNDLE_HASH_MISMATCH = "bundle-hash-mismatch", Warning, "Clang Offload Bundler, \"Compression and Decompression\"",
        "A compressed bundle expands to other bytes than its hash was made from. Either it is corrupt, or a tool \
         rewrote it and kept the hash. HIP does not check the hash. It runs whatever comes out, or what comgr has \
         cached under that hash.",
        "fetch or build the file again, and check any step that copies, strips or patches it";

    BUNDLE_VERSION_OBSOLETE = "bundle-version-obsolete", Error, "HIP, hip_code_object.cpp",
        "A compressed bundle is of version 1, which clang 18 writes. It does not state its size, so HIP reads past \
         its end.",
        "rebuild with clang 19 or later, or with --no-offload-compress",
        evidence:
        "HIP 6.3.3, 6.4.3 and 7.2.4 refuse it or abort if the method is zstd, and load it with zlib (run). It is an \
         error where HIP is known to be the loader: in a fat binary, or with `--rocm`.";

    BUNDLE_HEADER_TOO_LONG = "bundle-header-too-long", Error, "HIP, hip_fatbin.cpp",
        "A plain bundle's list of entries ends past the 4,096 bytes that HIP reads, so HIP finds no code in it.",
        "build for fewer targets, use generic ones, or compress the bundle with --offload-compress",
        evidence:
        "HIP 6.4.3 and 7.2.4 refuse the bundle, and 6.3.3 finds only the entries in those bytes (run). \
         hsa-loader's own loader reads it all, so there it is no error.";

    LIMIT_EXCEEDED = "limit-exceeded", Binding + HidesCode, "hsa-loader, docs/formats.md",
        "The input is past one of the limits that bound time and memory. They lie far above real files.",
        "the file is most likely corrupt; build it again",
        evidence: UNCHECKED;

    FILE_UNREADABLE = "file-unreadable", Binding + HidesCode, "hsa-loader, docs/formats.md",
        "A file or a folder in a directory, or an archive that a library refers to, cannot be read, or it changed \
         while it was read. It may well be sound, but it is not checked.",
        "make the file readable, or name only the files that are wanted",
        evidence: UNCHECKED;

    OUT_OF_MEMORY = "out-of-memory", Binding + HidesCode, "hsa-loader, docs/formats.md",
        "There is not enough memory to decompress a part of the input. It may well be sound, but it is not checked.",
        "allow the process more memory, or use fewer threads",
        evidence: UNCHECKED;

    BUNDLE_LABEL_MISMATCH = "bundle-label-mismatch", Error, "Clang Offload Bundler, \"Bundle Entry ID\"",
        "A bundle entry's label promises devices that its code does not run on. HIP picks an entry by its \
         label, and the load then fails.",
        "give clang-offload-bundler its --targets and its inputs in the same order",
        evidence:
        "HIP 6.3.3 and 7.2.4 fail the load (run).";

    TARGET_MISSING = "target-missing", Binding, "Clang Offload Bundler, \"Compatibility Rules for Target ID\"",
        "There is no code for the device: none for its processor or generic family with matching xnack and \
         sramecc. HIP reports hipErrorNoBinaryForGpu or an invalid device function.",
        "rebuild with --offload-arch for the device",
        evidence:
        "ROCr 5.2.3 to 7.2.4 refuse code for another processor or feature setting. With no entry for the device, \
         HIP 5.2.3 aborts, 6.4.3 fails each launch, and 7.2.4 crashes in the first (run).";

    SIDE_FILES_ONLY_GENERIC = "side-files-only-generic", Warning, "Tensile, library lookup",
        "A folder of Tensile files serves the device only through a generic target. Tensile looks its files up \
         by the device's own name, and may find none.",
        "build the Tensile library for the device's own processor";

    KPACK_ARCHIVE_MISSING = "kpack-archive-missing", Warning + HidesCode, KPACK,
        "A library keeps its device code in kpack archives, and none of it was found, so none was checked.",
        "install the package with the archives, and check the library where it is installed";

    KPACK_ENTRY_MISSING = "kpack-entry-missing", Error, KPACK,
        "Some of a library's bundles are in none of its kpack archives. HIP reports hipErrorInvalidImage.",
        "install the library and its archives from the same build",
        evidence:
        "kpack's loader finds no code for such a bundle (read). No HIP with kpack was run.";

    KPACK_FALLBACK_NEEDED = "kpack-fallback-needed", Warning, KPACK,
        "The most specific archive for the device lacks bundles that a plainer one has. Some releases of kpack \
         stop at the first, and HIP reports hipErrorInvalidImage.",
        "update ROCm, or put every bundle into the archive for each feature setting";
}
