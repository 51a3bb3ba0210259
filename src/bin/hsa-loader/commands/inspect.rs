use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hsa_loader::Target;
use hsa_loader::inspect::{self, Query};

use crate::failure::Failure;
use crate::options::{FormatFlag, Threads};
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
    /// Order the kernels, with the worst first for a resource [default: as in the file]
    #[arg(long, value_enum, value_name = "COLUMN", ignore_case = true)]
    sort: Option<Column>,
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

#[derive(Clone, Copy, ValueEnum)]
enum Column {
    #[value(alias = "kernel")]
    Name,
    Target,
    Vgprs,
    Agprs,
    Sgprs,
    #[value(alias = "lds_bytes")]
    Lds,
    #[value(alias = "scratch_bytes")]
    Scratch,
    Spills,
    Occupancy,
}

impl From<Column> for inspect::Column {
    fn from(column: Column) -> Self {
        match column {
            Column::Name => Self::Name,
            Column::Target => Self::Target,
            Column::Vgprs => Self::Vgprs,
            Column::Agprs => Self::Agprs,
            Column::Sgprs => Self::Sgprs,
            Column::Lds => Self::Lds,
            Column::Scratch => Self::Scratch,
            Column::Spills => Self::Spills,
            Column::Occupancy => Self::Occupancy,
        }
    }
}

impl Inspect {
    pub fn run(self) -> Result<Verdict, Failure> {
        let query =
            Query::new().arguments(self.arguments).instructions(self.instructions).metadata(self.metadata);
        let query = self.kernel.as_deref().into_iter().fold(query, Query::kernel);
        let query = self.target.into_iter().fold(query, Query::target);
        let query = self.sort.into_iter().map(Into::into).fold(query, Query::sort);
        let inspection = self.threads.inputs([&self.path]).inspect(&query)?;
        // What was asked for may be in the damaged part, so the findings decide the exit code.
        if let Some(why) = inspection.why_nothing_matches() {
            let _ = writeln!(anstream::stderr(), "{why}");
        }
        self.format.print(&inspection, self.show_all)?;
        Verdict::of(inspection.outcome())
    }
}
