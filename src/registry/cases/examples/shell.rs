//! Runs an example's commands, in a folder of small files.

use std::process::Command;
use std::{env, fs};

use test_support::command::{Folder, Ran};
use test_support::tools::{build, installed, source};
use test_support::{build_folder, fixture, project_file};

/// The tools under the names that users know. This clang has no ROCm beside it.
const TOOLS: &str = r#"
for tool in ld.lld llvm-objcopy llvm-strip clang-offload-bundler; do eval "$tool() { $tool-22 \"\$@\"; }"; done
clang() { clang-22 -nogpuinc -nogpulib "$@"; }
"#;

pub(super) fn files() -> Vec<(&'static str, Vec<u8>)> {
    let example = |name| fs::read(project_file("examples").join(name)).unwrap();
    let object = |target: &str, code: &str| {
        build(&[("in.s", code.as_bytes())], &[&format!("clang-22 {target} -c in.s -o out")]).unwrap()
    };
    let printing = |name| format!("kernel void {name}(int n) {{ printf(\"%d\", n); }}").into_bytes();
    let gpu = "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -mcode-object-version=5";
    vec![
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
        ("kernel.spvasm", super::spirv::source("").into()),
    ]
}

/// All that the commands print. They see no real GPU.
pub(super) fn run(example: &str, files: &[(&str, Vec<u8>)]) -> String {
    let folder = Folder::with(&Vec::from_iter(files.iter().map(|(name, bytes)| (*name, &bytes[..]))));
    let own = [build_folder().into(), installed("spirv/tools/bin")];
    let path =
        env::join_paths(own.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-ec", &format!("{TOOLS}{example}")]).env("PATH", path).env("ROCR_VISIBLE_DEVICES", "");
    let ran = Ran::of(bash.current_dir(&folder.0));
    ran.stdout + &ran.stderr
}
