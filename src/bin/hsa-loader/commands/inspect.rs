use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use hsa_loader::Target;
use hsa_loader::inspect::{Column, Query};

use crate::failure::Failure;
use crate::options::{FormatFlag, Threads, number};
use crate::outcome::Verdict;

#[derive(Args)]
pub struct Inspect {
    /// A code object, or anything that holds some
    path: PathBuf,
    /// Only kernels with this in their stored or demangled name, in any letter case; `*` stands for anything
    #[arg(long, value_name = "PATTERN")]
    kernel: Option<String>,
    /// Only code that this device would run
    #[arg(long, value_name = "T", value_parser = Target::parse_one)]
    target: Option<Target>,
    /// Order the kernels by name, target, vgprs, agprs, sgprs, lds, scratch, spills or occupancy, with the worst first
    /// for a resource [default: as in the file]
    #[arg(long, value_name = "COLUMN")]
    sort: Option<Column>,
    /// Count this on top of each kernel's fixed LDS [default: what Triton's JSON file beside a kernel says, or 0]
    #[arg(long, value_name = "BYTES", value_parser = number)]
    dynamic_lds: Option<u64>,
    /// Print the argument layouts, even where there are more than a few kernels
    #[arg(long)]
    arguments: bool,
    /// Print the instructions of BRIG kernels
    #[arg(long)]
    instructions: bool,
    /// Print the metadata as it is stored, instead of the table
    #[arg(long)]
    metadata: bool,
    /// Print every kernel, rather than the first 100
    #[arg(long)]
    show_all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
}

impl Inspect {
    pub fn run(self) -> Result<Verdict, Failure> {
        let query =
            Query::new().arguments(self.arguments).instructions(self.instructions).metadata(self.metadata);
        let query = self.kernel.as_deref().into_iter().fold(query, Query::kernel);
        let query = self.target.into_iter().fold(query, Query::target);
        let query = self.sort.into_iter().fold(query, Query::sort);
        let query = self.dynamic_lds.into_iter().fold(query, Query::dynamic_lds);
        let inspection = self.threads.inputs([&self.path]).inspect(&query)?;
        // What was asked for may be in the damaged part, so the findings decide the exit code.
        if let Some(why) = inspection.why_nothing_matches() {
            let _ = writeln!(anstream::stderr(), "{why}");
        }
        self.format.print(&inspection, self.show_all)?;
        Verdict::of(inspection.outcome())
    }
}
