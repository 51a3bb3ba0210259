//! `doctor`, and the same diagnosis in the other commands.

mod libraries;
mod machines;
mod paths;
mod report;
mod variables;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::command::{Ran, doctor};
use crate::support::gpu::Rocr;
use crate::support::programs::compile;

type Environment<'a> = &'a [(&'a str, &'a str)];

static VISIBLE_GPUS: LazyLock<PathBuf> =
    LazyLock::new(|| compile("visible_gpus.c".as_ref(), "visible-gpus", "gcc -Wall -Wextra -Werror", &[]));

/// The address and the target of each GPU that the real HIP shows. One that aborts shows none.
fn shown_by_hip(rocr: Rocr, gpus: &str, environment: Environment) -> Vec<String> {
    let mut program = Command::new(&*VISIBLE_GPUS);
    program.arg(rocr.folder().join("libamdhip64.so")).env_clear();
    let output = rocr.simulate(&mut program, gpus).envs(environment.iter().copied()).output().unwrap();
    assert_ne!(output.status.code(), Some(2), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .filter(|it| it.starts_with("0000:"))
        .map(String::from)
        .collect()
}

fn examined(rocr: Rocr, gpus: &str, line: &str, environment: Environment) -> Ran {
    let arguments = Vec::from_iter(line.split_whitespace());
    Ran::of(doctor(rocr, gpus, &arguments).envs(environment.iter().copied()))
}

/// Such as `error[gpus-hidden]`.
fn headlines(document: &Value) -> Vec<String> {
    let text = |finding: &Value, key: &str| finding[key].as_str().unwrap().to_string();
    document["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{}[{}]", text(it, "severity"), text(it, "rule")))
        .collect()
}

/// In the form of `shown_by_hip`.
fn listed(document: &Value) -> Vec<String> {
    let line =
        |gpu: &Value| format!("{} {}", gpu["pci_address"].as_str().unwrap(), gpu["target"].as_str().unwrap());
    document["gpus"].as_array().unwrap().iter().map(line).collect()
}

/// The variables after a shell has run the first command in the first finding's help.
fn after_the_remedy(document: &Value, environment: Environment) -> Vec<(String, String)> {
    let help = document["findings"][0]["help"].as_str().unwrap();
    let script =
        format!("{}; unset PWD OLDPWD SHLVL _; exec /usr/bin/env -0", help.split('`').nth(1).expect(help));
    let shell =
        Ran::of(Command::new("/bin/sh").args(["-ec", &script]).env_clear().envs(environment.iter().copied()));
    assert_eq!(shell.code, 0, "{help}: {}", shell.stderr);
    let pairs = shell.stdout.split_terminator('\0').map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

fn borrowed(environment: &[(String, String)]) -> Vec<(&str, &str)> {
    environment.iter().map(|(name, value)| (&**name, &**value)).collect()
}
