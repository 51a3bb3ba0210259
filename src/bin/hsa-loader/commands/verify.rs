use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hsa_loader::output::{Document, Options, write_sarif};
use hsa_loader::{Baseline, Object, Outcome, Rocm, Settings, SpirvEnvironment};

use crate::dump::Dumps;
use crate::failure::Failure;
use crate::options::{Checks, Targets, Threads};
use crate::outcome::Verdict;
use crate::output;
use crate::settings::SettingsFlags;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(Args)]
pub struct Verify {
    /// Files or directories, or - for standard input. A file may also be metadata as YAML, or assembly that has some
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Demand that every bundle has code for this device: gfx1100, gfx90a:xnack-, MI300X, 11.0.0, gfx110X-all,
    /// native for this machine's GPUs, or a list
    #[arg(long, value_name = "T")]
    target: Vec<Targets>,
    /// Look only at the code that this device would run, and demand none
    #[arg(long, value_name = "T")]
    only: Vec<Targets>,
    /// Fail only on the findings that this file does not have
    #[arg(long, value_name = "FILE", conflicts_with_all = ["write_baseline", "no_baseline"])]
    baseline: Option<PathBuf>,
    /// Record today's findings in this file
    #[arg(long, value_name = "FILE")]
    write_baseline: Option<PathBuf>,
    /// Ignore the baseline that the settings name
    #[arg(long)]
    no_baseline: bool,
    /// Demand that this release of ROCm can read the bundles, and knows the code's versions and generic targets
    #[arg(long, value_name = "X.Y")]
    rocm: Option<Rocm>,
    /// What SPIR-V modules are meant for: spv1.0 to 1.6, opencl1.2 to 2.2, vulkan1.0 to 1.4, opengl4.0 to 4.5 [default: spv1.6]
    #[arg(long, value_name = "ENV")]
    spirv_env: Option<SpirvEnvironment>,
    /// Write each object's metadata and descriptors there as JSON; with --non-strict, also as coerced
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Print every finding by itself, rather than each cause once and the first few of each rule
    #[arg(long)]
    show_all: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    settings: SettingsFlags,
    #[command(flatten)]
    checks: Checks,
}

impl Verify {
    pub fn run(self) -> Result<Verdict, Failure> {
        let settings = self.settings()?;
        if self.write_baseline.as_ref().is_some_and(|file| file == "-") {
            return Err(Failure(
                "standard output takes the report; give --write-baseline a file's name".into(),
            ));
        }
        self.write_baseline.iter().try_for_each(Baseline::check_replaceable)?;
        let mut outcome = self.check(&settings)?;
        if let Some(file) = &self.write_baseline {
            match outcome.record_baseline(file) {
                Ok(baseline) => drop(output::file::replace(file, baseline.to_json().as_bytes())?),
                Err(why) => return self.print(&outcome).and(Err(why.into())),
            }
        }
        self.print(&outcome)?;
        Verdict::of(&outcome)
    }

    fn settings(&self) -> Result<Settings, Failure> {
        let (mut project, mut flags) = (self.settings.read()?, self.checks.settings());
        project.baseline.take_if(|_| self.no_baseline || self.write_baseline.is_some());
        (flags.target, flags.only) = (Targets::all(&self.target), Targets::all(&self.only));
        (flags.rocm, flags.spirv_env) = (self.rocm, self.spirv_env);
        flags.baseline.clone_from(&self.baseline);
        Ok(project.overridden_by(flags))
    }

    fn check(&self, settings: &Settings) -> Result<Outcome, Failure> {
        let inputs = self.threads.inputs(&self.paths);
        let Some(folder) = &self.dump else { return Ok(settings.check(inputs)?) };
        let stage = |object: &Object| Dumps::stage(folder, object, settings.non_strict);
        let (outcome, dumps) = settings.check_with(inputs, stage)?;
        dumps.into_iter().enumerate().try_for_each(|(index, dumps)| dumps?.keep(folder, index))?;
        Ok(outcome)
    }

    fn print(&self, outcome: &Outcome) -> Result<(), Failure> {
        let options = Options::new().show_all(self.show_all).color(true);
        output::print(|output| match self.format {
            Format::Text => outcome.write_text(output, options),
            Format::Json => outcome.write_json(output, options),
            Format::Sarif => write_sarif(output, outcome, options),
        })
    }
}
