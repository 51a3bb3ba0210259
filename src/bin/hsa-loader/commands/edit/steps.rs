//! `--set`, `--add` and `--erase`, in the order of the command line.

use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::assignment::Assignment;

pub enum Step {
    Set(Assignment),
    Add(Assignment),
    Erase(String),
}

pub struct Steps(pub Vec<Step>);

#[derive(Args)]
struct Flags {
    /// Replace a value or add its key. A size that the descriptor has too is changed there as well
    #[arg(long, value_name = "PATH=JSON")]
    set: Vec<Assignment>,
    /// Add a key of any name, or put an item into a list
    #[arg(long, value_name = "PATH=JSON")]
    add: Vec<Assignment>,
    /// Remove a key or an item
    #[arg(long, value_name = "PATH")]
    erase: Vec<String>,
}

impl FromArgMatches for Steps {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let Flags { set, add, erase } = Flags::from_arg_matches(matches)?;
        let places = |flag| matches.indices_of(flag).into_iter().flatten();
        let mut steps: Vec<_> = (places("set").zip(set.into_iter().map(Step::Set)))
            .chain(places("add").zip(add.into_iter().map(Step::Add)))
            .chain(places("erase").zip(erase.into_iter().map(Step::Erase)))
            .collect();
        steps.sort_by_key(|(place, _)| *place);
        Ok(Self(steps.into_iter().map(|(_, step)| step).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|steps| *self = steps)
    }
}

impl Args for Steps {
    fn augment_args(command: Command) -> Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args_for_update(command)
    }
}
