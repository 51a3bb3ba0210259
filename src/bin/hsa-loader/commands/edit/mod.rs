mod assignment;
mod steps;

use clap::Args;

use self::steps::{Step, Steps};
use crate::failure::Failure;
use crate::options::Targets;
use crate::outcome::Verdict;
use crate::rewriting::Rewriting;

const PATHS: &str = "\
A PATH is one that a finding prints, and the changes are made in the order given. Quote them for the shell:
  --set 'amdhsa.kernels[0].args[2].size=8'
  --set 'amdhsa.kernels[saxpy].max_flat_workgroup_size=256'   a kernel, or an argument, by its name
  --erase 'amdhsa.kernels[*].language'                        every item
  --add 'amdhsa.printf[]=\"1:0:hello\"'                         the end of a list
  --set '.=@metadata.json'                                    the whole document, from a file";

#[derive(Args)]
#[command(after_help = PATHS)]
pub struct Edit {
    #[command(flatten)]
    steps: Steps,
    /// First give each kernel that has no metadata an entry, made from its descriptor
    #[arg(long)]
    from_descriptors: bool,
    /// Change only the objects of a bundle that run on this device
    #[arg(long, value_name = "T")]
    target: Vec<Targets>,
    #[command(flatten)]
    rewriting: Rewriting,
}

impl Edit {
    pub fn run(self) -> Result<Verdict, Failure> {
        self.rewriting.run(|editor| {
            editor.select(&Targets::all(&self.target))?;
            if self.from_descriptors {
                editor.add_missing_kernels()?;
            }
            for step in self.steps.0 {
                match step {
                    Step::Set(it) => editor.set(&it.path, it.value)?,
                    Step::Add(it) => editor.add(&it.path, it.value)?,
                    Step::Erase(path) => editor.erase(&path)?,
                };
            }
            if self.rewriting.checks.non_strict {
                editor.coerce();
            }
            Ok(())
        })
    }
}
