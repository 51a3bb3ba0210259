//! What compilers ordinarily write gives no finding.

use hsa_loader::{CodeObject, Processor, ValueKind, Verifier};

use crate::support::findings;
use crate::support::tools::{build, hip, opencl, source, try_hip};

#[track_caller]
fn assert_clean(file: &[u8], what: &str) {
    assert_eq!(findings(&Verifier::new().check_all(file)), [], "{what}");
}

fn uses(object: &CodeObject, kind: ValueKind) -> bool {
    object.kernels().flat_map(|kernel| kernel.arguments()).any(|argument| argument.kind() == kind)
}

fn check_compiler(clang: u32, builds: &[(&str, u32, &str)]) {
    for (target, version, flags) in builds {
        let flags = format!("-mcode-object-version={version} {flags}");
        let from_hip =
            try_hip(clang, &source("features.hip"), target, &flags).unwrap_or_else(|error| panic!("{error}"));
        let from_opencl = opencl(clang, &source("features.cl"), target, &flags);
        for file in [&from_hip, &from_opencl] {
            assert_clean(file, &format!("clang {clang} for {target} with {flags}"));
            assert_eq!(CodeObject::parse(file).unwrap().version(), Some(*version));
        }
        let (from_hip, from_opencl) =
            (CodeObject::parse(&from_hip).unwrap(), CodeObject::parse(&from_opencl).unwrap());
        assert!(from_hip.kernels().count() >= 13 && from_hip.variables().count() >= 4);
        if *version > 2 {
            assert!(
                uses(&from_opencl, ValueKind::IMAGE) && uses(&from_opencl, ValueKind::HIDDEN_PRINTF_BUFFER)
            );
        }
        if *version > 4 {
            assert!(uses(&from_hip, ValueKind::HIDDEN_HOSTCALL_BUFFER));
            assert!(from_hip.kernels().any(|kernel| kernel.uses_dynamic_stack()));
        }
    }
}

#[test]
#[ignore = "needs clang 14"]
fn clang_14() {
    let builds = [
        ("gfx803", 2, ""),
        ("gfx906:sramecc-:xnack+", 2, ""),
        ("gfx900", 3, ""),
        ("gfx908", 3, ""),
        ("gfx1010", 3, "-O0"),
        ("gfx700", 4, ""),
        ("gfx802", 4, ""),
        ("gfx908", 4, "-gline-tables-only"),
        ("gfx90a:xnack-", 4, ""),
        ("gfx1030", 4, "-mwavefrontsize64 -mcumode"),
    ];
    check_compiler(14, &builds);
}

#[test]
#[ignore = "needs clang 19"]
fn clang_19() {
    let builds = [
        ("gfx803", 5, ""),
        ("gfx908", 4, ""),
        ("gfx90a", 5, "-mtgsplit"),
        ("gfx940", 5, "-mllvm -amdgpu-kernarg-preload-count=16"),
        ("gfx941", 4, "-O0"),
        ("gfx1030", 5, "-mcumode"),
        ("gfx1100", 5, "-mwavefrontsize64"),
        ("gfx1200", 5, "-gline-tables-only"),
        ("gfx10-1-generic", 6, ""),
    ];
    check_compiler(19, &builds);
}

#[test]
#[ignore = "needs clang 22"]
fn clang_22() {
    let builds = [
        ("gfx803", 6, ""),
        ("gfx906:xnack+", 4, ""),
        ("gfx908", 5, ""),
        ("gfx90a", 6, "-O0"),
        ("gfx942", 6, "-mllvm -amdgpu-kernarg-preload-count=16"),
        ("gfx950", 6, "-gline-tables-only"),
        ("gfx1010", 5, "-mwavefrontsize64"),
        ("gfx1102", 6, "-mcumode"),
        ("gfx1151", 6, ""),
        ("gfx1201", 6, "-mwavefrontsize64 -mcumode"),
        ("gfx1250", 6, "-mllvm -amdgpu-kernarg-preload-count=32"),
        ("gfx9-4-generic", 6, ""),
        ("gfx11-generic", 6, ""),
    ];
    check_compiler(22, &builds);
}

#[test]
#[ignore = "needs clang 19 and 22"]
fn every_known_processor_is_recognised_in_compiled_code() {
    for processor in Processor::known().filter(|processor| !super::targets::is_after_llvm_22(*processor)) {
        let clang = if matches!(processor.name(), "gfx940" | "gfx941") { 19 } else { 22 };
        let code = "kernel void store(global int *out) { *out = 1; }";
        let file = opencl(clang, code, processor.name(), "-mcode-object-version=6");
        assert_clean(&file, processor.name());
        assert_eq!(CodeObject::parse(&file).unwrap().target().unwrap().processor(), processor);
    }
}

#[test]
#[ignore = "needs hipcc"]
fn a_program_from_hipcc_with_the_real_device_libraries() {
    let code = "#include <hip/hip_runtime.h>
        __device__ int total;
        __global__ void prints(float *x) { printf(\"%f\\n\", sinf(*x)); assert(total); free(malloc(threadIdx.x)); }
        __global__ void samples(hipTextureObject_t image, float *out) { *out = tex2D<float>(image, 1, 2); }
        int main() { prints<<<1, 1>>>(nullptr); }";
    let line = "hipcc --offload-arch=gfx906 --offload-arch=gfx1030 in.hip -o out";
    let program = build(&[("in.hip", code.as_bytes())], &[line]).unwrap_or_else(|error| panic!("{error}"));
    assert_clean(&program, line);
    assert_eq!(
        Verifier::new().check_all(&program).iter().map(|report| report.kernel_count()).collect::<Vec<_>>(),
        [2, 2]
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn stripping_is_reported_unless_it_leaves_the_symbols() {
    let object = hip(&source("sample.hip"), "gfx90a", "-gline-tables-only");
    let stripped = |flags| build(&[("in", &object)], &[&format!("llvm-strip-22 {flags} in -o out")]).unwrap();
    assert_clean(&stripped("--strip-debug"), "without debug information");
    let report = Verifier::new().check(&stripped(""));
    assert_eq!(
        (crate::support::rules(report.findings()), report.kernel_count()),
        (vec![hsa_loader::Rule::OBJECT_STRIPPED], 2)
    );
}
