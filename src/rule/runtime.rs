use super::Rule;

const EXECUTABLE: &str = "HSA Runtime Programmer's Reference Manual, \"Executable\"";

old_rules! {
    RUNTIME:

    DEVICE_UNAVAILABLE = "device-unavailable", Binding,
        "HSA Runtime Programmer's Reference Manual, \"Initialization and shut down\"",
        "A GPU was required, but the runtime, the driver, the permission or the GPU itself is missing.",
        "install ROCm and the amdgpu driver, and join the `render` group",
        evidence: "Run on ROCr 5.2.3, 6.3.3 and 7.2.4: none starts without the driver or the permission. It is reported \
         only where a GPU is required.";

    IMAGE_EXCEEDS_MEMORY = "image-exceeds-memory", Binding, EXECUTABLE,
        "The loaded object, with all its variables, is larger than the GPU's memory, or than what the host or the \
         process's control group has left for the copy that ROCr keeps.",
        "allocate large arrays at run time rather than as global variables",
        evidence: "Read in ROCr's loader, and run on 5.2.3, 6.3.3 and 7.2.4: it refuses an image larger than the GPU's \
         memory, and writes to all of a host copy of any other, for which Linux must kill a process if there is no room.";

    RUNTIME_REFUSED = "runtime-refused", Binding, EXECUTABLE,
        "The runtime refused an object that passed verification, for instance for lack of memory.",
        "set LOADER_ENABLE_LOGGING=1 to have ROCr print its own reason",
        evidence: "It is reported only after the running ROCr has refused the object.";

    RUNTIME_DISAGREES = "runtime-disagrees", Binding, EXECUTABLE,
        "What the runtime reports of a loaded kernel or variable is not what was verified, so it loaded other \
         bytes or reads them otherwise.",
        "unset LOADER_OPTIONS_APPEND, and any tool in HSA_TOOLS_LIB that replaces code objects",
        evidence: "It is reported only from the running ROCr's own answers, when the library or `load` has loaded the \
         object. Run on 6.3.3: with its option -substitute, ROCr loads another file in silence.";
}
