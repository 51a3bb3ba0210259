mod compare;
mod files;
mod json;
mod text;

use std::path::{Path, PathBuf};

use clap::Args;

use self::compare::Comparison;
use crate::failure::Failure;
use crate::options::{Format, FormatFlag, Threads};
use crate::outcome::{Outcome, Verdict};
use crate::output;
use crate::profile::Profile;
use crate::survey::{Code, Survey, survey};

#[derive(Args)]
pub struct Diff {
    /// The earlier build: a code object, or anything that holds some
    old: PathBuf,
    /// The later build
    new: PathBuf,
    /// Exit with 1 on a lost target or kernel, a changed argument layout, more of a resource or lower occupancy
    #[arg(long)]
    fail_on_regression: bool,
    /// Print every change, rather than the first few of each kind
    #[arg(long)]
    show_all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
}

/// What could not be compared, in both builds together.
struct Gaps {
    outcome: Outcome,
    passed_over: usize,
}

fn read(path: &Path) -> Result<Survey<Vec<Profile>>, Failure> {
    survey(path, |code, _| match code {
        Code::Machine(object) => Some(object.kernels().map(|kernel| Profile::of(&kernel)).collect()),
        Code::Intermediate { .. } => None,
    })
}

impl Diff {
    pub fn run(self) -> Result<Verdict, Failure> {
        self.threads.start()?;
        let (old, new) = (read(&self.old)?, read(&self.new)?);
        let unreadable = [&old, &new]
            .iter()
            .any(|build| build.objects.is_empty() && build.outcome.verdict() == Verdict::Failed);
        let files = [files::files_of(&self.old, &old.objects), files::files_of(&self.new, &new.objects)];
        let counterparts = if unreadable { Vec::new() } else { files::pair([&files[0], &files[1]]) };
        let comparison = Comparison::of(&counterparts);
        let gaps = Gaps {
            passed_over: old.passed_over + new.passed_over,
            outcome: Outcome {
                files: old.outcome.files.into_iter().chain(new.outcome.files).collect(),
                shows_all: self.show_all,
            },
        };
        let regressed = self.fail_on_regression && comparison.regressions() > 0;
        let verdict = if regressed { Verdict::Failed } else { gaps.outcome.verdict() };
        output::print(|output| match self.format.format {
            Format::Json => json::write(output, &comparison, &gaps),
            Format::Text if unreadable => output::text::findings(output, &gaps.outcome),
            Format::Text => text::write(output, &comparison, &gaps, verdict, self.show_all),
        })?;
        gaps.outcome.conclusion().map(|_| verdict)
    }
}
