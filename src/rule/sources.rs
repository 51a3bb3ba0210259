//! The references and the evidence that the rules of several files share.

pub(crate) const BUNDLER: &str = "Clang Offload Bundler, \"Bundled Binary File Layout\"";
pub(crate) const KPACK: &str = "ROCm kpack, runtime loader";
pub(crate) const HEADER: &str = "LLVM AMDGPU guide, \"ELF Code Object: Header\"";
pub(crate) const SYMBOLS: &str = "LLVM AMDGPU guide, \"ELF Code Object: Symbols\"";
pub(crate) const METADATA: &str = "LLVM AMDGPU guide, \"Code Object V3 Metadata\" to \"Code Object V6 \
    Metadata\"";
pub(crate) const DESCRIPTOR: &str = "LLVM AMDGPU guide, \"Kernel Descriptor\"";
pub(crate) const KERNEL: &str = "LLVM AMDGPU guide, \"AMDHSA Code Object V3 Kernel Metadata Map\"";
pub(crate) const PACKET: &str = "HSA Platform System Architecture Specification, \"Kernel dispatch packet\"";
pub(crate) const EXECUTABLE: &str = "HSA Runtime Programmer's Reference Manual, \"Executable\"";
pub(crate) const ARGUMENT: &str = "LLVM AMDGPU guide, \"AMDHSA Code Object V3 Kernel Argument Metadata Map\"";

pub(crate) const UNCHECKED: &str = "No runtime is known to fail. The check itself could not be made, so \
    there is no pass to give.";

pub(crate) const REFUSED: &str = "ROCr 5.2.3, 6.3.3 and 7.2.4 refuse the object, and so HIP does (run).";

pub(crate) const GUIDE_DEMANDS: &str = "LLVM's guide says that the GPU needs this. ROCr and HIP load and \
    dispatch the kernel unchecked (run). It was not tried on a GPU.";

pub(crate) const HSAILASM: &str = "HSAILasm, the reference validator, refuses such a module (run), but for \
    two cases in docs/brig.md that rest on the manual alone. ROCm has no finalizer, and so reads no BRIG.";

pub(crate) const SPIRV_VAL: &str = "spirv-val 2026.4, the reference validator, refuses such a module, which \
    was run. No driver's compiler was tried.";
