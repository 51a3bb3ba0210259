use std::path::PathBuf;

use clap::Args;
use hsa_loader::Object;

use crate::failure::Failure;
use crate::options::{FormatFlag, Targets, Threads};
use crate::outcome::Verdict;
use crate::output::file::Spool;

#[derive(Args)]
pub struct Extract {
    /// A file or a directory, or - for standard input
    path: PathBuf,
    /// Where to write the objects, each as INDEX-TARGET with the ending of its kind
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Write only the objects whose target runs on this device
    #[arg(long, value_name = "T")]
    target: Vec<Targets>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
}

impl Extract {
    pub fn run(self) -> Result<Verdict, Failure> {
        let spool = Spool::new();
        let stage = |object: &Object| spool.stage(&self.output, object.bytes());
        let (listing, staged) =
            self.threads.inputs([&self.path]).list_with(&Targets::all(&self.target), stage)?;
        for (object, staged) in listing.objects().iter().zip(staged) {
            staged?.keep_as(&self.output.join(object.file_name()))?;
        }
        self.format.print(&listing.extracted_to(&self.output), false)?;
        Verdict::of(listing.outcome())
    }
}
