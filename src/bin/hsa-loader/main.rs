//! The `hsa-loader` command.

#![deny(unsafe_code)]
#![allow(unreachable_pub, reason = "nothing in a binary is reachable")]

mod commands;
mod dump;
mod escape;
mod failure;
mod input;
mod options;
mod outcome;
mod output;
mod progress;
mod rewriting;
mod settings;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::commands::Command;
use crate::failure::Failure;

/// Verifies AMDGPU code objects, and loads them into the ROCm runtime.
#[derive(Parser)]
#[command(name = "hsa-loader", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str =
    "Exit codes: 0 no error found, 1 an error found, 2 wrong usage or a path that cannot be used.";

fn main() -> ExitCode {
    env_logger::init_from_env("HSA_LOADER_LOG");
    match Cli::parse().command.run(Cli::command) {
        Ok(verdict) => verdict.into(),
        Err(failure) => {
            report(&failure);
            ExitCode::from(2)
        }
    }
}

fn report(failure: &Failure) {
    let style = output::style::ERROR;
    // There is nowhere left to report a failure to write this.
    let _ = writeln!(anstream::stderr(), "{style}error{style:#}: {failure}");
}
