use super::Rule;

const EXECUTABLE: &str = "HSA Runtime Programmer's Reference Manual, \"Executable\"";

rules! {
    DEVICE_UNAVAILABLE = "device-unavailable", Binding,
        "HSA Runtime Programmer's Reference Manual, \"Initialization and shut down\"",
        "A GPU was required, but the runtime, the driver, the permission or the GPU itself is missing.",
        "install ROCm and the amdgpu driver, and join the `render` group";

    RUNTIME_TOO_OLD = "runtime-too-old", Binding, "LLVM AMDGPU guide, \"Generic Processor Versioning\"",
        "The runtime, or the release named with `--rocm`, predates the object's version, relocations or generic \
         target. Version 6 and `--emit-relocs` need ROCm 6.2, and generic targets need ROCm 6.4.",
        "update ROCm, or rebuild for the device's own processor with -mcode-object-version=5";

    IMAGE_EXCEEDS_MEMORY = "image-exceeds-memory", Binding, EXECUTABLE,
        "The loaded object, with all its variables, is larger than the GPU's memory, or than what the host or the \
         process's control group has left for the copy that ROCr keeps.",
        "allocate large arrays at run time rather than as global variables";

    RUNTIME_REFUSED = "runtime-refused", Binding, EXECUTABLE,
        "The runtime refused an object that passed verification, for instance for lack of memory.",
        "set LOADER_ENABLE_LOGGING=1 to have ROCr print its own reason";

    RUNTIME_DISAGREES = "runtime-disagrees", Binding, EXECUTABLE,
        "What the runtime reports of a loaded kernel or variable is not what was verified, so it loaded other \
         bytes or reads them otherwise.",
        "unset LOADER_OPTIONS_APPEND, and any tool in HSA_TOOLS_LIB that replaces code objects";
}
