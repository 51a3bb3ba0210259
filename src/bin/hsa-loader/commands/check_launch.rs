use std::path::PathBuf;

use clap::{ArgGroup, Args};
use hsa_loader::{DryRunArgument, KernelQuery, LaunchRequest, Service, Target};

use crate::failure::Failure;
use crate::input::inputs;
use crate::options::{Checks, FormatFlag, number};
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
    /// The work-items in a block: X[,Y[,Z]]. Needed unless the kernel has Triton's JSON file beside it
    #[arg(long, value_name = "N", value_parser = sizes)]
    block: Option<[u64; 3]>,
    /// LDS on top of the kernel's fixed LDS [default: what Triton's JSON file beside the kernel says, or 0]
    #[arg(long, value_name = "BYTES", value_parser = number)]
    dynamic_lds: Option<u64>,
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
        let kernel =
            self.within.iter().fold(KernelQuery::new(&self.kernel, self.target), KernelQuery::within);
        let checked =
            self.checks.verifier().check_request(&inputs([&self.file]), &kernel, &self.request())?;
        self.format.print(&checked, false)?;
        Verdict::of(checked.outcome())
    }

    fn request(&self) -> LaunchRequest {
        let mut request = LaunchRequest::default();
        (request.blocks, request.grid, request.block) = (self.blocks, self.grid, self.block);
        (request.dynamic_lds, request.arg_bytes, request.stack) =
            (self.dynamic_lds, self.arg_bytes, self.stack);
        request.arguments = (!self.arguments.is_empty()).then(|| self.arguments.clone());
        request.services =
            (!self.service.is_empty()).then(|| self.service.iter().filter_map(|it| it.0).collect());
        request
    }
}
