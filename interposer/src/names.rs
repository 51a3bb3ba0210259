//! The HIP functions that are routed through the layer. None may take a floating-point argument.

crate::trampolines::export! {
    __hipRegisterFatBinary
    __hipRegisterFunction
    hipGetLastError
    hipInit
    hipLaunchKernel
    hipMalloc
    hipModuleLaunchKernel
}
