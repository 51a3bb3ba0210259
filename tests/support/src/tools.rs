//! The compilers and real files that `ci/setup` installs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use super::project_file;

pub fn installed(path: &str) -> PathBuf {
    let folder =
        env::var_os("HSA_LOADER_TOOLS").expect("run this test through ci/test, which installs its tools");
    Path::new(&folder).join(path)
}

/// Standard output, or standard error if the command fails.
pub fn try_run(command: &mut Command) -> Result<String, String> {
    let output =
        command.env_remove("LD_PRELOAD").output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(format!("{command:?}\n{}", text(&output.stderr)))
    }
}

#[track_caller]
pub fn run(command: &mut Command) -> String {
    try_run(command).unwrap_or_else(|error| panic!("{error}"))
}

/// Runs command lines in a new folder with these files, and gives the file named `out`.
pub fn build(files: &[(&str, &[u8])], lines: &[&str]) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    for line in lines {
        let mut words = line.split_whitespace();
        try_run(
            Command::new(words.next().unwrap())
                .args(words)
                .current_dir(&folder)
                .env_remove("LD_LIBRARY_PATH"),
        )?;
    }
    Ok(fs::read(folder.path().join("out")).unwrap())
}

pub fn source(name: &str) -> String {
    fs::read_to_string(project_file("tests/fixtures/src").join(name)).unwrap()
}

pub fn try_hip(clang: u32, code: &str, target: &str, flags: &str) -> Result<Vec<u8>, String> {
    let line = format!(
        "clang-{clang} -x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -O2 \
         --offload-arch={target} {flags} -c in.hip -o out"
    );
    build(&[("in.hip", code.as_bytes()), ("prelude.h", source("prelude.h").as_bytes())], &[&line])
}

/// Compiles one kernel for the host and the devices, and then runs further command lines.
#[track_caller]
pub fn host_object(flags: &str, then: &[&str]) -> Vec<u8> {
    let code = "struct dim3 { unsigned x, y, z; };
        extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, void *);
        static __attribute__((global, used)) void clear(int *p) { *p = 0; }";
    let compile = format!("clang-22 -x hip -nogpuinc -nogpulib -O2 -c in.hip {flags}");
    build(&[("in.hip", code.as_bytes())], &[&[&compile[..]], then].concat())
        .unwrap_or_else(|error| panic!("{error}"))
}

/// A linked object of version 5, unless the flags say otherwise.
#[track_caller]
pub fn hip(code: &str, target: &str, flags: &str) -> Vec<u8> {
    try_hip(22, code, target, &format!("-mcode-object-version=5 {flags}"))
        .unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
pub fn opencl(clang: u32, code: &str, target: &str, flags: &str) -> Vec<u8> {
    let compile = format!(
        "clang-{clang} --target=amdgcn-amd-amdhsa -mcpu={target} -cl-std=CL2.0 -nogpulib -O2 {flags} -c in.cl"
    );
    build(&[("in.cl", code.as_bytes())], &[&compile, &format!("ld.lld-{clang} -shared in.o -o out")])
        .unwrap_or_else(|error| panic!("{error}"))
}

pub fn assemble(code: &str, processor: &str) -> Result<Vec<u8>, String> {
    let assemble =
        format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={processor} -filetype=obj in.s -o in.o");
    build(&[("in.s", code.as_bytes())], &[&assemble, "ld.lld-22 -shared in.o -o out"])
}

pub fn library(name: &str) -> PathBuf {
    installed("debian/usr/lib/x86_64-linux-gnu").join(name)
}

pub fn wheel(name: &str) -> PathBuf {
    let mut files = std::fs::read_dir(installed("wheels")).unwrap().map(Result::unwrap);
    files.find(|file| file.file_name().to_string_lossy().starts_with(name)).unwrap().path()
}

/// LLVM's own metadata verifier and processor tables.
pub fn llvm_oracle() -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        // Another process may be running the last one, so the new one takes its name only when it is whole.
        let folder = tempfile::tempdir_in(super::scratch_folder()).unwrap();
        let (built, program) = (folder.path().join("new"), folder.path().with_file_name("llvm-oracle"));
        let flags = run(Command::new("llvm-config-22").args(["--cxxflags", "--ldflags", "--libs"]));
        let source = super::project_file("tests/oracle/llvm.cpp");
        run(Command::new("g++").arg(source).args(flags.split_whitespace()).arg("-o").arg(&built));
        std::fs::rename(built, &program).unwrap();
        program
    });
    Command::new(&*PROGRAM)
}
