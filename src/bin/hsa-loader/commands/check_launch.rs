use std::num::IntErrorKind;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use hsa_loader::{DryRunArgument, KernelQuery, Launch, Service, Target};

use crate::failure::Failure;
use crate::input::inputs;
use crate::options::{Checks, FormatFlag};
use crate::outcome::Verdict;

#[derive(Args)]
#[command(group(ArgGroup::new("size").required(true).args(["blocks", "grid"])))]
pub struct CheckLaunch {
    /// A code object, or anything that holds some
    file: PathBuf,
    /// The kernel's name: as it is stored, demangled, or without its parameters
    #[arg(long, value_name = "K")]
    kernel: String,
    /// Where several kernels have the name, take the one in this file, folder or bundle
    #[arg(long, value_name = "PLACE")]
    within: Option<String>,
    /// The device, such as gfx942, gfx90a:xnack- or native
    #[arg(long, value_name = "T", value_parser = Target::parse_one)]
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
    /// Each explicit argument in order, for a dry run that looks for memory faults: a number, `null`, `buffer:BYTES`,
    /// `lds:BYTES`, `unknown`, or a struct such as '{buffer:4KiB, 1024}'
    #[arg(long = "arg", value_name = "VALUE", allow_hyphen_values = true)]
    arguments: Vec<DryRunArgument>,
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
        let kernel = KernelQuery::new(&self.kernel, self.target).through_hip(self.service.is_empty());
        let kernel = self.within.iter().fold(kernel, KernelQuery::within);
        let (verifier, input, launch) = (self.checks.verifier(), inputs([&self.file]), self.launch());
        if self.arguments.is_empty() {
            let checked = verifier.check_launch_in(&input, &kernel, &launch)?;
            self.format.print(&checked, false)?;
            return Verdict::of(checked.outcome());
        }
        let checked = verifier.dry_run_in(&input, &kernel, &launch, &self.arguments)?;
        self.format.print(&checked, false)?;
        Verdict::of(checked.outcome())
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
