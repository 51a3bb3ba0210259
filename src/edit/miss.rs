//! Why a path leads nowhere, and the nearest one that does.

use crate::base::limits;
use crate::base::name::Name;
use crate::code_object::Kernel;
use crate::error::Error;

const LISTED: usize = 8;

pub(super) enum Why {
    /// `nearest` is a step to put in the place of the wrong one.
    NoKey {
        nearest: Option<String>,
        others: Vec<String>,
        can_be_added: bool,
    },
    NoName {
        wanted: String,
        names: Vec<Vec<u8>>,
        of_kernels: bool,
    },
    NoIndex {
        length: usize,
    },
    /// The end of a sentence about the part that was reached.
    Other(String),
}

pub(super) struct Miss<'p> {
    /// The part of the path that leads somewhere.
    pub(super) reached: String,
    /// The path from the wrong step on.
    pub(super) left: &'p str,
    /// The path after the wrong step.
    pub(super) rest: &'p str,
    pub(super) why: Why,
}

pub(super) fn quoted_path(path: &str) -> String {
    format!("`{}`", Name::from(path).prefix(limits::NAME_BYTES)).replace("\\\"", "\"")
}

fn listed<'n>(what: &str, names: impl ExactSizeIterator<Item = Name<'n>>) -> String {
    let more = if names.len() > LISTED { ", …" } else { "" };
    match names.take(LISTED).map(Name::quoted).collect::<Vec<_>>() {
        names if names.is_empty() => String::new(),
        names => format!("; the {what} there are {}{more}", names.join(", ")),
    }
}

impl Miss<'_> {
    /// Of the misses in several kernels, notes or objects, the one that got furthest says the most.
    pub(super) fn or(mut self, other: Self) -> Self {
        if other.left.len() != self.left.len() {
            return if other.left.len() < self.left.len() { other } else { self };
        }
        match (&mut self.why, other.why) {
            (Why::NoName { names, of_kernels: true, .. }, Why::NoName { names: more, .. }) => {
                names.extend(more)
            }
            (Why::NoIndex { length }, Why::NoIndex { length: more }) => *length = more.max(*length),
            _ => {}
        }
        self
    }

    pub(super) fn into_error(self, path: &str) -> Error {
        let Self { reached, rest, why, .. } = self;
        let place = if reached.is_empty() { "the metadata".into() } else { quoted_path(&reached) };
        let suggest =
            |step: &str| format!("; did you mean {}?", quoted_path(&format!("{reached}{step}{rest}")));
        let hint = match why {
            Why::Other(problem) => {
                return Error::invalid_input(format!("cannot use {}: {place} {problem}", quoted_path(path)));
            }
            Why::NoKey { nearest: Some(key), can_be_added: true, .. } => {
                format!("{} If it is a key of your own, `add` it rather than `set` it", suggest(&key))
            }
            Why::NoKey { nearest: Some(key), .. } => suggest(&key),
            Why::NoKey { others, .. } => listed("keys", others.iter().map(|key| key.as_str().into())),
            Why::NoIndex { length: 0 } => format!("; {place} is empty"),
            Why::NoIndex { length } => {
                format!(": {place} has {length}{}", suggest(&format!("[{}]", length - 1)))
            }
            Why::NoName { wanted, mut names, .. } => {
                names.sort_unstable();
                names.dedup();
                let names: Vec<_> = names.iter().map(|name| Name(name)).collect();
                match Kernel::nearest_name(&wanted, &names) {
                    Some(name) => suggest(&format!("[{}]", name.to_string_lossy())),
                    None if names.is_empty() => {
                        format!("; no item of {place} has a name, so give its number")
                    }
                    None => listed("names", names.into_iter()),
                }
            }
        };
        Error::NotFound { message: format!("there is no {}{hint}", quoted_path(path)) }
    }
}
