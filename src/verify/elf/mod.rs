//! Everything in the ELF file that ROCr's loader dereferences.

mod header;
mod notes;
mod relocations;
mod sections;
mod segments;
mod symbols;

pub(crate) use relocations::undefined_symbol;

use super::Check;
use crate::report::Finding;
use crate::rule::{Rule, Topic};

impl Topic {
    pub(crate) const ELF: Self = Self(&[
        header::RULES,
        segments::RULES,
        sections::RULES,
        notes::RULES,
        symbols::RULES,
        relocations::RULES,
    ]);
}

pub(super) fn check(check: &mut Check) {
    header::check(check);
    segments::check(check);
    sections::check(check);
    notes::check(check);
    symbols::check(check);
    relocations::check(check);
}

/// Reports a part that reaches past the end of the object. `at` is the header that describes it.
fn check_inside(
    check: &mut Check,
    what: impl FnOnce() -> String,
    offset: u64,
    size: u64,
    at: impl TryInto<u64>,
) -> bool {
    let elf = check.tables.elf;
    let inside = elf.span(offset, size).is_some();
    if !inside {
        let (end, length) = (u128::from(offset) + u128::from(size), elf.bytes.len());
        let message = format!("{} ends at byte {end}, but the object has {length} bytes", what());
        check.add(Finding::new(Rule::ELF_TRUNCATED, message).at(at));
    }
    inside
}
