use clap::Args;
use hsa_loader::Rule;

use crate::failure::Failure;
use crate::options::FormatFlag;
use crate::outcome::Verdict;

#[derive(Args)]
pub struct Explain {
    /// The name in a finding's brackets; leave it out to list all rules
    rule: Option<Rule>,
    #[command(flatten)]
    format: FormatFlag,
}

impl Explain {
    pub fn run(self) -> Result<Verdict, Failure> {
        match self.rule {
            Some(rule) => self.format.print(&rule, true)?,
            None => self.format.print(&Vec::from_iter(Rule::all()), true)?,
        }
        Ok(Verdict::Passed)
    }
}
