use std::path::PathBuf;

use clap::Args;
use hsa_loader::Target;
use hsa_loader::inspect::Disassembler;
use hsa_loader::output::Options;

use crate::failure::Failure;
use crate::options::{Checks, Format, FormatFlag, Threads};
use crate::outcome::Verdict;
use crate::{input, output};

#[derive(Args)]
pub struct Disassemble {
    /// A code object, or anything that holds some
    path: PathBuf,
    /// Only kernels and functions with this in their stored or demangled name, in any letter case; `*` stands for
    /// anything
    #[arg(long, value_name = "PATTERN")]
    kernel: Option<String>,
    /// Only code that this device would run
    #[arg(long, value_name = "T", value_parser = Target::parse_one)]
    target: Option<Target>,
    /// Count and list every finding by itself, rather than each cause once
    #[arg(long)]
    show_all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    checks: Checks,
}

impl Disassemble {
    pub fn run(self) -> Result<Verdict, Failure> {
        let disassembler = Disassembler::new(self.checks.verifier());
        let disassembler = self.kernel.as_deref().into_iter().fold(disassembler, Disassembler::kernel);
        let disassembler = self.target.into_iter().fold(disassembler, Disassembler::target);
        // A progress line would run into the listing.
        let input = input::inputs([&self.path]).threads(self.threads.jobs.map_or(0, usize::from));
        let (mut output, has_color) = output::for_long_text();
        let options = Options::new().show_all(self.show_all).color(has_color);
        Verdict::of(&match self.format.format {
            Format::Text => disassembler.write_text(&input, &mut output, options)?,
            Format::Json => disassembler.write_json(&input, &mut output, options)?,
        })
    }
}
