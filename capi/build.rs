//! Flags for linking the shared library.

fn main() {
    // No symbol is ever removed or changed, so the name needs no version.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa_loader.so");
    // ROCr closes its tools at each `hsa_shut_down`, and the layer's counts must last until the process ends.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
