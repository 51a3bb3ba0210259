//! Runs a command of the manual on the newest ROCm, over the simulated driver.

use std::fs;
use std::process::Command;

use crate::support::command::Folder;
use crate::support::gpu::Rocr;
use crate::support::programs::built;
use crate::support::project_file;

const ROCR: Rocr = Rocr::V7_2_4;
/// What the manual shows in place of the temporary folder.
const SHOWN_FOLDER: &str = "/opt/demo";
/// ROCr prints this as any HIP program exits on the simulated driver.
const NOISE: &str = "Warning: Resource leak detected";

pub(super) struct Terminal(pub(super) Folder);

/// Split at spaces, except between single quotes.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let parts = line.split('\'').enumerate();
    parts
        .flat_map(|(index, part)| if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
}

/// The command that starts this program on the runtime.
fn on_rocm(program: &str) -> impl Iterator<Item = std::ffi::OsString> {
    let path = match program {
        "hsa-loader" => built().join(program),
        "python" => "/usr/bin/python3".into(),
        _ => program.into(),
    };
    ROCR.launcher().into_iter().chain([path.into()])
}

impl Terminal {
    /// Both streams, as they would appear. `variables` are set as if they stood before the command.
    pub(super) fn run(&self, variables: &str, line: &str) -> String {
        let all = Vec::from_iter(words(variables).chain(words(line)));
        let (variables, typed) = all.split_at(all.iter().take_while(|word| word.contains('=')).count());
        let mut started = Vec::new();
        match typed {
            ["hsa-loader", "run", ..] => {
                let (flags, program) = typed.split_at(typed.iter().position(|it| *it == "--").unwrap() + 1);
                started.push(built().join("hsa-loader").into());
                started.extend(flags[1..].iter().map(Into::into).chain(on_rocm(program[0])));
                started.extend(program[1..].iter().map(Into::into));
            }
            ["clang", arguments @ ..] => started.extend(["clang-22"].iter().chain(arguments).map(Into::into)),
            ["cat", ..] => started.extend(typed.iter().map(Into::into)),
            _ => started.extend(on_rocm(typed[0]).chain(typed[1..].iter().map(Into::into))),
        }

        let (folder, screen) = (self.0.0.path(), tempfile::NamedTempFile::new().unwrap());
        let mut command = Command::new(&started[0]);
        command.args(&started[1..]).current_dir(folder).env_clear().env("PATH", "/usr/bin:/bin");
        // With a cache, HIP compiles its own kernels only once.
        ROCR.simulate_below(&mut command, "gfx90a").env("XDG_CACHE_HOME", folder.join(".cache"));
        command.envs(variables.iter().map(|variable| variable.split_once('=').unwrap()));
        let stream = || screen.as_file().try_clone().unwrap();
        command.stdout(stream()).stderr(stream()).status().unwrap();

        let mut text = fs::read_to_string(screen).unwrap();
        for real in [folder, &project_file("")] {
            text = text.replace(real.canonicalize().unwrap().to_str().unwrap(), SHOWN_FOLDER);
        }
        text.lines()
            .filter(|line| !line.starts_with(NOISE))
            .flat_map(|line| [line.trim_end(), "\n"])
            .collect()
    }
}
