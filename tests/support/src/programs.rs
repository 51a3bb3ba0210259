//! The programs in `tests/programs`, each compiled once, and runs of them under the validation layer.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use serde_json::Value;

use super::command::{Folder, Ran, command};
use super::gpu::Rocr;
use super::object::Object;
use super::tools::{installed, run};
use super::{build_folder, project_file};

/// The folder of the command and the shared library.
pub fn built() -> &'static Path {
    let folder = build_folder();
    assert!(folder.join("libhsa_loader.so").exists(), "run `cargo build -p hsa-loader-capi` first");
    folder
}

/// `line` is the compiler and the flags that follow the source.
pub fn compile(source: &Path, output: &str, line: &str, paths: &[&Path]) -> PathBuf {
    let (output, mut words) = (super::scratch_folder().join(output), line.split_whitespace());
    let mut compiler = Command::new(words.next().unwrap());
    run(compiler
        .arg(project_file("tests/programs").join(source))
        .args(words)
        .args(paths)
        .arg("-o")
        .arg(&output));
    output
}

pub const STRICT_C: &str = "gcc -Wall -Wextra -Werror -l:libhsa-runtime64.so.1";

pub static PLAIN: LazyLock<PathBuf> = LazyLock::new(|| compile("plain.c".as_ref(), "plain", STRICT_C, &[]));

/// Built with each runtime's own header, which has its own layout of the tables.
pub fn other_tool(rocr: Rocr) -> &'static Path {
    static TOOLS: [OnceLock<PathBuf>; 3] = [const { OnceLock::new() }; 3];
    TOOLS[rocr as usize].get_or_init(|| {
        let include = match rocr {
            Rocr::V5_2_3 => "/usr/include/hsa".into(),
            Rocr::V6_3_3 => installed("rocm-6.3.3/prefix/include"),
            Rocr::V7_2_4 => installed("rocm-7/root/usr/include"),
        };
        compile("tool.cpp".as_ref(), &format!("tool-{rocr:?}.so"), "g++ -shared -fPIC -isystem", &[&include])
    })
}

/// A HIP program for this runtime, compiled once for each `flags`, which name the target: `--offload-arch=gfx90a -O0`.
/// conda-forge's HIP has no headers, so 6.3.3 gets what Debian's hipcc compiles for 5.2.3.
pub fn hip_program(rocr: Rocr, source: &str, flags: &str) -> PathBuf {
    if rocr == Rocr::V7_2_4 {
        return newest_hip_program(rocr, source, flags);
    }
    link_with_hip(rocr, &compile_once(source.as_ref(), &format!("hipcc -c {flags}"), &[]))
}

/// The same from the newest compiler and headers, which know every processor. HIP 6.3.3 can run it too.
pub fn newest_hip_program(rocr: Rocr, source: &str, flags: &str) -> PathBuf {
    let root = installed("rocm-7/root/usr");
    let bitcode = root.join("lib/llvm-22/lib/clang/22/amdgcn/bitcode");
    let paths =
        [format!("--rocm-path={}", root.display()), format!("--rocm-device-lib-path={}", bitcode.display())];
    let paths = [&*root.join("include"), paths[0].as_ref(), paths[1].as_ref()];
    link_with_hip(
        rocr,
        &compile_once(source.as_ref(), &format!("clang++-22 -c -O3 {flags} -isystem"), &paths),
    )
}

fn link_with_hip(rocr: Rocr, object: &Path) -> PathBuf {
    compile_once(object, "g++ -Wl,--allow-shlib-undefined", &[&rocr.folder().join("libamdhip64.so")])
}

/// As [`compile`], but tests that ask for the same output share it.
fn compile_once(source: &Path, line: &str, paths: &[&Path]) -> PathBuf {
    static OUTPUTS: Mutex<BTreeMap<u64, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((source, line, paths));
    let output = OUTPUTS.lock().unwrap().entry(key).or_default().clone();
    output.get_or_init(|| compile(source, &format!("compiled-{key:x}"), line, paths)).clone()
}

/// The code of a run that SIGABRT has ended, as a shell gives it. Any other signal fails the test.
pub const ABORTED: i32 = 134;

const GPUS: &str = "gfx90a,gfx90a";

/// A run on two simulated gfx90a, in a folder where the code object is named `object`.
pub struct Run {
    pub command: Command,
    pub folder: Folder,
}

pub struct Observed {
    pub ran: Ran,
    /// The layer's JSON lines.
    pub events: Vec<Value>,
    /// The dispatches that reached the driver.
    pub arrived: Vec<Value>,
}

