//! Runs an example's commands, in a folder of small files.

use std::process::Command;
use std::{env, fs};

use test_support::archive::{kpack, library_with_kpack_reference};
use test_support::bundle::{bundle, bundle_of_64_mib, compressed};
use test_support::command::Ran;
use test_support::gpu::Rocr;
use test_support::tools::{build, installed, source};
use test_support::{build_folder, fixture, project_file, side_files};

/// The tools under the names that users know. This clang has no ROCm beside it.
const TOOLS: &str = r#"
for tool in ld.lld llvm-objcopy llvm-strip clang-offload-bundler; do eval "$tool() { $tool-22 \"\$@\"; }"; done
clang() { clang-22 -nogpuinc -nogpulib "$@"; }
hsa-loader() { LD_PRELOAD=$DRIVER LD_LIBRARY_PATH=$ROCR command hsa-loader "$@"; }
"#;

pub(super) fn files() -> side_files::Files {
    let example = |name| fs::read(project_file("examples").join(name)).unwrap();
    let object = |target: &str, code: &str| {
        build(&[("in.s", code.as_bytes())], &[&format!("clang-22 {target} -c in.s -o out")]).unwrap()
    };
    let printing = |name| format!("kernel void {name}(int n) {{ printf(\"%d\", n); }}").into_bytes();
    let gpu = "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -mcode-object-version=5";
    let plain = bundle(&[("gfx90a", &fixture("gfx90a.hsaco"))]);
    let files = [
        ("kernel.hsaco", fixture("gfx90a.hsaco")),
        ("old.hsaco", fixture("version-2.hsaco")),
        ("kernel.s", source("assembly.s").into()),
        ("kernel.o", fixture("assembly.o")),
        ("kernel.cl", b"kernel void k(global int *p) { *p = 0; }".into()),
        ("first.cl", printing("first")),
        ("second.cl", printing("second")),
        ("table.o", object(gpu, ".data\n.p2align 3\ntable: .quad table\n")),
        ("host.o", object("", "nop\n")),
        ("fill.s", example("fill.s")),
        ("saxpy.hip", example("saxpy.hip")),
        ("scale.hsail", example("scale.hsail")),
        ("gfx11-generic.hsaco", fixture("gfx11-generic.hsaco")),
        ("compressed.hipfb", compressed(&plain, 3, 1)),
        ("clang-18.hipfb", compressed(&plain, 1, 1)),
        ("large.hipfb", bundle_of_64_mib()),
        ("kernels.hipfb", plain),
        ("rocm/lib/libk.so", library_with_kpack_reference()),
        ("rocm/.kpack/k_gfx90a.kpack", kpack("gfx90a", &[0, 1], false)),
        ("older/k_gfx90a.kpack", kpack("gfx90a", &[0], false)),
        ("tuned/k_gfx90a:xnack-.kpack", kpack("gfx90a:xnack-", &[0], false)),
        ("kernel.spvasm", super::spirv::source("").into()),
        ("blas/librocblas.so.5", fixture("libhost.so")),
        ("kernels/gfx90a/add.co", side_files::kernels("gfx90a", ["add_f16", "add_f32"])),
        ("kernels/gfx90a/scale.co", side_files::kernels("gfx90a", ["scale_f16", "scale_f32"])),
        ("kernels/gfx90a/sum.co", side_files::kernels("gfx90a", ["sum_f16", "sum_f32"])),
        ("kernels/gfx1030/add.co", side_files::kernels("gfx1030", ["add_f16", "add_f32"])),
    ];
    let tensile = side_files::inside("blas/rocblas/library/", side_files::tensile(&["gfx90a"]));
    files.into_iter().map(|(name, bytes)| (name.into(), bytes)).chain(tensile).collect()
}

/// All that the commands print. They see one simulated gfx90a.
pub(super) fn run(example: &str, files: &[(String, Vec<u8>)]) -> String {
    let folder = side_files::folder(files);
    let own = [build_folder().into(), installed("spirv/tools/bin")];
    let path =
        env::join_paths(own.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-ec", &format!("{TOOLS}{example}")])
        .env("PATH", path)
        .env("SIMULATED_GPUS", "gfx90a")
        .env_remove("ROCR_VISIBLE_DEVICES")
        .env_remove("VIRTUAL_ENV")
        .env_remove("CONDA_PREFIX");
    bash.env("DRIVER", build_folder().join("libsimulated_driver.so")).env("ROCR", Rocr::V6_3_3.folder());
    let ran = Ran::of(bash.current_dir(&folder.0));
    ran.stdout + &ran.stderr
}
