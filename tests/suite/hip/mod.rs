//! The checks on HIP's calls, on each release. What HIP does with no layer is the reference.

mod compiled;
mod hiprtc;
mod launches;
mod loads;
mod memory;
mod told;
mod triton;

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use crate::support::bundle::{HOST, bundle};
use crate::support::gpu::Rocr;
use crate::support::object::Object;
use crate::support::programs::{Observed, Run, compile};
use crate::support::tools::{hip, installed, source};

/// `saxpy` and `reverse`, in a version that every release loads.
static SAMPLE: LazyLock<Vec<u8>> =
    LazyLock::new(|| hip(&source("sample.hip"), "gfx90a", "-mcode-object-version=4"));
static FOR_GFX906: LazyLock<Vec<u8>> =
    LazyLock::new(|| hip(&source("sample.hip"), "gfx906", "-mcode-object-version=4"));

fn sample() -> Object {
    Object(SAMPLE.clone())
}

fn bundled(object: Object) -> Vec<u8> {
    bundle(&[HOST, ("gfx90a", &object.0)])
}

fn hip_calls(rocr: Rocr) -> &'static Path {
    static PROGRAMS: [OnceLock<PathBuf>; 3] = [const { OnceLock::new() }; 3];
    PROGRAMS[rocr as usize].get_or_init(|| {
        let line = "gcc -Wall -Wextra -Werror -D__HIP_PLATFORM_AMD__ -Wl,--allow-shlib-undefined -isystem";
        let paths = [&*installed("rocm-7/root/usr/include"), &rocr.folder().join("libamdhip64.so")];
        compile("hip_calls.c".as_ref(), &format!("hip-calls-{rocr:?}"), line, &paths)
    })
}

/// `hip_calls.c` with a file and its settings. The kernel is `reverse` unless they name another.
#[derive(Clone, Copy)]
struct Job<'a> {
    rocr: Rocr,
    file: &'a [u8],
    settings: &'a str,
    gpus: &'a str,
}

/// The statuses that the program has printed, a map for each line.
type Statuses = Vec<BTreeMap<String, i32>>;

fn statuses(output: &str) -> Statuses {
    let pair =
        |word: &str| word.split_once('=').and_then(|(key, value)| Some((key.into(), value.parse().ok()?)));
    let lines = output.lines().map(|line| line.split(' ').filter_map(pair).collect::<BTreeMap<_, _>>());
    lines.filter(|line| !line.is_empty()).collect()
}

/// What becomes of a job with no layer.
#[derive(Debug, PartialEq)]
enum Alone {
    Crashes,
    Ends { statuses: Statuses, packets: usize },
}

impl<'a> Job<'a> {
    fn new(rocr: Rocr, file: &'a [u8], settings: &'a str) -> Self {
        Self { rocr, file, settings, gpus: "gfx90a" }
    }

    fn on(self, gpus: &'a str) -> Self {
        Self { gpus, ..self }
    }

    fn arguments(self) -> String {
        format!("object kernel=reverse {}", self.settings)
    }

    fn set_up(self, run: Run) -> Run {
        // comgr would take a bundle's entries from its cache, by the hash alone.
        let may_cache = if self.file.starts_with(b"CCOB") { "0" } else { "1" };
        run.env("SIMULATED_GPUS", self.gpus).env("AMD_COMGR_CACHE", may_cache)
    }

    fn layered(self, flags: &str) -> Run {
        self.set_up(Run::layered(self.rocr, self.file, flags, hip_calls(self.rocr), &self.arguments()))
    }

    fn observe(self) -> Observed {
        self.layered("--show-all").observe()
    }

    fn alone(self) -> Alone {
        let mut command = Command::new(hip_calls(self.rocr));
        command.args(self.arguments().split_whitespace());
        let mut run = self.set_up(Run::bare(self.rocr, self.file, command));
        let output = run.command.output().unwrap();
        let trace = std::fs::read_to_string(run.folder.0.path().join("trace")).unwrap_or_default();
        match output.status.signal() {
            Some(_) => Alone::Crashes,
            None => Alone::Ends {
                statuses: statuses(&String::from_utf8_lossy(&output.stdout)),
                packets: trace.lines().count(),
            },
        }
    }

    /// It behaves as it does alone, and the layer says nothing but its counts.
    #[track_caller]
    fn assert_sound(self) {
        let seen = self.observe();
        let under_layer = Alone::Ends { statuses: statuses(&seen.ran.stdout), packets: seen.arrived.len() };
        let context = format!("{:?} {}\n{}{}", self.rocr, self.settings, seen.ran.stdout, seen.ran.stderr);
        assert_eq!(under_layer, self.alone(), "{context}");
        let lines = seen.ran.stderr.lines().filter(|line| !line.starts_with("  dry run: "));
        let said = lines.filter(|line| line.starts_with("hsa-loader") || line.starts_with("  "));
        assert_eq!((seen.ran.code, said.count(), seen.events.len()), (0, 1, 1), "{context}");
    }

    /// The layer names the mistake once, the program gets an error, and nothing reaches the driver.
    #[track_caller]
    fn assert_refused(self, rule: &str) -> Observed {
        let seen = self.observe();
        let context = format!("{:?} {}\n{}{}", self.rocr, self.settings, seen.ran.stdout, seen.ran.stderr);
        assert_eq!((seen.rules(), seen.counts(["errors", "warnings"])), (vec![rule], [1, 0]), "{context}");
        assert_eq!((seen.ran.code, seen.arrived.len()), (3, 0), "{context}");
        seen
    }

    /// The same, and HIP alone either crashes or gives the very same statuses.
    #[track_caller]
    fn assert_named(self, rule: &str) -> Observed {
        let seen = self.assert_refused(rule);
        if let Alone::Ends { statuses: expected, packets } = self.alone() {
            assert_eq!(
                (statuses(&seen.ran.stdout), 0),
                (expected, packets),
                "{:?} {}",
                self.rocr,
                self.settings
            );
        }
        seen
    }
}
