//! How the check of an instruction ends, and the demands on a type that can end it.

use spirv::Op;

use crate::spirv::types::{Numbers, Type, Wanted};

/// Why the check of an instruction ends early.
pub(super) enum Stop {
    Invalid(String),
    InvalidOperand(String),
    LacksCapability(String),
    /// It rests on something that is unknown, or that has a finding of its own.
    Unknown,
}

pub(super) type Checked<T = ()> = Result<T, Stop>;

#[inline(always)]
pub(super) fn numbers(what: &str, found: Type, wanted: Wanted) -> Checked<Numbers> {
    (found.numbers.filter(|numbers| wanted.admits(numbers)))
        .ok_or_else(|| Stop::Invalid(format!("{what} is {found}, but must be {wanted}")))
}

pub(super) fn of_type(what: &str, found: Type, wanted: Op) -> Checked {
    demand!(found.is(wanted), "{what} is {found}, but must be an Op{wanted:?}");
    Ok(())
}
