use super::Rule;

const BUNDLER: &str = "Clang Offload Bundler, \"Bundled Binary File Layout\"";

rules! {
    NO_DEVICE_CODE = "no-device-code", Binding, BUNDLER,
        "The input holds no AMDGPU code, so there is nothing to check or load.",
        "name a code object, an offload bundle, or a program or library that was built with --offload-arch";

    CONTAINER_DAMAGED = "container-damaged", Error, BUNDLER,
        "A host file or bundle is cut short or corrupt, so some of its device code cannot be reached.",
        "fetch or build the file again, and check any step that copies, strips or patches it";

    LIMIT_EXCEEDED = "limit-exceeded", Binding, "hsa-loader, docs/formats.md",
        "The input is past one of the limits that bound time and memory. They lie far above real files.",
        "the file is most likely corrupt; build it again";

    BUNDLE_LABEL_MISMATCH = "bundle-label-mismatch", Error, "Clang Offload Bundler, \"Bundle Entry ID\"",
        "A bundle entry's label promises devices that its code does not run on. HIP picks an entry by its \
         label, and the load then fails.",
        "give clang-offload-bundler its --targets and its inputs in the same order";

    TARGET_MISSING = "target-missing", Binding, "Clang Offload Bundler, \"Compatibility Rules for Target ID\"",
        "There is no code for the device: none for its processor or generic family with matching xnack and \
         sramecc. HIP reports hipErrorNoBinaryForGpu or an invalid device function.",
        "rebuild with --offload-arch for the device";
}