impl Run {
    /// `command` is the program that uses the runtime.
    pub fn bare(rocr: Rocr, object: &[u8], mut command: Command) -> Self {
        rocr.simulate(&mut command, GPUS);
        Self::in_folder(object, command)
    }

    /// `command` starts the program that uses the runtime, behind [`Rocr::launcher`].
    pub fn above(rocr: Rocr, object: &[u8], mut command: Command) -> Self {
        rocr.simulate_below(&mut command, GPUS);
        Self::in_folder(object, command)
    }

    fn in_folder(object: &[u8], mut command: Command) -> Self {
        let folder = Folder::with(&[("object", object)]);
        command.current_dir(&folder.0).env("SIMULATED_TRACE", folder.0.path().join("trace"));
        Self { command, folder }
    }

    /// `flags` are those of `hsa-loader run`.
    pub fn layered(rocr: Rocr, object: &[u8], flags: &str, program: &Path, arguments: &str) -> Self {
        built();
        let mut run = command(["run", "--log", "log"]);
        run.args(flags.split_whitespace()).arg("--").args(rocr.launcher());
        run.arg(program).args(arguments.split_whitespace());
        Self::above(rocr, object, run)
    }

    /// [`layered`](Self::layered) if there are flags, and [`bare`](Self::bare) if not.
    pub fn either(rocr: Rocr, object: &[u8], flags: Option<&str>, program: &Path, arguments: &str) -> Self {
        let Some(flags) = flags else {
            let mut command = Command::new(program);
            command.args(arguments.split_whitespace());
            return Self::bare(rocr, object, command);
        };
        Self::layered(rocr, object, flags, program, arguments)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn observe(mut self) -> Observed {
        let Output { status, stdout, stderr } = self.command.output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let code = status.code().or((status.signal() == Some(ABORTED - 128)).then_some(ABORTED));
        let ran = Ran { code: code.unwrap_or_else(|| panic!("{status}: {stderr}")), stdout, stderr };
        let lines = |name| {
            let text = fs::read_to_string(self.folder.0.path().join(name)).unwrap_or_default();
            text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
        };
        Observed { ran, events: lines("log"), arrived: lines("trace") }
    }
}

/// `plain.c` under the layer, with these settings.
pub fn plain(rocr: Rocr, object: &[u8], flags: &str, settings: &str) -> Run {
    Run::layered(rocr, object, flags, &PLAIN, &format!("object {settings}"))
}

/// `plain.c` with no `hsa-loader run`.
pub fn plain_alone(rocr: Rocr, object: &[u8], settings: &str) -> Run {
    Run::either(rocr, object, None, &PLAIN, &format!("object {settings}"))
}

/// `faults.c` with these words: under `hsa-loader run` with its flags, or with `None` alone.
pub fn faulting(rocr: Rocr, flags: Option<&str>, words: &str) -> Run {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| compile("faults.c".as_ref(), "faults", STRICT_C, &[]));
    Run::either(rocr, &Object::sample().0, flags, &PROGRAM, &format!("object {words}"))
}

impl Observed {
    pub fn of_kind(&self, event: &str) -> Vec<&Value> {
        self.events.iter().filter(|line| line["event"] == event).collect()
    }

    /// Of the findings that were shown, in their order.
    pub fn rules(&self) -> Vec<&str> {
        self.of_kind("finding").iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
    }

    /// Counts from the one summary.
    #[track_caller]
    pub fn counts<const N: usize>(&self, keys: [&str; N]) -> [u64; N] {
        let [summary] = self.of_kind("summary")[..] else { panic!("not one summary:\n{}", self.ran.stderr) };
        keys.map(|key| summary[key].as_u64().unwrap())
    }

    /// The dispatches that were dry-run, and of those the repeats, those with a proved access and those with a finding.
    #[track_caller]
    pub fn dry_runs(&self) -> [u64; 4] {
        let counts = &self.of_kind("summary")[0]["dry_run"];
        ["dispatches", "repeats", "with_proved_access", "with_finding"]
            .map(|key| counts[key].as_u64().unwrap())
    }

    /// The program ran to its end, everything was checked, and nothing was found.
    #[track_caller]
    pub fn assert_clean(&self) {
        let Ran { code, stdout, stderr } = &self.ran;
        assert!(
            *code == 0 && stdout.ends_with("done\n") && self.events.len() == 1,
            "{code}\n{stdout}{stderr}"
        );
        assert_eq!(self.counts(["dispatches", "errors", "warnings"]), [self.arrived.len() as u64, 0, 0]);
    }
}
