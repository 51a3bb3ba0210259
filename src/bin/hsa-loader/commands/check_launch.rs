use std::num::IntErrorKind;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use hsa_loader::internal::*;
use hsa_loader::{CodeObject, DeviceLimits, Kernel, Launch, Report, Rule, Scan, Selection, Service, Target};

use crate::escape::shown;
use crate::failure::Failure;
use crate::input::with_scan;
use crate::kernel_names;
use crate::options::{Checks, Format, FormatFlag};
use crate::outcome::{Outcome, Verdict};
use crate::output::{self, json, text};

#[derive(Args)]
#[command(group(ArgGroup::new("size").required(true).args(["blocks", "grid"])))]
pub struct CheckLaunch {
    /// A code object, or anything that holds some
    file: PathBuf,
    /// The kernel's name: as it is stored, demangled, or without its parameters
    #[arg(long, value_name = "K")]
    kernel: String,
    /// The device, such as gfx942 or gfx90a:xnack-
    #[arg(long, value_name = "T")]
    target: Target,
    /// The number of blocks, as in HIP: X[,Y[,Z]]
    #[arg(long, value_name = "N", value_parser = sizes)]
    blocks: Option<[u64; 3]>,
    /// The number of work-items, as in HSA and OpenCL: X[,Y[,Z]]
    #[arg(long, value_name = "N", value_parser = sizes)]
    grid: Option<[u64; 3]>,
    /// The work-items in a block: X[,Y[,Z]]
    #[arg(long, value_name = "N", value_parser = sizes)]
    block: [u64; 3],
    /// LDS on top of the kernel's fixed LDS
    #[arg(long, value_name = "BYTES", value_parser = number, default_value = "0")]
    dynamic_lds: u64,
    /// The size of the explicit arguments
    #[arg(long, value_name = "BYTES", value_parser = number)]
    arg_bytes: Option<u64>,
    /// Scratch for each work-item of a kernel whose stack is dynamic [default: 1024]
    #[arg(long, value_name = "BYTES", value_parser = number)]
    stack: Option<u64>,
    /// The host services that the launch supplies, or `none`. Without this flag, one that the kernel needs is only a
    /// warning, since HIP supplies it
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = service)]
    service: Vec<Supplied>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    checks: Checks,
}

#[derive(Clone, Copy)]
struct Supplied(Option<Service>);

fn service(text: &str) -> hsa_loader::Result<Supplied> {
    Ok(Supplied(if text.trim().eq_ignore_ascii_case("none") { None } else { Some(text.parse()?) }))
}

/// A number too large for 64 bits is too large for the GPU as well, so it is kept for the check to report.
fn number(text: &str) -> Result<u64, String> {
    let clean = text.trim().to_lowercase().replace('_', "");
    match clean.strip_prefix("0x").map_or_else(|| clean.parse(), |digits| u64::from_str_radix(digits, 16)) {
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Ok(u64::MAX),
        parsed => parsed.map_err(|_| "it must be a whole number from 0 up, in decimal or with 0x".into()),
    }
}

fn sizes(text: &str) -> Result<[u64; 3], String> {
    let parts: Vec<_> = text.trim().trim_matches(['(', ')', '[', ']', '{', '}']).split(',').collect();
    let mut sizes = [1; 3];
    let places = sizes.get_mut(..parts.len()).ok_or("it must be X, X,Y or X,Y,Z")?;
    for (size, part) in places.iter_mut().zip(parts) {
        if part.starts_with('0') && part.len() == 3 && !part.starts_with("0x") {
            return Err("commas separate dimensions, not thousands".into());
        }
        *size = number(part).map_err(|problem| format!("{problem}; separate dimensions with commas"))?;
    }
    Ok(sizes)
}

impl CheckLaunch {
    pub fn run(self) -> Result<Verdict, Failure> {
        let outcome = Outcome::of_scan(&self.file, with_scan(&self.file, |scan| self.check(scan))??);
        match self.format.format {
            Format::Json => json::print([json::outcome(&outcome)])?,
            Format::Text => output::print(|output| {
                text::findings(output, &outcome, false)?;
                text::not_checked(output, &outcome)?;
                text::verdict(
                    output,
                    &outcome,
                    &format!("the launch of `{}` on {}", shown(&self.kernel), self.target),
                )
            })?,
        }
        Ok(outcome.verdict())
    }

    fn check(&self, scan: Scan) -> Result<Vec<Report>, Failure> {
        let limits = DeviceLimits::of(self.target)?;
        let verifier = self.checks.verifier_from(|verifier| match self.service.is_empty() {
            true => verifier.warn(Rule::SERVICE_MISSING),
            false => verifier,
        });
        let selection = Selection::new(scan, self.target);
        Failure::if_unreadable(selection.problems())?;
        let objects: Vec<_> = selection
            .entries()
            .filter_map(|entry| Some((entry, CodeObject::parse(entry.bytes()).ok()?)))
            .collect();
        let kernels: Vec<(_, Kernel)> = objects
            .iter()
            .flat_map(|(entry, object)| object.kernels().map(move |kernel| (*entry, kernel)))
            .collect();
        match kernel_names::find(&self.kernel, &kernels) {
            Ok((entry, kernel)) => {
                let launch = verifier.check_launch(&kernel.launch_checker(&limits), &self.launch());
                Ok(vec![verifier.check_entry(entry).merge(launch)])
            }
            // The kernel may well be in a part that is damaged, or built for other targets.
            Err(not_found) => {
                let damaged = selection
                    .entries()
                    .map(|entry| verifier.check_entry(entry))
                    .filter(|report| !report.is_ok());
                let problems: Vec<_> = selection.problems().iter().cloned().chain(damaged).collect();
                if !problems.iter().all(Report::is_ok) {
                    return Ok(problems);
                }
                // Warnings alone would read as a launch that passed.
                let unreached = problems.iter().flat_map(Report::findings).next();
                let doubt = unreached.map(|finding| {
                    format!("\nit may be in code that cannot be reached: {}", finding.message())
                });
                Err(Failure(not_found.0 + &doubt.unwrap_or_default()))
            }
        }
    }

    fn launch(&self) -> Launch {
        let launch = match self.blocks {
            Some(blocks) => Launch::blocks(blocks, self.block),
            None => Launch::work_items(self.grid.unwrap_or_default(), self.block),
        };
        let launch =
            self.arg_bytes.into_iter().fold(launch.dynamic_lds(self.dynamic_lds), Launch::argument_bytes);
        let launch = self.stack.into_iter().fold(launch, Launch::stack);
        // Only whether a pointer is null is checked.
        self.service
            .iter()
            .filter_map(|supplied| supplied.0)
            .fold(launch, |launch, service| launch.service(service, 1))
    }
}
