use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use hsa_loader::internal::*;
use hsa_loader::{Entry, Report, Rocm, Rule, SpirvEnvironment, Verifier};

use crate::dump::Dumps;
use crate::failure::Failure;
use crate::options::{Checks, Targets, Threads};
use crate::outcome::{Checked, Outcome, Verdict};
use crate::output::{self, counted, json, sarif, text};
use crate::walk::walk_with_reports;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(Args)]
pub struct Verify {
    /// Files or directories, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Demand that every bundle has code for this device: gfx1100, gfx90a:xnack-, MI300X, or a list
    #[arg(long, value_name = "T")]
    target: Vec<Targets>,
    /// Demand that this release of ROCm can read the bundles, and knows the code's versions and generic targets
    #[arg(long, value_name = "X.Y")]
    rocm: Option<Rocm>,
    /// What SPIR-V modules are meant for: spv1.0 to 1.6, opencl1.2 to 2.2, vulkan1.0 to 1.4, opengl4.0 to 4.5
    #[arg(long, value_name = "ENV", default_value_t)]
    spirv_env: SpirvEnvironment,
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
    checks: Checks,
}

impl Verify {
    pub fn run(self) -> Result<Verdict, Failure> {
        self.threads.start()?;
        let outcome = self.check()?;
        match self.format {
            Format::Json => json::print([json::outcome(&outcome)])?,
            Format::Sarif => sarif::print(&outcome)?,
            Format::Text => output::print(|output| {
                text::findings(output, &outcome)?;
                text::summary(output, &outcome)?;
                self.write_target_verdict(output, &outcome)
            })?,
        }
        outcome.conclusion()
    }

    fn write_target_verdict(&self, output: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
        let devices: Vec<_> = Targets::all(&self.target).iter().map(ToString::to_string).collect();
        if devices.is_empty() || outcome.verdict() == Verdict::Failed {
            return Ok(());
        }
        // A finding that the flags let pass may be that code is missing.
        let leaves_doubt = |report: &Report| {
            let has = |rule| report.findings().iter().any(|finding| finding.rule() == rule);
            match report.kind() {
                Some(_) => has(Rule::BUNDLE_LABEL_MISMATCH),
                None => report.not_opened().is_none() && !has(Rule::BUNDLE_HASH_MISMATCH),
            }
        };
        let objects = outcome.objects().count();
        let judged =
            outcome.objects().filter(|(_, report)| report.target().is_some() || report.is_portable()).count();
        let devices = devices.join(", ");
        match outcome.not_opened().count() + objects - judged {
            _ if judged == 0 || outcome.reports().any(|(_, report)| leaves_doubt(report)) => {
                writeln!(output, "it is not certain that there is code for {devices}")
            }
            0 => writeln!(output, "there is code for {devices} throughout"),
            count => {
                let parts = counted(count, "part");
                writeln!(
                    output,
                    "there is code for {devices} in what was checked; nothing is known of {parts}"
                )
            }
        }
    }

    fn check(&self) -> Result<Outcome, Failure> {
        let verifier = Targets::all(&self.target).into_iter().fold(self.checks.verifier(), Verifier::target);
        let verifier = verifier.spirv_environment(self.spirv_env);
        let verifier = self.rocm.into_iter().fold(verifier, Verifier::rocm);
        let visit = |source: &Path, entry: &Entry| {
            let dumps =
                self.dump.as_ref().map(|folder| Dumps::stage(folder, source, entry, self.checks.non_strict));
            (verifier.check_entry(entry), dumps)
        };
        let (mut outcome, mut objects) = (Outcome::default().showing_all(self.show_all), 0);
        for (source, found) in walk_with_reports(&self.paths, &verifier, visit)? {
            let mut reports = Vec::new();
            for (report, dumps) in found {
                if let Some((dumps, folder)) = dumps.flatten().zip(self.dump.as_ref()) {
                    dumps?.keep(folder, objects)?;
                }
                objects += usize::from(report.kind().is_some());
                reports.push(report);
            }
            outcome.files.push(Checked { source, reports });
        }
        Ok(outcome)
    }
}
