use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use hsa_loader::internal::*;
use hsa_loader::{Device, Error, Report, Scan, Unavailable};
use serde_json::json;

use super::devices::{RuntimeFlag, unavailable_json};
use crate::failure::Failure;
use crate::input::with_scan;
use crate::options::{Checks, Format, FormatFlag};
use crate::outcome::{Outcome, Verdict};
use crate::output::{self, counted, json, text};

#[derive(Args)]
pub struct Load {
    /// A file or a directory, or - for standard input
    file: PathBuf,
    /// Fail where there is no GPU, rather than stop after the software checks
    #[arg(long)]
    require_device: bool,
    #[command(flatten)]
    runtime: RuntimeFlag,
    /// Print every finding, rather than the first few of each rule
    #[arg(long)]
    show_all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    checks: Checks,
}

impl Load {
    pub fn run(self) -> Result<Verdict, Failure> {
        with_scan(&self.file, |scan| self.load(scan))?
    }

    fn load(&self, scan: Scan) -> Result<Verdict, Failure> {
        let loader = self.runtime.loader().verifier(self.checks.verifier()).check_code_at_load(true);
        let (loader, device) = match loader.device_for(&scan) {
            Ok(device) => (loader.device(&device), Ok(device)),
            Err(Error::Unavailable(why)) => (loader, Err(why)),
            Err(error) => return Err(error.into()),
        };
        let mut reports = match loader.load(scan) {
            Ok(loaded) => loaded.reports().to_vec(),
            Err(Error::Rejected { reports, .. }) => reports,
            Err(error) => return Err(error.into()),
        };
        reports.extend(device.as_ref().err().filter(|_| self.require_device).map(device_required));
        let outcome = Outcome::of_scan(&self.file, reports).showing_all(self.show_all);
        match self.format.format {
            Format::Json => {
                let mode = if device.is_ok() { "device" } else { "software" };
                let target = device.as_ref().ok().map(|device| device.target().to_string());
                let mode = json!({"mode": mode, "device": target});
                json::print([mode, unavailable_json(device.as_ref().err()), json::outcome(&outcome)])?;
            }
            Format::Text => output::print(|output| {
                text::findings(output, &outcome)?;
                text::summary(output, &outcome)?;
                write_result(output, &outcome, &device)
            })?,
        }
        outcome.conclusion()
    }
}

fn write_result(
    output: &mut dyn Write,
    outcome: &Outcome,
    device: &Result<Device, Unavailable>,
) -> io::Result<()> {
    match device {
        _ if outcome.verdict() == Verdict::Failed => Ok(()),
        Ok(device) => {
            let kernels = counted(outcome.total(Report::kernel_count), "kernel");
            writeln!(output, "loaded {kernels} on {} ({})", device.target(), device.name())
        }
        Err(why) => writeln!(output, "not loaded, software checks only: {why}\n  to load it: {}", why.help()),
    }
}
