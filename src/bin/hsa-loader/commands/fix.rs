use clap::Args;

use crate::failure::Failure;
use crate::outcome::Verdict;
use crate::rewriting::Rewriting;

#[derive(Args)]
#[command(mut_arg("non_strict", |flag| flag.hide(true)))]
pub struct Fix {
    #[command(flatten)]
    rewriting: Rewriting,
}

impl Fix {
    pub fn run(self) -> Result<Verdict, Failure> {
        self.rewriting.run(|editor| editor.coerce().merge_notes().map(drop))
    }
}
